"""One entry of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from benchkit.registry.info import MethodInfo
from benchkit.registry.specs import format_value

Settings = Mapping[str, object]


class Remark(NamedTuple):
    """What to bear in mind when reading an entry's score."""

    text: str
    limit: str = ""  # if it could change a verdict: a clause that follows the names of one method or several


@dataclass(frozen=True)
class Entry:
    """A method with the values of its hyperparameters, or its candidates for them, and its backbone."""

    label: str
    method: object
    info: MethodInfo
    scenarios: Sequence[str]  # in which it runs
    package: str
    parameters: Settings
    typed: bool  # the label, on a command line, gives this method again
    remarks: Sequence[Remark] = ()
    backbone: str = ""  # whose embeddings it runs on, where the data sets have several
    given: Settings = field(default_factory=dict)  # the values that were set; of a candidate, those that vary
    sweep: str = ""  # as it was typed, if this is one of its entries
    candidates: Sequence["Entry"] = ()  # if it is tuned; `method` is then one candidate's
    is_default: bool = False  # of a candidate: it has the values that the method has untuned

    @property
    def space(self) -> dict[str, list[object]]:
        """The grid that it is tuned over, by hyperparameter."""
        return {
            key: list({repr(entry.given[key]): entry.given[key] for entry in self.candidates}.values())
            for key in (self.candidates[0].given if self.candidates else ())
        }

    def list_fitted(self) -> list["Entry"]:
        """Return the plain entries that are fitted for this one: its candidates, or else itself."""
        return [
            replace(entry, label=f"{self.label} with {entry.spell_values()}", backbone=self.backbone)
            for entry in self.candidates
        ] or [self]

    def spell_values(self) -> str:
        """Return the given values as they would be typed in brackets."""
        return ",".join(f"{key}={format_value(value)}" for key, value in self.given.items())
