"""Options that subcommands share. None means "not given", so that a config file can fill it in."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

_GROUPS = {
    "What to compare": "--methods --dataset --datasets --set --tune --selection --plugin --config",
    "The design": "--scenario --shots --splits --seed --classes --targets",
    "The verdict": "--metrics --reference --metric --test --alpha --pairs --family --margin",
    "Scores from elsewhere": "--better --test-share",
    "Running": "--jobs --timeout --scheduler --no-cache",
    "The results": "--out --rename --spread --json",
    "MLflow": "--track --tracking-uri --experiment --run-name --no-track",
}


class GroupedCommand(TyperCommand):
    """A command whose help lists the options by topic."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        titles = {flag: title for title, flags in _GROUPS.items() for flag in flags.split()}
        sections: dict[str, list[Any]] = {title: [] for title in ("Arguments", *_GROUPS, "Other options")}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                other = "Arguments" if parameter.param_type_name == "argument" else "Other options"
                sections[titles.get(parameter.opts[0], other)].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def _option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


Methods = Annotated[
    list[str] | None, _option("--methods", "A,B[k=v]", "The first is the reference; 'all' takes every one.")
]
Dataset = Annotated[list[str] | None, _option("--dataset", "NAME[k=v]", "A data set or a file. Repeatable.")]
Scenario = Annotated[str | None, _option("--scenario", "NAME[k=v]", "Default: one that the methods share.")]
Set = Annotated[
    list[str] | None, _option("--set", "K=V", "Set a parameter on every method that has it. Repeatable.")
]
Tune = Annotated[
    bool | None,
    _option("--tune", None, "Grid search on the training rows: listed values, or a method's."),
]
Selection = Annotated[
    str | None,
    _option("--selection", "cautious|best", "With --tune: keep a default unless clearly beaten, or not."),
]
Shots = Annotated[
    str | None, _option("--shots", "N,N|all", "Training rows per class. Default: the scenario's.")
]
Splits = Annotated[
    str | None, _option("--splits", "N|auto", "Random splits; auto runs until all is decided. Default: 10.")
]
Family = Annotated[
    str | None,
    _option("--family", "overall|shots", "Correct all tests together, or each number of shots alone."),
]
Test = Annotated[
    str | None,
    _option("--test", "crossed|wilcoxon", "Decide for new data (the default), or for the rows at hand."),
]
TestShare = Annotated[
    float | None,
    _option("--test-share", "F", "For imported scores: the share of the data that one split tests."),
]
Spread = Annotated[
    str | None,
    _option("--spread", "interval|sd", "Beside a score in the paper's table. Default: interval."),
]
Margin = Annotated[
    float | None,
    _option("--margin", "SIZE", "Differences that do not matter. Default: 1 point, for per cent."),
]
Rename = Annotated[
    list[str] | None,
    _option("--rename", "LABEL=NAME", "Show a method or data set under this name. Repeatable."),
]
Better = Annotated[
    list[str] | None,
    _option("--better", "[NAME=]higher|lower", "The direction of an imported metric. Repeatable."),
]
Seed = Annotated[int | None, _option("--seed", "N", "Default: 0.")]
Classes = Annotated[str | None, _option("--classes", "A,B", "Keep these classes or groups.")]
Targets = Annotated[int | None, _option("--targets", "N", "How many classes take a turn as the new one.")]
Metrics = Annotated[str | None, _option("--metrics", "A,B", "The verdict is about the first.")]
Alpha = Annotated[float | None, _option("--alpha", "P", "Level of the tests. Default: 0.05.")]
Pairs = Annotated[
    str | None, _option("--pairs", "reference|all", "Which pairs are tested. Default: reference.")
]
Plugin = Annotated[list[Path] | None, _option("--plugin", "FILE.py", "Load a plugin file. Repeatable.")]
Config = Annotated[Path | None, _option("--config", "FILE.toml", "Read options from a file; flags win.")]
Jobs = Annotated[int | None, _option("--jobs", "N", "Workers; 0 runs in this process. Default: all cores.")]
Timeout = Annotated[float | None, _option("--timeout", "SECONDS", "Stop a fit that takes longer.")]
Scheduler = Annotated[str | None, _option("--scheduler", "ADDRESS", "Run on this Dask cluster.")]
NoCache = Annotated[bool | None, _option("--no-cache", None, "Neither read nor write the cache.")]
Out = Annotated[Path | None, _option("--out", "DIR", "The folder for the results.")]
Json = Annotated[bool, _option("--json", None, "Print summary.json in place of the tables.")]
TrackingUri = Annotated[str | None, _option("--tracking-uri", "URI", "An MLflow server or database.")]
Experiment = Annotated[
    str | None, _option("--experiment", "NAME", "The MLflow experiment. Default: benchkit.")
]
RunName = Annotated[
    str | None, _option("--run-name", "TEXT", "The comparison's name, in the report and MLflow.")
]
NoTrack = Annotated[bool | None, _option("--no-track", None, "Do not log to MLflow.")]
