"""`fit`: one method, all the rows, and a model to take away."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchkit._utils import files
from benchkit._utils.files import to_jsonable
from benchkit._utils.notices import describe_error, join_words, say, warn
from benchkit.fitting.confidence import FEWEST_ROWS
from benchkit.fitting.lifecycle import Fitted, Memory, carry_memory, fit_trial, prepare_learner
from benchkit.fitting.workspace import Workspace
from benchkit.models import folder, packaging
from benchkit.models.model import Model
from benchkit.models.pool import (
    FinalTrial,
    Part,
    align_source,
    choose_final,
    describe_trial,
    join_parts,
    list_scenarios,
    load_part,
)
from benchkit.models.state import ModelError, Pickled, State, read_rows
from benchkit.models.updating import (
    describe_calibration,
    describe_names,
    explain_failure,
    pack_memory,
    record_stage,
)
from benchkit.planning import admission, methods, names
from benchkit.planning.entry import Entry
from benchkit.planning.folds import add_calibration_folds, count_folds
from benchkit.planning.options import Options, gather_options
from benchkit.planning.plan import Plan, load_registry
from benchkit.planning.steps import pose_problem
from benchkit.protocols import BadInput, ClassNames
from benchkit.registry.discovery import Registry, has_plain_classes
from benchkit.running.runner import Runner
from benchkit.tracking import models as tracking
from benchkit.tracking.errors import TrackingError

_FAR_OFF = 0.1  # a calibration error
_TOO_FEW = (
    f"it takes {FEWEST_ROWS} labelled rows that can be held out, with two or more in a typical class and, "
    "where there are subjects, of several subjects. Fit it on more."
)


def fit(
    method: Any,
    dataset: Any,
    *,
    source: Any = None,
    unlabelled: Any = None,
    out: str | Path | None = None,
    scenario: Any = None,
    set: Any = None,
    tune: bool = False,
    selection: str = "cautious",
    classes: Any = None,
    seed: int = 0,
    plugin: Any = None,
    comparison: Any = None,
    tracking_uri: str | None = None,
    calibrate: bool = True,
) -> Model:
    """Fit one method on all the rows, as a trial would, and save it as an MLflow model.

    Parameters
    ----------
    method : str, plugin class or instance, or scikit-learn classifier
    dataset : str, Path, DataFrame, (X, y) or Data
        The rows to learn from. New rows are read as these were.
    source : the same kinds, optional
        The old classes, the known tasks or the source domain, with the same features.
    unlabelled : path, DataFrame or array, optional
        Rows of the target domain, as `Model.predict` takes them.
    out : path, optional
        The model's folder. An earlier model there is replaced. Without it nothing is saved.
    scenario : str or scenario, optional
        By default, the first of the method's that suits the rows.
    set, tune, selection, classes, seed, plugin
        As in `compare`. `classes` applies to `dataset` alone.
    comparison : Results, path or str, optional
        A comparison, its folder, or the id of one of its MLflow runs. The model is logged beside it.
    tracking_uri : str, optional
        Where that comparison was logged.
    calibrate : bool, default=True
        Fit five more times, on folds of the rows, so that the model has confidence and can reject rows.

    Returns
    -------
    Model

    Raises
    ------
    BadInput
        For invalid input.
    RuntimeError
        If the method fails.
    """
    if dataset is None:
        raise BadInput("Name the rows to learn from, as in --dataset my.csv.")
    if isinstance(source, Model) or (
        isinstance(source, str | Path) and os.path.isfile(Path(source, folder.SUMMARY))
    ):
        raise BadInput("--source takes rows, and this is a model. To teach it more, use `benchkit update`.")
    named = {
        "scenario": scenario,
        "set": set,
        "tune": tune,
        "selection": selection,
        "classes": classes,
        "seed": seed,
        "plugin": plugin,
    }
    options = gather_options(
        {"methods": method, "dataset": dataset, "out": out, "tracking_uri": tracking_uri, **named}
    )
    registry = load_registry(options)
    entry, backbone = _plan_method(options, registry)
    specs = list_scenarios(entry, options, registry)
    if options.out:
        folder.require_ours(options.out)
    elif comparison is not None:
        raise BadInput("A model is logged from its folder. Give out= too.")
    if tracking_uri and comparison is None:
        raise BadInput("A model is logged only beside a comparison. Name it with --comparison.")
    beside = None if comparison is None else tracking.find_comparison(comparison, options.tracking_uri)

    main, old = load_part("--dataset", options.dataset, options.classes, backbone, registry), None
    if source is not None:
        items = gather_options({"dataset": source}).dataset
        old = align_source(load_part("--source", items, (), backbone, registry), main)
    if main.data.extractors:  # an error should not wait for the embeddings
        data, pool, _ = join_parts(main, old, None if unlabelled is None else main.data.X[:1])
        final = choose_final(entry, specs, main.provider, data, pool, options, registry)
        names.admit([entry], [entry.label], [final.dataset])
        specs, main, old = [final.spec], main.extract(), old and old.extract()
        main = replace(main, data=replace(main.data, class_names=_load_names(entry, final)))
    new = None if unlabelled is None else read_rows(main.reader, unlabelled, {}, main.data.X.shape[1]).X
    data, pool, written = join_parts(main, old, new)
    final = choose_final(entry, specs, main.provider, data, pool, options, registry)
    _admit(entry, final)
    if options.out:
        files.require_writable(options.out)

    parameters = {name: to_jsonable(value) for name, value in entry.parameters.items()}
    if beside and not beside.has_scored(entry.label, parameters, main.provider.label):
        warn(
            f"That comparison has no {entry.label} with these parameters on {main.provider.label}, so its "
            "scores may not speak of this model. Give the method, --tune, --set and the data as it had them."
        )
    fitted, memory, lacks = _fit_tuned(entry, final, options, registry, calibrate)
    _warn_of_unused(entry, final, fitted, main)
    summary = _describe(entry, final, fitted, main, old, written, options.seed) | lacks
    if calibrate and summary["no_confidence"]:
        say(f"The model has no confidence: {summary['no_confidence']}")
    if fitted.calibration and (gap := fitted.calibration.error) > _FAR_OFF:
        warn(
            f"On held-out rows, the confidence of {entry.label} is off by {100 * gap:.0f} points on average. "
            "Fit another method if you need --confidence."
        )
    model = Model(state := State(fitted, main.reader, summary, memory, registry.files))
    if options.out:
        packaging.save_model(state, options.out)
        model = replace(model, folder=options.out)
    if beside and options.out:
        try:
            model = replace(model, uri=tracking.log_model(beside, options.out, model.summary))
        except TrackingError as error:
            warn(f"{error} The model is safe in {options.out}.")
    return model


def _plan_method(options: Options, registry: Registry) -> tuple[Entry, str]:
    """Return the one entry, and its backbone if it is named as in a comparison: method@backbone."""
    items, backbone = list(options.methods), ""
    if not items or any(map(methods.is_all, items)):
        raise BadInput("Name one method to fit. `benchkit list methods` shows them all.")
    is_unknown = isinstance(items[0], str) and not registry.methods.get(items[0])
    if is_unknown and (match := re.fullmatch(r"(.+)@([^\[\]]+)", str(items[0]))):
        items[0], backbone = match.groups()
    entries = methods.MethodList(items, options.set, registry, options.tune, options.selection).named
    methods.check_settings(entries, options.set)
    if len(entries) > 1:
        shown = join_words((entry.label for entry in entries), most=4)
        hint = "Choose one, or add --tune." if len(items) == 1 else "Choose one."
        raise BadInput(f"A model is one method with one value for each parameter, not {shown}. {hint}")
    if options.tune and not entries[0].candidates:
        warn(next(methods.warn_of_unfair_tuning(entries, is_tuned=True)))
    return entries[0], backbone


def _load_names(entry: Entry, final: FinalTrial) -> ClassNames | None:
    return final.dataset.features.load_names() if entry.info.needs_names else None


def _admit(entry: Entry, final: FinalTrial) -> None:
    """Reject an entry that cannot run on the trial, and warn of its caveats."""
    if len(labels := np.unique(final.trial.train.y)) < 2:
        raise BadInput(f"Every row has the label '{labels[0]}', and a model needs two. Choose more classes.")
    datasets = [final.dataset]
    names.admit([entry], [entry.label], datasets)
    admission.admit([entry], [entry.label], datasets, admission.Costs(datasets))
    for caveat in admission.add_remarks([entry], datasets)[1]:
        warn(caveat)


def _fit_tuned(
    entry: Entry, final: FinalTrial, options: Options, registry: Registry, calibrate: bool
) -> tuple[Fitted, Pickled | None, dict[str, Any]]:
    if not entry.candidates:
        return _fit_final(entry, final, calibrate)
    # As in a comparison, but with no cache: a model should leave nothing behind but its folder.
    datasets, folds = [final.dataset], [count_folds(final.dataset)]
    workers = admission.Costs(datasets).count_workers([entry])
    plan = Plan(replace(options, cache=False), (), [entry], datasets, registry.files, workers, folds)
    choice = Runner(plan).tune()
    assert choice.tuning is not None
    if choice.entry is None:
        raise ModelError(f"{entry.label} failed. {choice.tuning.message.splitlines()[0]}")
    for warning in choice.tuning.warnings:
        warn(f"{entry.label}: {warning}")
    say(f"Tuning chose {choice.entry.spell_values()}, of {len(entry.candidates)} candidates.")
    fitted, memory, lacks = _fit_final(choice.entry, final, calibrate)
    return replace(fitted, prediction=choice.complete(fitted.prediction)), memory, lacks


def _fit_final(
    entry: Entry, final: FinalTrial, calibrate: bool
) -> tuple[Fitted, Pickled | None, dict[str, Any]]:
    """Return the fitted model, its memory for an update, and the summary's keys on what it lacks."""
    data, split, trial = final.dataset.data, final.dataset.split, final.trial
    # New rows may have gaps where these have none.
    space = Workspace(replace(final.dataset.features[""], imputes=data.missing == "impute"))
    problem = pose_problem(trial, split, _load_names(entry, final))
    if calibrate:
        problem = add_calibration_folds(problem, data, split, trial)
    memory, no_update = None, _explain_no_update(entry, final)
    with explain_failure(entry.label, "cannot be fitted on these rows"):
        learner = prepare_learner(entry.method)
        fitted = fit_trial(learner, problem, space)
        fitted.probe(data.X[trial.train.rows], trial.train.task)  # one that cannot predict must not be saved
        try:
            if not no_update:
                kept = (
                    fitted.memory
                    if trial.carries_memory
                    else carry_memory(learner, problem, space, fitted.model)
                )
                memory = pack_memory(entry.method, kept, space.features, problem)
        except Exception as error:
            no_update = f"its memory could not be kept ({describe_error(error)})."
    for warning in fitted.prediction.warnings:
        warn(f"{entry.label}: {warning}")
    cause = "its method failed on a fold. Fit it on more rows." if problem.folds else _TOO_FEW
    lacks = describe_calibration(fitted, cause if calibrate else "it was fitted with --no-calibrate.")
    return replace(fitted, memory=Memory()), memory, lacks | {"no_update": no_update}


def _explain_no_update(entry: Entry, final: FinalTrial) -> str:
    trial = final.trial
    if entry.info.carry is None:
        return f"{entry.label} carries no memory from stage to stage. Fit it again on all the rows."
    if trial.carries_memory or (
        trial.source is None and trial.train.is_target is None and has_plain_classes([trial])
    ):
        return ""
    return f"the scenario {final.spec.names[0]} carries no memory. Fit it on plain classes, without --source."


def _warn_of_unused(entry: Entry, final: FinalTrial, fitted: Fitted, main: Part) -> None:
    trial = final.trial
    if len(np.unique(main.data.columns.get("part", ()))) > 1:
        say(f"{main.provider.label}: The model learns from every part, so no row is left to test it on.")
    if trial.carries_memory and len(trial.steps) == 1 and entry.info.pretrain:
        say(
            f"Without --source, {entry.label} has nothing to transfer from, and learns from these rows alone."
        )
    if trial.source is not None and entry.info.pretrain is None:
        warn(f"{entry.label} does not learn from a source, so those rows set only the scaling.")
    if trial.unlabelled is not None and len(trial.unlabelled) and not fitted.prediction.read_unlabelled:
        warn(f"{entry.label} did not learn from the unlabelled rows.")
    if entry.info.transductive:
        warn(f"{entry.label} is transductive: a row's label depends on the rows that are predicted with it.")
    if fitted.prediction.at_edge:
        warn(f"{entry.label} chose {join_words(fitted.prediction.at_edge)} at an end of its grid.")


def _describe(
    entry: Entry,
    final: FinalTrial,
    fitted: Fitted,
    main: Part,
    old: Part | None,
    written: dict[str, object],
    seed: int,
) -> dict[str, Any]:
    data, train = final.dataset.data, final.trial.train
    # A trial may have labels of its own, such as -1 and +1 for a binary task.
    taught, first = np.unique(train.y, return_index=True)
    meant = dict(zip(taught.tolist(), data.y[train.rows[first]].tolist(), strict=True))
    labels = [written[str(meant.get(label, label))] for label in fitted.classes.tolist()]
    labels = labels if len(set(map(type, labels))) == 1 else list(map(str, labels))
    stage = record_stage(main.name, data.X[np.unique(train.rows)], labels)
    return {
        "format": folder.FORMAT,
        "created": stage["created"],
        "version": stage["version"],
        "method": entry.label,
        "package": entry.package,
        "parameters": {name: to_jsonable(value) for name, value in entry.parameters.items()},
        "chosen": dict(fitted.prediction.chosen),
        "transductive": bool(entry.info.transductive),
        "scenario": final.spec.names[0],
        "seed": seed,
        "dataset": main.name,
        "source": old and old.name,
        "data_sha256": final.dataset.data_hash,
        "learnt_from": describe_trial(final.trial),
        "scaling": entry.info.choose_scaling(data.scaling),
        "missing": data.missing,
        "features": data.X.shape[1],
        "dtype": data.X.dtype.name,
        "classes": fitted.classes.tolist(),
        "labels": labels,
        "class_names": describe_names(_load_names(entry, final), fitted.classes),
        "lineage": [stage],
        "tasks": None if train.task is None else list(final.trial.task_names),
    }
