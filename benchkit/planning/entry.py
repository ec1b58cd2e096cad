"""One entry of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchkit.registry.info import MethodInfo
from benchkit.registry.specs import format_value

Settings = Mapping[str, object]


@dataclass(frozen=True)
class Entry:
    label: str
    method: object
    info: MethodInfo
    homes: Sequence[str]  # the scenarios in which it runs
    package: str
    parameters: Settings
    typed: bool  # the label, on a command line, gives this method again
    remarks: Sequence[str] = ()  # what to bear in mind when reading its score
    variant: str = ""  # the features that it runs on, where the data sets have several kinds
    given: Settings = field(default_factory=dict)  # the values that were set; of a candidate, those that vary
    sweep: str = ""  # as it was typed, if this is one of its entries
    candidates: Sequence["Entry"] = ()  # if it is tuned. Its own method is then the first one's

    @property
    def space(self) -> dict[str, list[object]]:
        """The values that it is tuned over."""
        return {
            key: list({repr(one.given[key]): one.given[key] for one in self.candidates}.values())
            for key in (self.candidates[0].given if self.candidates else ())
        }

    def list_forms(self) -> list["Entry"]:
        """What is fitted for this entry: itself, or its candidates."""
        return [
            replace(one, label=f"{self.label} with {one.spell_values()}", variant=self.variant)
            for one in self.candidates
        ] or [self]

    def spell_values(self) -> str:
        return ",".join(f"{key}={format_value(value)}" for key, value in self.given.items())
