"""The whole pipeline, from options to a folder of results and runs in MLflow."""

import itertools
import operator
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from benchkit._utils import files
from benchkit._utils.machine import count_cores
from benchkit._utils.notices import count_noun, describe_error, say, warn
from benchkit._utils.processes import Helper
from benchkit.api.reporting import answer_question, log_results, name_folder
from benchkit.api.results import Results
from benchkit.planning.options import Options, gather_options
from benchkit.planning.plan import Plan, load_registry, make_plan
from benchkit.protocols import Experiment
from benchkit.registry.discovery import Registry
from benchkit.registry.parameters import get_values
from benchkit.reports import folder as reports
from benchkit.reports.verdict import explain_too_few
from benchkit.results.names import revise_names
from benchkit.results.question import Question, pose_question
from benchkit.results.run import ExperimentRecord, Run
from benchkit.running.provenance import describe_run
from benchkit.running.runner import Runner
from benchkit.stats.analysis import take_look
from benchkit.stats.paired import list_pairs
from benchkit.tracking import runs
from benchkit.tracking.store import Store

_SHORT_RUN_SECONDS = 10  # MLflow waits for so long, since the end of a run leaves it a core


def compare(methods: Any = None, dataset: Any = None, **options: Any) -> Results:
    """Run the methods on the same splits, test the differences, write the report and log to MLflow.

    Parameters
    ----------
    methods : str, list or dict
        Names, plugin classes or instances, or scikit-learn classifiers. The first is the reference. A dict
        gives them labels.
    dataset : str, Path, DataFrame, (X, y), Data, or a list or dict of these, optional
        By default, the scenario's.
    **options
        The options of ``benchkit compare``, with ``_`` for ``-``.

    Returns
    -------
    Results
        Failed trials do not raise: they show in `Results.ok`.

    Raises
    ------
    BadInput
        If the input is invalid. The message says how to fix it.
    """
    checked = gather_options({"methods": methods, "dataset": dataset, **options})
    return run_comparison(checked, load_registry(checked))


def run_comparison(
    options: Options,
    registry: Registry,
    experiment: Experiment | None = None,
    show: Callable[[Results], None] | None = None,
    helper: Helper | None = None,
) -> Results:
    """Run a comparison. `show` gets the results before the figures and MLflow, which a `helper` works on."""
    plan = make_plan(options, registry)
    # If a plugin has imported MLflow here, it may have configured it too.
    tracker = None if "mlflow" in sys.modules else helper
    call: Callable[..., Any] = tracker.call if tracker else operator.call
    names = _match_names(plan)
    runner = Runner(plan)
    store = Store.at(options.tracking_uri) if options.track else None
    if options.out:
        reports.claim_folder(options.out)
    if options.cache or options.track or not options.out:
        files.require_writable(files.home())
    pairs = len(list_pairs([entry.label for entry in plan.entries], options.pairs))
    corrected = pairs if options.family == "shots" else min(pairs, 1)
    is_repeated = not all(dataset.fixed for dataset in plan.datasets)
    is_ranked = (options.test or ("wilcoxon" if options.family == "shots" else "crossed")) == "wilcoxon"
    is_ranked |= any(dataset.provider.generated for dataset in plan.datasets)
    if is_repeated and is_ranked and (limit := explain_too_few(options.rounds[-1], corrected, options.alpha)):
        warn(limit)
    if store and (options.tracking_uri or not store.database or not runner.workers):
        # A typed address may be wrong, so nothing is fitted before it has answered.
        call(runs.check, store, options.experiment)
    elif store and tracker:
        if runner.workers >= count_cores():
            tracker.pause(_SHORT_RUN_SECONDS)
        runner.stop_if_failed(tracker.submit(runs.check, store, options.experiment))
    elif store:
        runner.do_meanwhile(lambda: runs.check(store, options.experiment))
    if not show:  # or it would hold up the verdict
        runner.do_meanwhile(reports.warm_up)

    run, question = run_trials(plan, runner)
    if helper:
        helper.resume()
    question = replace(question, names=names, title=options.run_name or "")
    if experiment:
        about = ExperimentRecord(experiment.name, experiment.title, experiment.note, experiment.published)
        run = replace(run, experiment=about)
    folder = options.out or name_folder(run, run.id)
    findings, results = answer_question(run, reports.recall_styles(folder, run, question), folder)
    for warning in findings.analysis.warnings:
        if warning not in run.input_warnings:  # those were given before the fitting
            warn(warning)
    reports.secure_run(folder, run, results.summary)
    if show:
        show(results)
    figure = _draw_own_figure(experiment, results)
    reports.write_folder(folder, run, results.summary, findings, figure, cache=options.cache, helper=helper)
    return log_results(results, findings, folder, store, options, call)


def _match_names(plan: Plan) -> dict[str, str]:
    """Return the names to show. An unknown label only warns: flags may drop a config's method."""
    methods = {entry.label: entry.parameters.values() for entry in plan.entries}
    datasets = {dataset.label: get_values(dataset.provider.dataset).values() for dataset in plan.datasets}
    return revise_names({}, plan.options.rename, [methods, datasets], warn)


def run_trials(plan: Plan, runner: Runner) -> tuple[Run, Question]:
    """Run the splits. With several rounds, stop after the first that leaves more splits nothing to decide."""
    rounds = (
        plan.options.rounds[:1] if all(dataset.fixed for dataset in plan.datasets) else plan.options.rounds
    )
    asked = {key: vars(plan.options)[key] for key in ("alpha", "pairs", "family", "test", "margin", "spread")}
    for done, splits in itertools.pairwise((0, *rounds)):
        run = describe_run(plan, runner.run(range(done, splits)))
        question = pose_question(run, **asked)
        if len(rounds) == 1:
            break
        question, headlines, is_last = take_look(run, question, rounds, splits)
        decided = sum(test.decision != "undecided" for test in headlines)
        say(f"After {splits} splits: {decided} of {count_noun(len(headlines), 'comparison')} decided.")
        if is_last:
            break
    return run, question


def _draw_own_figure(experiment: Experiment | None, results: Results) -> dict[str, bytes]:
    if experiment is None or experiment.plot is None:
        return {}
    from benchkit.reports import plots

    try:
        with plots.use_style(names_are_text=False):
            return plots.encode_figure(experiment.plot(results))
    except Exception as error:
        warn(f"The plot of {experiment.name} failed, and the report goes without it: {describe_error(error)}")
        return {}
