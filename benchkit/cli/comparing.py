"""The commands `compare`, `report`, `errors`, `splits` and `reproduce`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from benchkit._utils.notices import escape_controls, results_only, say, wrap_text
from benchkit.cli import flags

if TYPE_CHECKING:
    from benchkit._utils.processes import Helper
    from benchkit.api.results import Results
    from benchkit.planning.options import Options
    from benchkit.protocols import Experiment
    from benchkit.registry.discovery import Registry

_INTERRUPTED = "Interrupted. Finished trials are in the cache: the same command goes on from here."
_BY_SHOTS = "As in the paper, each number of shots is tested by itself (--family shots)."


def _given(arguments: dict[str, Any], *others: str) -> dict[str, Any]:
    return {
        key: value
        for key, value in arguments.items()
        if key not in others and value is not False and value != []
    }


def _show(results: "Results", as_json: bool, output: TextIO) -> None:
    from benchkit.results.summary import to_json

    output.write(to_json(results.summary) if as_json else f"{results}\n\n")
    output.flush()


def _say_where(results: "Results", as_json: bool, output: TextIO, fitted: bool = True) -> None:
    from benchkit.tracking.store import UI_PORT

    trials = results.summary["trials"]
    counts = (
        f"Trials: {trials['run']:,} run, {trials['cached']:,} from the cache, {trials['failed']:,} failed."
    )
    lines = [counts] * fitted + [f"Report: {escape_controls(str(Path(results.folder or '', 'report.html')))}"]
    if results.links:
        link = results.links["leaderboard"]
        is_ours = link.startswith(f"http://127.0.0.1:{UI_PORT}/")
        lines.append(f"MLflow, once `benchkit ui` runs: {link}" if is_ours else f"MLflow: {link}")
    print(*lines, sep="\n", file=None if as_json else output)


def _run(
    options: "Options",
    registry: "Registry",
    experiment: "Experiment | None",
    helper: "Helper | None",
    as_json: bool,
    output: TextIO,
) -> "Results":
    from benchkit.api.comparing import run_comparison

    results = run_comparison(
        options, registry, experiment, lambda early: _show(early, as_json, output), helper
    )
    _say_where(results, as_json, output)
    return results


def compare(
    context: typer.Context,
    methods: flags.Methods = None,
    dataset: flags.Dataset = None,
    scenario: flags.Scenario = None,
    set: flags.Set = None,
    tune: flags.Tune = None,
    selection: flags.Selection = None,
    shots: flags.Shots = None,
    splits: flags.Splits = None,
    seed: flags.Seed = None,
    classes: flags.Classes = None,
    targets: flags.Targets = None,
    metrics: flags.Metrics = None,
    alpha: flags.Alpha = None,
    pairs: flags.Pairs = None,
    family: flags.Family = None,
    test: flags.Test = None,
    margin: flags.Margin = None,
    spread: flags.Spread = None,
    rename: flags.Rename = None,
    plugin: flags.Plugin = None,
    config: flags.Config = None,
    jobs: flags.Jobs = None,
    timeout: flags.Timeout = None,
    scheduler: flags.Scheduler = None,
    no_cache: flags.NoCache = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
    tracking_uri: flags.TrackingUri = None,
    experiment: flags.Experiment = None,
    run_name: flags.RunName = None,
    no_track: flags.NoTrack = None,
) -> None:
    """Run methods on the same splits and test the differences."""
    given = _given(locals(), "context", "as_json")
    with results_only("Interrupted." if no_cache else _INTERRUPTED) as output:
        from benchkit.cli.head_start import start_early
        from benchkit.planning.options import gather_options

        with start_early(options := gather_options(given), context.obj) as helper:
            from benchkit.planning.plan import load_registry

            results = _run(options, load_registry(options), None, helper, as_json, output)
    raise typer.Exit(0 if results.ok else 1)


def report(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="Result folders, MLflow run ids or CSV files of scores."),
    ],
    reference: Annotated[str | None, typer.Option(metavar="METHOD", help="Test against this method.")] = None,
    metric: Annotated[
        str | None,
        typer.Option("--metric", "--metrics", metavar="NAME", help="Give the verdict on this metric."),
    ] = None,
    alpha: flags.Alpha = None,
    pairs: flags.Pairs = None,
    family: flags.Family = None,
    test: flags.Test = None,
    margin: flags.Margin = None,
    spread: flags.Spread = None,
    better: flags.Better = None,
    test_share: flags.TestShare = None,
    rename: flags.Rename = None,
    methods: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Show only these methods; all tests still count.")
    ] = None,
    datasets: Annotated[
        list[str] | None,
        typer.Option("--datasets", "--dataset", metavar="X,Y", help="Show only these data sets."),
    ] = None,
    shots: Annotated[
        str | None, typer.Option(metavar="N,N", help="Show only these numbers of shots.")
    ] = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
    track: Annotated[bool, typer.Option("--track", help="Log to MLflow, or update it there.")] = False,
    tracking_uri: flags.TrackingUri = None,
    experiment: flags.Experiment = None,
    run_name: flags.RunName = None,
) -> None:
    """Report on stored results or on scores from elsewhere, merging several. Nothing is fitted."""
    options = _given(locals(), "sources", "as_json")
    with results_only() as output:
        from benchkit.api import reporting

        results = reporting.report(*sources, **options)
        _show(results, as_json, output)
        _say_where(results, as_json, output, fitted=False)
    raise typer.Exit(1 if results.tracking_error else 0)


def errors(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A comparison's folder.")],
    method: Annotated[str | None, typer.Option(metavar="A", help="Default: the reference.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="B", help="Only rows that this one gets right.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="Default: each in turn.")] = None,
    shots: Annotated[str | None, typer.Option(metavar="N", help="Default: the most.")] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many confusions and rows.")] = 10,
    plugin: flags.Plugin = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write a page. Default, for images: DIR/errors.html."),
    ] = None,
) -> None:
    """Show a method's commonest confusions, and the rows that it gets wrong."""
    options = dict(locals())
    with results_only() as output:
        from benchkit.api.errors import show_errors

        print(show_errors(**options), file=output)


def splits(
    dataset: flags.Dataset = None,
    scenario: flags.Scenario = None,
    methods: Annotated[
        list[str] | None, typer.Option("--methods", metavar="A,B", help="Only to choose the scenario.")
    ] = None,
    shots: flags.Shots = None,
    splits: flags.Splits = None,
    seed: flags.Seed = None,
    classes: flags.Classes = None,
    targets: flags.Targets = None,
    plugin: flags.Plugin = None,
    config: flags.Config = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Default: standard output.")] = None,
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the data there, as NPZ.")] = None,
) -> None:
    """Write a design's row numbers, so that another program can use the same rows."""
    options = _given(locals())
    with results_only() as output:
        from benchkit.api import splitting

        table = splitting.splits(**options)
        if out is None:
            output.buffer.writelines(splitting.encode_splits(table))
        say(
            f"{len(table):,} row numbers. They count from 0 in the data as given: "
            "a header has no number, and rows that were dropped keep theirs."
        )


def reproduce(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Without it, the experiments are listed.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run a small version.")] = False,
    dataset: flags.Dataset = None,
    shots: flags.Shots = None,
    splits: flags.Splits = None,
    seed: flags.Seed = None,
    family: flags.Family = None,
    test: flags.Test = None,
    rename: flags.Rename = None,
    plugin: flags.Plugin = None,
    jobs: flags.Jobs = None,
    timeout: flags.Timeout = None,
    scheduler: flags.Scheduler = None,
    no_cache: flags.NoCache = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
    tracking_uri: flags.TrackingUri = None,
    experiment: flags.Experiment = None,
    run_name: flags.RunName = None,
    no_track: flags.NoTrack = None,
) -> None:
    """List or run the papers' experiments."""
    given = _given(locals(), "context", "name", "quick", "as_json")
    with results_only("Interrupted." if no_cache else _INTERRUPTED) as output, ExitStack() as stack:
        from dataclasses import replace

        from benchkit.cli.head_start import start_early
        from benchkit.planning.options import gather_options

        options = gather_options(given)
        helper = stack.enter_context(start_early(options, context.obj if name else None))
        from benchkit.planning.plan import load_registry

        registry = load_registry(options)
        if name is None:
            for entry in registry.experiments.entries():
                print(
                    escape_controls(entry.name), wrap_text(entry.value.title, "    "), sep="\n", file=output
                )
            print("\nRun one with `benchkit reproduce NAME`; add --quick for a small version.", file=output)
            return
        entry = registry.experiments.find(name)
        chosen = entry.value
        if quick:
            chosen = replace(
                chosen, note=f"{chosen.note} This is the quick version, too small to judge a claim.".strip()
            )
        # Papers make their claims per number of shots.
        options = gather_options(
            {"family": "shots", "test": "wilcoxon"},
            {"config": chosen.config},
            chosen.quick if quick else {},
            given,
        )
        if options.family == "shots":
            chosen = replace(chosen, note=f"{chosen.note} {_BY_SHOTS}".strip())
        if options.plugin != tuple(plugin or ()):
            registry = load_registry(options)
        if entry.built_in:  # its config means the built-in plugins
            registry.prefer_built_ins()
        results = _run(options, registry, chosen, helper, as_json, output)
    raise typer.Exit(0 if results.ok else 1)
