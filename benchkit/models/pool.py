"""The pool of rows that a model learns from, and the one trial that holds them all.

The pool joins a data set with a source and unlabelled rows, if there are any. The trial is that of the
scenario which suits the method and what was given.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from benchkit._utils.notices import count_noun, describe_error, join_words, say, warn
from benchkit.planning.data import Provider, list_providers
from benchkit.planning.design import DatasetPlan, ScenarioSpec, plan_dataset, resolve_scenario
from benchkit.planning.entry import Entry
from benchkit.planning.options import Options
from benchkit.planning.steps import PlannedTrial, plan_trial
from benchkit.protocols import BadInput, Data, Pool, Reader, Selection, Trial
from benchkit.registry.discovery import Registry, has_plain_classes, runs_in
from benchkit.registry.info import ANYWHERE, CLASSES, ReaderInfo


@dataclass(frozen=True, eq=False)
class Part:
    """The rows of `--dataset` or of `--source`, and the reader of more like them."""

    provider: Provider
    data: Data  # without embeddings, until they are extracted
    reader: Reader

    @property
    def name(self) -> str:
        """The data set's name without this machine's folders, since it is stored."""
        return os.path.basename(self.provider.label.partition("[")[0].rstrip(os.sep))

    @property
    def written(self) -> dict[str, object]:
        """What the user wrote for each label, by its text."""
        labels = {str(label): label for label in np.unique(self.data.y).tolist()}
        spellings = ReaderInfo.of(self.reader).labels
        return {name: spellings.get(name, label) for name, label in labels.items()}

    def extract(self) -> "Part":
        """Return the part with its embeddings, if it has a backbone."""
        if not self.data.extractors:
            return self
        data = self.provider.extract(self.data, next(iter(self.data.extractors)))
        _print_notes(self.provider.label, data)
        return replace(self, data=data)


def _print_notes(label: str, data: Data) -> None:
    for note in data.notes:
        say(f"{label}: {note}")
    for warning in data.warnings:
        warn(f"{label}: {warning}")


def load_part(
    flag: str, items: Sequence[object], classes: tuple[str, ...], backbone: str, registry: Registry
) -> Part:
    """Load the one data set that an option names. `backbone` chooses among several kinds of features."""
    provider, *others = list_providers(items, classes, (), registry)
    if others:
        raise BadInput(f"{flag} names {len(others) + 1} data sets, and a model learns from one. Choose one.")
    if provider.generated:
        raise BadInput(
            f"{provider.label} is drawn afresh for each split, so it has no rows of its own to fit on. "
            "`benchkit splits --data DIR` saves some as a file."
        )
    data = provider.read(0, 0)
    if data.question:
        raise BadInput(f"{provider.label}: {data.question}")
    _print_notes(provider.label, data)
    if backbone and backbone not in data.extractors:
        known = f"It has {join_words(data.extractors)}." if data.extractors else f"Leave out @{backbone}."
        raise BadInput(f"{provider.label} has no features called '{backbone}'. {known}")
    if backbone:
        data = replace(data, extractors={backbone: data.extractors[backbone]})
    if len(data.extractors) > 1:
        raise BadInput(
            f"{provider.label} has features from {join_words(data.extractors)}, and a model takes one kind. "
            f"Name it after the method, as in METHOD@{next(iter(data.extractors))}."
        )
    return Part(provider, data, _make_reader(provider, data, registry))


def _make_reader(provider: Provider, data: Data, registry: Registry) -> Reader:
    if provider.info.make_reader:
        return provider.info.make_reader(data)
    # Whatever reads a plain matrix can read more of them.
    (plain,) = list_providers([(data.X, data.y)], (), (), registry)
    if data.extractors or not plain.info.make_reader:
        raise BadInput(
            f"{provider.label} does not say how new items become features. Give its class a make_reader "
            "(see benchkit.Dataset), or save its features as a table."
        )
    say(f"{provider.label}: The model takes new rows as {count_noun(data.X.shape[1], 'feature')} like these.")
    return plain.info.make_reader(data)


def align_source(source: Part, main: Part) -> Part:
    """Return the source with the data set's features in their order. Reject one that has others."""
    label, other = source.provider.label, main.provider.label
    same = "Give both the same options in their brackets."
    made = [ReaderInfo.of(part.reader).extractor or "a table" for part in (source, main)]
    if made[0] != made[1]:
        raise BadInput(
            f"The features of {label} are from {made[0]}, and those of {other} from {made[1]}. {same}"
        )
    if source.data.scaling != main.data.scaling:
        raise BadInput(f"{label} has scaling={source.data.scaling}, and {other} {main.data.scaling}. {same}")
    names, wanted = list(source.data.feature_names), list(main.data.feature_names)
    if names and wanted and names != wanted:
        source = _match_categories(source, wanted)
        names = list(source.data.feature_names)
        places = {name: place for place, name in enumerate(names)}
        for has, lacks, odd in (
            (other, label, [name for name in wanted if name not in places]),
            (label, other, sorted(places.keys() - set(wanted))),
        ):
            if odd:
                noun, shown = "features" if len(odd) > 1 else "feature", join_words(map(repr, odd), most=6)
                raise BadInput(
                    f"{has} has the {noun} {shown}, which {lacks} lacks. Give both "
                    "the same columns, or leave some out with ignore=. "
                    "Rows without labels go in --unlabelled."
                )
        if not len(places) == len(names) == len(wanted):
            raise BadInput(f"{label} has several columns of one name. Put them in the order of {other}.")
        X = source.data.X[:, [places[name] for name in wanted]]
        return replace(source, data=replace(source.data, X=X, feature_names=wanted))
    widths = [part.data.X.shape[1] for part in (source, main)]
    if widths[0] != widths[1]:
        raise BadInput(f"{label} has {widths[0]:,} features, and {other} {widths[1]:,}. Give both the same.")
    if bool(names) != bool(wanted):
        warn(f"Only one of {label} and {other} has column names, so their features are matched by position.")
    return source


def _match_categories(source: Part, wanted: Sequence[str]) -> Part:
    """Give the source the wanted one-hot features, called column=category, of the columns that both have."""
    names = list(source.data.feature_names)
    ours, theirs = ({name.partition("=")[0] for name in side if "=" in name} for side in (names, wanted))
    if not (shared := ours & theirs):
        return source
    kept = [
        place for place, name in enumerate(names) if name in wanted or name.partition("=")[0] not in shared
    ]
    added = [name for name in wanted if name not in names and name.partition("=")[0] in shared]
    X = np.pad(source.data.X[:, kept], ((0, 0), (0, len(added))))
    return replace(
        source, data=replace(source.data, X=X, feature_names=[*(names[place] for place in kept), *added])
    )


def join_parts(
    main: Part, source: Part | None, unlabelled: NDArray | None
) -> tuple[Data, Pool, dict[str, object]]:
    """Return all rows as one data set, which rows are which, and what the user wrote for each label."""
    parts = [main] if source is None else [main, source]
    labels = [part.data.y for part in parts]
    written = {name: value for part in reversed(parts) for name, value in part.written.items()}
    # 007 may have become a number in one file, and stayed text in the other.
    if len({y.dtype.kind for y in labels}) > 1:
        labels = [_spell_labels(part) for part in parts]
        written = {name: name for y in labels for name in np.unique(y).tolist()}
    blocks = [part.data.X for part in parts]
    if unlabelled is not None:
        blocks.append(unlabelled.astype(main.data.X.dtype))
        labels.append(np.full(len(unlabelled), labels[0][0]))
    sizes = list(map(len, blocks))
    rows = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
    pool = Pool(rows[0], rows[1] if source else None, None if unlabelled is None else rows[-1])
    if len(blocks) == 1:
        return main.data, pool, written

    def join(columns: list[NDArray | None]) -> NDArray:
        columns += [None] * (len(sizes) - len(columns))
        return np.concatenate(
            [np.full(n, "") if column is None else column for column, n in zip(columns, sizes, strict=True)]
        )

    tasks = [part.data.task for part in parts]
    names = dict.fromkeys(name for part in parts for name in part.data.columns)
    data = replace(
        main.data,
        X=np.concatenate(blocks),
        y=np.concatenate(labels),
        task=None if all(task is None for task in tasks) else join(tasks),
        columns={
            name: join([part.data.columns.get(name) for part in parts])
            for name in names
            if name not in ("part", "copy")  # whose values hold within one data set
        },
        row_numbers=None,
    )
    return data, pool, written


def _spell_labels(part: Part) -> NDArray:
    classes, codes = np.unique(part.data.y, return_inverse=True)
    written = part.written
    return np.array([str(written[str(label)]) for label in classes.tolist()])[codes]


@dataclass(frozen=True, eq=False)
class FinalTrial:
    """The trial that holds the whole pool, and the scenario that made it."""

    spec: ScenarioSpec
    dataset: DatasetPlan  # its data is the whole pool, and this is its only trial
    trial: PlannedTrial


def list_scenarios(entry: Entry, options: Options, registry: Registry) -> list[ScenarioSpec]:
    """Return the scenario that was asked for, else the method's own and then others that it may run in."""
    if options.scenario:
        return [resolve_scenario(options.scenario, registry)]
    names = [found.name for name in entry.scenarios if (found := registry.scenarios.get(name))]
    if ANYWHERE in entry.scenarios or CLASSES in entry.scenarios:
        # First those that train on all rows in a comparison too.
        others = [found for found in registry.scenarios.entries() if found.info.final_trial]
        names += [found.name for found in sorted(others, key=lambda found: "all" not in found.info.shots)]
    if not names:
        raise BadInput(f"{entry.label} runs in no installed scenario. Load its scenario with --plugin.")
    return [resolve_scenario(name, registry) for name in dict.fromkeys(names)]


def choose_final(
    entry: Entry,
    specs: list[ScenarioSpec],
    provider: Provider,
    data: Data,
    pool: Pool,
    options: Options,
    registry: Registry,
) -> FinalTrial:
    """Return the trial of the scenario that best suits the method and the pool."""
    provider = replace(provider, info=replace(provider.info, load=lambda: data, survey=None), classes=())
    pool = replace(pool, pretrains=entry.info.pretrain is not None)
    found, reasons = [], dict[str, str]()
    for spec in specs:
        try:
            dataset = plan_dataset(provider, spec, options, registry)
            trial = plan_trial(_make_trial(dataset, pool))
            final = FinalTrial(spec, replace(dataset, trials=[trial]), trial)
            plain = [CLASSES] if has_plain_classes([trial]) else []
            if not runs_in(entry.scenarios, [*spec.names, *plain]):
                raise BadInput(f"it does not run in {spec.names[0]} on such rows. Leave out --scenario.")
        except BadInput as error:
            if spec.names[0] in entry.scenarios or not reasons:
                reasons.setdefault(str(error), spec.names[0])
            continue
        if not any(_rank(entry, final, pool)):
            return final
        found.append(final)
    if found:
        return min(found, key=lambda final: _rank(entry, final, pool))
    lines = [f"In {name}, {reason}" for reason, name in reasons.items()]
    separator = "\n" if len(lines) > 1 else " "
    raise BadInput(separator.join([f"{entry.label} cannot be fitted on these rows.", *lines]))


def _rank(entry: Entry, final: FinalTrial, pool: Pool) -> tuple[bool, bool, bool]:
    """Return whether the scenario is not the method's, leaves the source unused, or has steps unasked for."""
    trial, is_named = (
        final.trial,
        any(name in entry.scenarios for name in final.spec.names if name != CLASSES),
    )
    names_any = any(name not in (ANYWHERE, CLASSES) for name in entry.scenarios)
    return (
        names_any and not is_named,
        trial.source is not None and not pool.pretrains,
        trial.carries_memory and not (is_named and pool.source is not None),
    )


def _make_trial(dataset: DatasetPlan, pool: Pool) -> Trial:
    data = dataset.data
    if dataset.info.final_trial:
        try:
            return dataset.info.final_trial(data, pool, dataset.split)
        except BadInput:
            raise
        except Exception as error:
            raise BadInput(f"final_trial failed: {describe_error(error)}") from error
    if data.task is not None or pool.unlabelled is not None:
        raise BadInput("there is no way to use tasks or unlabelled rows. Give the scenario a final_trial.")
    if pool.pretrains and pool.source is None:
        raise BadInput("it starts from a source. Give --source with the rows to pretrain on.")
    train, test = (Selection(rows, data.y[rows]) for rows in (pool.rows, pool.rows[:0]))
    source = None if pool.source is None else Selection(pool.source, data.y[pool.source])
    return Trial("all", "all", train, test, source)


def describe_trial(trial: PlannedTrial) -> str:
    """Say what a model learnt from."""
    train, more = trial.train, []
    rows = count_noun(len(train.rows), "row")
    if train.is_target is not None:
        target = int(train.is_target.sum())
        rows = count_noun(len(train.rows) - target, "source row")
        if target:
            more.append(count_noun(target, "labelled target row"))
    if trial.unlabelled is not None and len(trial.unlabelled):
        more.append(count_noun(len(trial.unlabelled), "unlabelled row"))
    kinds = count_noun(len(np.unique(train.y)), "class")
    if train.task is not None:
        kinds = count_noun(len(np.unique(train.task)), "task")
    text = f"{' and '.join([rows, *more])}, of {kinds}" if more else f"{rows} of {kinds}"
    if len(trial.steps) > 1:
        text += f", in {len(trial.steps)} stages"
    if trial.source is not None:
        text += f", after {count_noun(len(np.unique(trial.source.rows)), 'source row')}"
    return text
