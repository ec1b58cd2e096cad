"""`fit`: one method, all the rows, and a model to take away."""

import copy
import re
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from benchkit._utils import files
from benchkit._utils.jsonable import to_jsonable
from benchkit._utils.notices import join_words, locate_error, say, warn
from benchkit.fitting.lifecycle import Fitted, fit_trial, prepare_learner, restore_random_state
from benchkit.fitting.problems import Features, pose_problem
from benchkit.fitting.workspace import Workspace
from benchkit.models import folder, packaging
from benchkit.models.model import Model, read_rows
from benchkit.models.parts import Part, align_source, join_parts, load_part
from benchkit.models.trials import Final, choose_final, describe_trial, list_settings
from benchkit.planning import admission, costs, methods
from benchkit.planning.entry import Entry
from benchkit.planning.options import Options, gather_options
from benchkit.planning.plan import load_registry, plan_tuning
from benchkit.planning.study import resolve_setting
from benchkit.planning.sweeps import warn_of_unfairness
from benchkit.protocols import BadInput
from benchkit.registry.registry import DISTRIBUTION, Registry
from benchkit.running.runner import Runner
from benchkit.tracking import models as tracking
from benchkit.tracking.errors import TrackingError

_PROBED_ROWS = 50


class FitError(RuntimeError):
    """The method failed. Its own error is the cause."""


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
    classes: Any = None,
    seed: int = 0,
    plugin: Any = None,
    comparison: Any = None,
    tracking_uri: str | None = None,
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
    set, tune, classes, seed, plugin
        As in `compare`. `classes` applies to `dataset` alone.
    comparison : Results, path or str, optional
        A comparison, its folder, or the id of one of its MLflow runs. The model is logged beside it.
    tracking_uri : str, optional
        Where that comparison was logged.

    Returns
    -------
    Model

    Raises
    ------
    BadInput
        For a fault that the caller can mend.
    RuntimeError
        If the method fails.
    """
    if dataset is None:
        raise BadInput("Name the rows to learn from, as in --dataset my.csv.")
    named = {
        "scenario": scenario,
        "set": set,
        "tune": tune,
        "classes": classes,
        "seed": seed,
        "plugin": plugin,
    }
    options = gather_options(
        {"methods": method, "dataset": dataset, "out": out, "tracking_uri": tracking_uri, **named}
    )
    registry = load_registry(options)
    entry, extractor = _plan_method(options, registry)
    settings = list_settings(entry, options, registry)
    if options.out:
        folder.require_ours(options.out)
    elif comparison is not None:
        raise BadInput("A model is logged from its folder. Give out= too.")
    if tracking_uri and comparison is None:
        raise BadInput("A model is logged only beside a comparison. Name it with --comparison.")
    beside = None if comparison is None else tracking.find_comparison(comparison, options.tracking_uri)

    own, old = load_part("--dataset", options.dataset, options.classes, extractor, registry), None
    if source is not None:
        items = gather_options({"dataset": source}).dataset
        old = align_source(load_part("--source", items, (), extractor, registry), own)
    if own.data.extractors:  # a refusal should not wait for the features
        data, pool, _ = join_parts(own, old, None if unlabelled is None else own.data.X[:1])
        settings = [choose_final(entry, settings, own.provider, data, pool, options, registry).setting]
        own, old = own.extract(), old and old.extract()
    new = None if unlabelled is None else read_rows(own.reader, unlabelled, {}, own.data.X.shape[1]).X
    data, pool, written = join_parts(own, old, new)
    final = choose_final(entry, settings, own.provider, data, pool, options, registry)
    entry = _admit(entry, final)
    if options.out:
        files.require_writable(options.out)

    parameters = {name: to_jsonable(value) for name, value in entry.parameters.items()}
    if beside and not beside.has_scored(entry.label, parameters, own.provider.label):
        warn(
            f"That comparison has no {entry.label} with these parameters on {own.provider.label}, so its "
            "scores may not speak of this model. Give the method, --tune, --set and the data as it had them."
        )
    fitted = _fit_tuned(entry, final, options, registry)
    _warn_of_unused(entry, final, fitted, own)
    model = Model(fitted, own.reader, _describe(entry, final, fitted, own, old, written, options.seed))
    if options.out:
        packaging.save_model(model, options.out, registry.files)
        model = replace(model, folder=options.out)
    if beside and options.out:
        try:
            model = replace(model, uri=tracking.log_model(beside, options.out, model.summary))
        except TrackingError as error:
            warn(f"{error} The model is safe in {options.out}.")
    return model


def _plan_method(options: Options, registry: Registry) -> tuple[Entry, str]:
    """And the features that it is to run on, if it is named as a comparison's entry is: method@features."""
    if options.scenario:
        methods.settle_aliases(resolve_setting(options.scenario, registry).kin, registry)
    items, extractor = list(options.methods), ""
    if not items or any(map(methods.is_all, items)):
        raise BadInput("Name one method to fit. `benchkit list methods` shows them all.")
    is_unknown = isinstance(items[0], str) and not registry.methods.get(items[0])
    if is_unknown and (match := re.fullmatch(r"(.+)@([^\[\]]+)", str(items[0]))):
        items[0], extractor = match.groups()
    entries = methods.list_entries(items, options.set, registry, tune=options.tune)
    methods.check_settings(entries, options.set)
    if len(entries) > 1:
        shown = join_words([entry.label for entry in entries[:4]] + ["more"] * (len(entries) > 4))
        cure = "Choose one, or add --tune." if len(items) == 1 else "Choose one."
        raise BadInput(f"A model is one method with one value for each parameter, not {shown}. {cure}")
    if options.tune and not entries[0].candidates:
        warn(next(warn_of_unfairness(entries, is_tuned=True)))
    return entries[0], extractor


def _admit(entry: Entry, final: Final) -> Entry:
    study, trial = final.study, final.trial
    if len(labels := np.unique(trial.train.y)) < 2:
        raise BadInput(f"Every row has the label '{labels[0]}', and a model needs two. Choose more classes.")
    sizes = costs.Sizes([study], [final.draw])
    (entry,), _ = admission.admit([entry], [entry.label], [study], [final.draw], sizes)
    entry = methods.add_remarks(entry, [(study, trial.train.weight is not None)])
    for remark in entry.remarks:
        warn(f"{entry.label}: {remark}")
    return entry


def _fit_tuned(entry: Entry, final: Final, options: Options, registry: Registry) -> Fitted:
    if not entry.candidates:
        return _fit_final(entry, final)
    # As in a comparison, but with no cache: a model should leave nothing behind but its folder.
    plan = plan_tuning(replace(options, cache=False), entry, final.study, final.draw, registry)
    decision = Runner(plan).choose(final.study, final.draw)
    if decision.winner is None:
        raise FitError(f"{entry.label} failed. {decision.tuning.message.splitlines()[0]}")
    for warning in decision.tuning.warnings:
        warn(f"{entry.label}: {warning}")
    say(f"Tuning chose {decision.winner.spell_values()}, of {len(entry.candidates)} candidates.")
    fitted = _fit_final(decision.winner, final)
    return replace(fitted, answer=decision.amend(fitted.answer))


def _fit_final(entry: Entry, final: Final) -> Fitted:
    data, train = final.study.data, final.trial.train
    space = Workspace(Features("", data.X, data.views, data.scaling, data.feature_names))
    # Evenly over the rows, since a model for each task may be hidden in it.
    probed = np.unique(np.linspace(0, len(train.rows) - 1, _PROBED_ROWS).astype(int))
    try:
        with restore_random_state():
            learner = prepare_learner(entry.method)
            fitted = fit_trial(learner, pose_problem(final.trial, final.study.split), space)
            # A model that cannot answer must not be saved. A copy is asked, as answering may change it.
            probe = replace(fitted, model=copy.deepcopy(fitted.model))
            probe.predict(data.X[train.rows[probed]], None if train.task is None else train.task[probed])
    except BadInput as error:
        raise BadInput(f"{entry.label} cannot be fitted on these rows: {error}") from error
    except (Exception, SystemExit) as error:
        raise FitError(f"{entry.label} failed: {locate_error(error)}") from error
    for warning in fitted.answer.warnings:
        warn(f"{entry.label}: {warning}")
    return fitted


def _warn_of_unused(entry: Entry, final: Final, fitted: Fitted, own: Part) -> None:
    trial = final.trial
    if len(np.unique(own.data.columns.get("part", ()))) > 1:
        say(f"{own.provider.label}: The model learns from every part, so no row is left to test it on.")
    if len(trial.stages) == 1 and entry.info.pretrain:
        say(
            f"Without --source, {entry.label} has nothing to transfer from, and learns from these rows alone."
        )
    if trial.source is not None and entry.info.pretrain is None:
        warn(f"{entry.label} does not learn from a source, so those rows set only the scaling.")
    if trial.unlabelled is not None and len(trial.unlabelled) and not fitted.answer.read_unlabelled:
        warn(f"{entry.label} did not learn from the unlabelled rows.")
    if entry.info.transductive:
        warn(f"{entry.label} is transductive: a row's label depends on the rows that are predicted with it.")
    if fitted.answer.at_edge:
        warn(f"{entry.label} chose {join_words(fitted.answer.at_edge)} at an end of its grid.")


def _describe(
    entry: Entry,
    final: Final,
    fitted: Fitted,
    own: Part,
    old: Part | None,
    written: dict[str, object],
    seed: int,
) -> dict[str, Any]:
    data, train = final.study.data, final.trial.train
    # A trial may have labels of its own, such as -1 and +1 for a binary task.
    taught, first = np.unique(train.y, return_index=True)
    meant = dict(zip(taught.tolist(), data.y[train.rows[first]].tolist(), strict=True))
    labels = [written[str(meant.get(label, label))] for label in fitted.classes.tolist()]
    return {
        "format": folder.FORMAT,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": metadata.version(DISTRIBUTION),
        "method": entry.label,
        "package": entry.package,
        "parameters": {name: to_jsonable(value) for name, value in entry.parameters.items()},
        "chosen": dict(fitted.answer.chosen),
        "transductive": bool(entry.info.transductive),
        "scenario": final.setting.kin[0],
        "seed": seed,
        "dataset": own.name,
        "source": old and old.name,
        "data_sha256": final.study.data_hash,
        "learnt_from": describe_trial(final.trial),
        "scaling": "none" if entry.info.unscaled else data.scaling,
        "features": data.X.shape[1],
        "dtype": data.X.dtype.name,
        "classes": fitted.classes.tolist(),
        "labels": labels if len(set(map(type, labels))) == 1 else list(map(str, labels)),
        "tasks": None if train.task is None else list(final.trial.task_names),
    }
