"""A run, its question and their analysis, with the names to be shown in place of the labels."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from benchkit.results.analysis import Analysis
from benchkit.results.names import Names, is_path, shorten_paths
from benchkit.results.question import Question
from benchkit.results.run import Run

# The fields, anywhere in an analysis, that hold labels. In a mapping, they are the keys.
_DATASETS = ("dataset", "datasets")
_METHODS = ("method", "a", "b", "better", "left_out", "groups", "mean_ranks", "recall")


def rename_all(
    run: Run, question: Question, analysis: Analysis, names: Names
) -> tuple[Run, Question, Analysis]:
    """The tables of trials and measurements keep their labels: no report reads them."""
    by_field = dict.fromkeys(_DATASETS, names.datasets) | dict.fromkeys(_METHODS, names.methods)
    labels = {old: new for old, new in {**names.datasets, **names.methods}.items() if old != new}
    values = [value for one in (*run.methods, *run.datasets) for value in one.parameters.values()]
    values += [item for value in values if isinstance(value, list) for item in value]
    paths = shorten_paths(
        str(one) for one in (*values, *run.unverified, *run.design.set.values()) if is_path(one)
    )
    cut, everywhere = _make_replacer(paths), _make_replacer(labels)
    # A label such as "source" may be a plain word in a sentence that a plugin wrote, unless it comes first.
    leading = _make_replacer(labels, before="^")
    inside = _make_replacer({old: new for old, new in labels.items() if re.search(r"[/\\\[.]", old)})

    def reword(text: str) -> str:
        return new if (new := inside(text)) != text else leading(text)

    if not labels and not paths:
        return run, question, analysis
    run = replace(
        run,
        methods=[
            replace(one, label=names.methods[one.label], remarks=list(map(cut, one.remarks)))
            for one in run.methods
        ],
        datasets=[
            replace(one, label=names.datasets[one.label], remarks=list(map(cut, one.remarks)))
            for one in run.datasets
        ],
        design=replace(run.design, set={key: cut(value) for key, value in run.design.set.items()}),
        unverified=list(map(cut, run.unverified)),
        notes=list(map(reword, run.notes)),
        experiment=_rename_fields(run.experiment, by_field),
    )
    doubt = analysis.doubt and everywhere(analysis.doubt)
    warnings = [doubt if doubt and text == analysis.doubt else reword(text) for text in analysis.warnings]
    analysis = replace(
        _rename_fields(analysis, by_field) if labels else analysis, doubt=doubt, warnings=warnings
    )
    return run, replace(question, reference=names.methods[question.reference], names={}), analysis


def _make_replacer(new: Mapping[str, str], before: str = r"(?<![\w/.+@-])") -> Callable[[str], str]:
    """It replaces whole words only, the longest first."""
    if not new:
        return str
    choices = "|".join(map(re.escape, sorted(new, key=len, reverse=True)))
    pattern = re.compile(rf"{before}({choices})(?![\w/\[+@-]|\.\w)")
    return lambda text: pattern.sub(lambda match: new[match.group()], text)


def _rename_fields(
    value: Any, by_field: Mapping[str, Mapping[str, str]], names: Mapping[str, str] = {}
) -> Any:
    if isinstance(value, str):
        return names.get(value, value)
    if isinstance(value, list | tuple):
        return [_rename_fields(item, by_field, names) for item in value]
    if isinstance(value, dict):
        return {names.get(key, key): item for key, item in value.items()}
    if not is_dataclass(value) or isinstance(value, type):
        return value
    own = ((field.name, vars(value)[field.name]) for field in fields(value))
    return replace(value, **{key: _rename_fields(item, by_field, by_field.get(key, {})) for key, item in own})
