"""What methods expect a trial to take, set against what this machine has."""

import functools
from collections.abc import Iterator, Sequence

from benchkit._utils import machine
from benchkit._utils.notices import count_noun, describe_error, format_bytes, format_duration
from benchkit.fitting.problems import pose_problem
from benchkit.fitting.steps import list_steps
from benchkit.planning.entry import Entry
from benchkit.planning.study import DatasetPlan, SplitPlan
from benchkit.protocols import BadInput, Cost, Size, Trial

_FLOPS = 20e9  # a second of one core
_SLOW_SECONDS = 120


class Sizes:
    """Of each data set's largest trial."""

    def __init__(self, studies: Sequence[DatasetPlan], draws: Sequence[SplitPlan]) -> None:
        self._studies, self._draws = studies, draws
        self.measure = functools.cache(self._measure)

    def _measure(self, variant: str) -> dict[str, Size]:
        pairs = zip(self._studies, self._draws, strict=True)
        return {study.label: _measure_size(study.furnish(draw, variant)) for study, draw in pairs}


def _measure_size(draw: SplitPlan) -> Size:
    def count_rows(trial: Trial) -> tuple[int, int, int]:
        source, unlabelled = trial.source, trial.unlabelled
        return (
            len(source.rows) if source else 0,
            len(trial.train.rows),
            0 if unlabelled is None else len(unlabelled),
        )

    trial = max(draw.trials, key=lambda trial: sum(count_rows(trial)))
    source, train, unlabelled = count_rows(trial)
    steps = list_steps(pose_problem(trial, draw.split))
    episodes = 1 if trial.train.episode is None else len(steps)
    tasks = [
        int(part.task.max()) + 1 for part in (trial.source, trial.train) if part and part.task is not None
    ]
    return Size(
        source=source,
        train=train // episodes,
        unlabelled=unlabelled,
        test=len(trial.test.rows) // episodes,
        features=draw.data.X.shape[1],
        classes=len(steps[-1].classes),
        tasks=max(tasks, default=1),
        views=len(draw.data.views),
    )


def _estimate(entry: Entry, sizes: Sizes) -> Iterator[tuple[str, Size, Cost]]:
    """By data set; nothing for a method that makes no estimate."""
    if (estimate := entry.info.estimate_cost) is None:
        return
    for label, size in sizes.measure(entry.variant).items():
        try:
            cost = estimate(size)
        except Exception as error:
            raise BadInput(f"estimate_cost of {entry.label} failed: {describe_error(error)}") from error
        if not isinstance(cost, Cost):
            raise BadInput(f"estimate_cost of {entry.label} gave {cost!r}. Return a benchkit.Cost.")
        yield label, size, cost


def explain_excess(entry: Entry, sizes: Sizes) -> str | None:
    room = machine.measure_process_memory()
    for label, size, cost in _estimate(entry, sizes):
        if cost.memory > room:
            return (
                f"{entry.label} needs about {format_bytes(cost.memory)} on {label} "
                f"({size.source + size.train + size.unlabelled:,} rows, "
                f"{count_noun(size.features, 'feature')}, "
                f"{count_noun(size.classes, 'class')}), and there are {format_bytes(room)}. "
                f"{cost.advice or 'Take fewer classes with --classes, or a larger machine.'}"
            )
    return None


def list_slow(entries: Sequence[Entry], sizes: Sizes) -> Iterator[str]:
    for entry in entries:
        for label, _, cost in _estimate(entry.list_forms()[-1], sizes):
            if (seconds := cost.flops / _FLOPS) > _SLOW_SECONDS:
                lasts = f"One trial of {entry.label} on {label} may take {format_duration(seconds)}."
                yield f"{lasts} {cost.advice}".strip()


def count_workers(entries: Sequence[Entry], sizes: Sizes) -> int:
    """One per core, as far as the memory holds them."""
    forms = [form for entry in entries for form in entry.list_forms()]
    most = max((cost.memory for one in forms for *_, cost in _estimate(one, sizes)), default=0)
    return max(1, int(min(machine.count_cores(), machine.measure_memory() / max(most, 1))))
