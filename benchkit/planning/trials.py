"""A split's trials, a third party's too: checked for leakage, and named by their rows."""

import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from benchkit.planning.steps import PlannedTrial, encode_labels, locate_labels, plan_trial
from benchkit.protocols import BadInput, Data, Selection, Trial

_KEPT_ROWS = 2_000_000
_ONE_EACH = "the scenario must give at least one trial, and one per target and shots."
# Letters alone, so that no spreadsheet takes a digest for a number.
_LETTERS = str.maketrans("0123456789", "ghijklmnop")


class Trials:
    """One split's trials. They are kept if they are small, and else drawn again for each pass."""

    def __init__(self, draw: Callable[[], Iterator[PlannedTrial]]) -> None:
        self._draw, self._count, rows = draw, 0, 0
        self._kept: list[PlannedTrial] | None = []
        parts: set[Selection] = set()
        for trial in draw():  # so that a design which does not fit is rejected here
            self._count += 1
            if self._kept is not None:
                fresh = {part for part in (trial.source, trial.train, trial.test) if part} - parts
                parts |= fresh
                rows += sum(len(part.rows) for part in fresh)
                self._kept.append(trial)
                if rows > _KEPT_ROWS and self._kept[0].target != trial.target:
                    self._kept, parts = None, set()

    def __iter__(self) -> Iterator[PlannedTrial]:
        return self._draw() if self._kept is None else iter(self._kept)

    def __len__(self) -> int:
        return self._count


def validate_trials(trials: Iterable[Trial], data: Data) -> Iterator[PlannedTrial]:
    """Yield the trials with their steps worked out. Raise `BadInput` for one that is malformed or leaks."""
    names = set()
    rows, subject = np.arange(len(data.y)), data.columns.get("subject")
    subjects = None if subject is None else np.unique(subject, return_inverse=True)[1]
    for trial in map(plan_trial, trials):
        if (trial.target, trial.shots) in names:
            raise BadInput(_ONE_EACH)
        names.add((trial.target, trial.shots))
        _check_leakage(trial, data, rows, subjects)
        yield trial
    if not names:
        raise BadInput(_ONE_EACH)


def _check_leakage(trial: PlannedTrial, data: Data, rows: NDArray, subjects: NDArray | None) -> None:
    if find_leaks(trial, rows).size:
        raise BadInput(
            "the scenario put a test row among the training or source rows, or among the unlabelled rows "
            "without Trial(transductive=True). Keep them apart."
        )
    learnt = [trial.steps.classes, *([trial.source.y] if trial.source else [])]
    if trial.unknown and np.isin(trial.unknown.y, np.concatenate(learnt)).any():
        raise BadInput("the scenario learns from the classes of its unknown rows. Keep them apart.")
    if subjects is not None and (leaked := find_leaks(trial, subjects, across_steps=True)).size:
        raise BadInput(_explain_subject_leakage(data, subjects == leaked[0]))
    if (items := data.columns.get("copy")) is not None:
        part = data.columns.get("part")
        if part is not None and (part[trial.test.rows] != "train").all():  # a published split stays as it is
            items = np.where(part == "train", -1, items)
        if find_leaks(trial, items).size:
            raise BadInput(
                "the scenario tests a copy of a row that is learnt from. Draw the rows with "
                "benchkit.sampling.shuffle_classes or, if that is meant, give the data set "
                "copies=independent."
            )


def find_leaks(trial: PlannedTrial, groups: NDArray, across_steps: bool = False) -> NDArray:
    """Return the group of each tested row, unknown ones too, whose group also has a row that is learnt from.

    `groups` numbers the data's rows from -1 up, as by item or subject. Unless `across_steps`, an independent
    step may learn from a group that another tests.
    """
    steps, train, test = trial.steps, groups[trial.train.rows], groups[trial.test.rows]
    others = (trial.source.rows if trial.source else None, None if trial.transductive else trial.unlabelled)
    shared = np.concatenate([train[:0], *(groups[rows] for rows in others if rows is not None)])
    learnt = np.r_[shared, train]
    if steps.are_independent and not across_steps:
        width = groups.max() + 2
        train_keys = np.asarray(steps.train_step, np.int64) * width + train
        test_keys = np.asarray(steps.test_step, np.int64) * width + test
        is_leaked = np.isin(test, shared) | np.isin(test_keys, train_keys)
    else:
        is_leaked = np.isin(test, learnt)
    unknown = groups[trial.unknown.rows] if trial.unknown else test[:0]
    return np.r_[test[is_leaked], unknown[np.isin(unknown, learnt)]]


def _explain_subject_leakage(data: Data, is_subject: NDArray) -> str:
    subject = data.columns["subject"][is_subject][0]
    if "part" in data.columns and len(set(data.columns["part"][is_subject])) > 1:
        return (
            f"subject '{subject}' is in two of the official parts, "
            "so it would be both learnt from and tested. "
            "Give the file ignore= with the part's column to hold out subjects, or with the subject's column "
            "to keep the parts."
        )
    return (
        f"the scenario put subject '{subject}' both among the test rows and among those learnt from. "
        "Divide the rows with benchkit.sampling.hold_out or, if that is meant, give the file ignore= with "
        "the subject's column."
    )


# Digests. Their values are stored as `rows_sha` and compared between runs, so they must not change.


def digest_parts(*parts: object) -> bytes:
    """Hash arrays by their type, shape and content, and anything else by its `repr`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr((part.dtype.str, part.shape)).encode() + part.tobytes())
        else:
            digest.update(repr(part).encode())
    return digest.digest()


def select_unlabelled(trial: Trial) -> Selection | None:
    """Return the trial's unlabelled rows as a selection whose labels are all 0."""
    rows = trial.unlabelled
    return None if rows is None else Selection(rows, np.zeros(len(rows), int))


def make_digester(data: Data, data_hash: str, generated: bool) -> Callable[[PlannedTrial], str]:
    """Return the function that names the rows of a split's trials, whatever their order.

    A digest names the rows that are learnt from and, after a hyphen, those that are tested.
    """

    def digest_rows(part: Selection, step: NDArray | None) -> bytes:
        if step is None:
            order = np.lexsort([key for key in (part.rows, part.task) if key is not None])
            y, labels = part.y, []
        else:
            order = np.argsort(step.astype(np.int64) * len(data.y) + part.rows)
            names, y = encode_labels(part)
            labels = [names]
        columns = (part.rows, y, part.task, part.weight, part.is_target, step)
        rows, *others = (np.asarray(column)[order] for column in columns if column is not None)
        # A generator's size follows --shots, so its rows are named by their content.
        named = (data.X[rows],) if generated else (data_hash, rows.astype(np.int64))
        return digest_parts(*named, *others, *labels)

    @functools.lru_cache(maxsize=64)  # many trials have one source, or one test
    def digest_whole(part: Selection | None) -> bytes:
        return b"" if part is None else digest_rows(part, None)

    def digest_trial(trial: PlannedTrial) -> str:
        steps, new_classes = trial.steps, []
        first_step = np.full(len(steps.classes), -1)  # by class
        for number, positions in enumerate(steps.positions if steps.carries_memory else ()):
            new = positions[first_step[positions] < 0]
            first_step[new] = number
            new_classes.append(sorted(map(str, steps.classes[new].tolist())))

        if steps.are_independent and not len(trial.train.rows):  # such steps teach nothing but their classes
            new_classes = [list(map(str, steps.classes[positions])) for positions in steps.positions]

        def digest_side(part: Selection, step: NDArray | None) -> bytes:
            """Leave out the step numbers if the new classes of each step tell them."""
            if step is None or np.array_equal(step, first_step[locate_labels(part, steps.classes)]):
                return digest_whole(part)
            return digest_rows(part, step)

        train, test = digest_side(trial.train, steps.train_step), digest_side(trial.test, steps.test_step)
        source, unlabelled = map(digest_whole, (trial.source, select_unlabelled(trial)))
        learnt = digest_parts(source, train, unlabelled, new_classes)
        return f"{learnt[:6].hex()}-{test[:6].hex()}".translate(_LETTERS)

    return digest_trial


def get_learning_digest(digest: str) -> str:
    """Return the part of a trial's digest that names the rows learnt from."""
    return digest.partition("-")[0]
