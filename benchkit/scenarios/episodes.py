"""Few-shot classification in N-way K-shot episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le
from numpy.typing import NDArray

from benchkit import BadInput, Data, Pool, Selection, Split, Step, Trial, sampling
from benchkit.protocols import Label
from benchkit.scenarios import common
from benchkit.scenarios.common import spell_scenario

_CONCENTRATION = 2  # of the Dirichlet distribution, as in Veilleux and others (2021)
_MOST_ROWS = 20_000_000  # in one split's episodes


@dataclass(frozen=True)
class Episodes:
    """N-way K-shot episodes, on classes that pretraining never saw."""

    ways: Annotated[int, Ge(2)] = 5
    queries: Annotated[int, Ge(1)] = 15  # per class
    episodes: Annotated[int, Ge(1), Le(100_000)] = 100  # per split
    balance: Literal["equal", "dirichlet"] = "equal"
    novel: Annotated[int, Ge(2)] | None = None  # classes; by default half

    name = "episodes"
    shots = (1, 5)
    other_shots = (0,)
    metrics = ("accuracy",)

    @property
    def setting(self) -> str:
        return f"{self.ways}-way"

    def describe(self) -> str:
        queries = f"{self.queries} queries of each"
        if self.balance == "dirichlet":
            queries = (
                f"{self.ways * self.queries} queries in shares drawn from Dirichlet({_CONCENTRATION}), "
                "as far as a class had rows"
            )
        return (
            f"Each split had {self.episodes} episodes of {self.ways} novel classes, with {queries}. "
            "A shot is one support row of each class. Pretraining saw the base classes alone."
        )

    def describe_data(self, data: Data, split: Split) -> list[str]:
        parts = _list_class_parts(data)
        base, novel = self._divide_labels(np.unique(data.y).tolist(), parts, split)
        how = "The official parts give" if parts else "Each split draws"
        note = f"{how} {len(base)} base and {len(novel)} novel classes."
        if "part" in data.columns and not parts:
            note += " The official parts do not divide the classes, so episodes draw on all rows."
        return [note]

    def rehearse(self, data: Data) -> "Episodes":
        ways = max(2, min(self.ways, len(np.unique(data.y)) - 1))
        # Tuning runs three such splits, so a candidate meets about as many episodes as a trial has.
        return replace(self, ways=ways, episodes=-(-self.episodes // 3), novel=None)

    def final_trial(self, data: Data, pool: Pool, split: Split) -> Trial:
        """Return one episode, whose support is all the rows."""
        common.require_classes(data)
        common.reject_extras(pool)
        common.require_source(pool, "the base classes", "the classes to tell apart")
        source = None if pool.source is None else common.select(data, pool.source)
        return common.make_final(common.select(data, pool.rows), source, classes=np.unique(data.y[pool.rows]))

    def _divide_labels(
        self, labels: list[Label], parts: Mapping[str, list[Label]], split: Split
    ) -> tuple[list[Label], list[Label]]:
        if parts:
            if self.novel:
                raise BadInput("novel= has no effect, since the data's parts divide the classes. Drop it.")
            base, novel = parts.get("train", []), parts.get("test") or parts["val"]
        else:
            labels = common.shuffle_labels(labels, split, "novel")
            if self.novel and not self.ways <= self.novel < len(labels):
                raise BadInput(
                    f"novel={self.novel} must be at least ways={self.ways}, and leave one of the "
                    f"{len(labels)} classes as a base class. Change it, or leave it out."
                )
            count = min(self.novel or max(len(labels) // 2, self.ways), len(labels) - 1)
            base, novel = labels[count:], labels[:count]
        if len(novel) < self.ways:
            fits = f"This fits: --scenario '{spell_scenario(replace(self, ways=len(novel)))}'."
            raise BadInput(
                f"{self.ways}-way episodes need {self.ways} novel classes besides the base classes, and "
                f"there can be only {len(novel)}. {fits if len(novel) > 1 else 'Choose data with more.'}"
            )
        return sorted(base), sorted(novel)

    def trials(self, data: Data, split: Split) -> Iterator[Trial]:
        classes = sampling.shuffle_classes(data, split, least=3)
        official = _list_class_parts(data)
        base, novel = self._divide_labels(list(classes), official, split)
        most = max(map(int, split.shots))
        if (rows := self.episodes * self.ways * (most + self.queries)) > _MOST_ROWS:
            raise BadInput(
                f"one split's episodes hold {rows:,} rows, and the limit is {_MOST_ROWS:,}. "
                "Lower episodes=, and raise --splits."
            )
        # Any class may be novel in a later split, unless the parts say which are.
        candidates = {label: classes[label] for label in (novel if official else classes)}
        spelling = spell_scenario(self, "queries")
        held = sampling.hold_out(data, split, candidates, spelling, queries=self.queries)
        cuts = {
            label: (rows, rows) if held is None else sampling.cut_rows(rows, held, len(rows))
            for label, rows in classes.items()
        }
        source = sampling.select_rows(data, [cuts[label][0] for label in base]) if base else None
        support, queries = (_Pools([cuts[label][side] for label in novel]) for side in (0, 1))

        random = sampling.make_rng(split, "episodes")
        chosen = random.permuted(np.tile(np.arange(len(novel)), (self.episodes, 1)), axis=1)
        chosen = chosen[:, : self.ways].ravel()
        counts = np.full(len(chosen), self.queries)
        if self.balance == "dirichlet":
            shares = random.dirichlet([_CONCENTRATION] * self.ways, self.episodes)
            counts = random.multinomial(self.ways * self.queries, shares).ravel()
        for shots in map(int, split.shots):
            random = sampling.make_rng(split, "episode rows", shots)
            if held is None:
                drawn = support.draw(chosen, shots + counts, random)
                parts = drawn[:shots], drawn[shots:]
            else:
                sizes = np.full(len(chosen), shots)
                parts = support.draw(chosen, sizes, random), queries.draw(chosen, counts, random)
            train, test = (self._select(data, part, random) for part in parts)
            steps = []
            if not shots:  # without support rows, only the steps can tell each episode's classes
                ends = np.searchsorted(np.asarray(test.episode), np.arange(self.episodes + 1))
                ways = np.array(novel)[chosen].reshape(self.episodes, -1)
                steps = [Step(slice(0), slice(*ends[n : n + 2]), ways[n]) for n in range(self.episodes)]
                train, test = (replace(part, episode=None) for part in (train, test))
            yield Trial("all", shots, train, test, source, classes=np.array(novel), steps=steps)

    def _select(self, data: Data, drawn: NDArray, random: np.random.Generator) -> Selection:
        """Shuffle the rows within each episode, so that a row's place says nothing of its label."""
        rows = random.permuted(drawn.T.reshape(self.episodes, -1), axis=1)
        episode, place = np.nonzero(rows >= 0)
        rows = rows[episode, place]
        return Selection(rows, data.y[rows], episode=episode)


class _Pools:
    """The rows of each novel class, from which all episodes are drawn at once."""

    def __init__(self, pools: Sequence[NDArray]) -> None:
        self._rows, self._sizes = np.concatenate(pools), np.array([len(pool) for pool in pools])

    def draw(self, chosen: NDArray, counts: NDArray, random: np.random.Generator) -> NDArray:
        """Return a column of distinct rows from each chosen pool, as many as it has, and then -1."""
        sizes, starts = self._sizes[chosen], (np.cumsum(self._sizes) - self._sizes)[chosen]
        counts = np.minimum(counts, sizes)
        picks = np.full((counts.max(), len(chosen)), -1, np.int32)
        for number, row in enumerate(picks):
            pending = np.flatnonzero(counts > number)
            while pending.size:
                row[pending] = random.integers(sizes[pending])
                pending = pending[(picks[:number, pending] == row[pending]).any(axis=0)]
        return np.where(picks < 0, -1, self._rows[starts + picks])


def _list_class_parts(data: Data) -> dict[str, list[Label]]:
    """Return the classes of each part, if the parts divide the classes."""
    # One class in two parts settles it, without sorting all the labels in each split.
    if (part := data.columns.get("part")) is None or len(set(part[data.y == data.y[0]])) > 1:
        return {}
    parts = {name: np.unique(data.y[part == name]).tolist() for name in np.unique(part).tolist()}
    divides = len(parts) > 1 and sum(map(len, parts.values())) == len(np.unique(data.y))
    return parts if divides else {}
