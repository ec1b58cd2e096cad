"""The bracket notation, the conversion of values, and their ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Literal

import numpy as np
import pytest
from annotated_types import Ge, Gt, Interval, Le, Len, MinLen

from benchkit import BadInput, Count, Positive, check_ranges
from benchkit.registry.parameters import build, convert, get_parameters, sweep
from benchkit.registry.specs import Word, parse_spec, split_list


@dataclass
class Knobs:
    C: float | None = None
    levels: int = 5
    kernel: Literal["linear", "rbf"] = "linear"
    column: str | None = None
    lambdas: tuple[float, ...] = ()
    fast: bool = False


def built(text):
    name, given = parse_spec(text)
    return [build(Knobs, name, values) for values in sweep(get_parameters(Knobs), given)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k[]", [Knobs()]),
        ("k[C=1e-3, levels = 2, kernel=RBF, fast=true]", [Knobs(C=0.001, levels=2, kernel="rbf", fast=True)]),
        ("k[C=none,column=007]", [Knobs(column="007")]),
        ("k[column='None']", [Knobs(column="None")]),
        ('k[column="a, b]"]', [Knobs(column="a, b]")]),
        ("k[column=width (cm)]", [Knobs(column="width (cm)")]),
        ("k[levels=[2,3],C=1]", [Knobs(levels=2, C=1), Knobs(levels=3, C=1)]),
        ("k[lambdas=[0,0.5]]", [Knobs(lambdas=(0, 0.5))]),
        ("k[lambdas=1]", [Knobs(lambdas=(1,))]),
        ("k[lambdas=[[0],[0,1]]]", [Knobs(lambdas=(0,)), Knobs(lambdas=(0, 1))]),
        ("data[1].csv[levels=2]", [Knobs(levels=2)]),
    ],
)
def test_brackets(text, expected):
    assert built(text) == expected


def test_commas_inside_brackets_do_not_split():
    assert split_list("a, b[x=[1,2],y='],'],it's,") == ["a", "b[x=[1,2],y='],']", "it's"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k[level=1]", "Did you mean 'levels'"),
        ("k[C=much]", "k: C must be a number, or None, not 'much'"),
        ("k[C=nan]", "C must be a number"),
        ("k[C=true]", "C must be a number"),
        ("k[levels=2.5]", "levels must be a whole number"),
        ("k[fast=1]", "fast must be true or false"),
        ("k[kernel=cubic]", "kernel must be linear or rbf"),
        ("k[lambdas=[0,x]]", "lambdas must be a list of values, each a number"),
        ("k[C=1", "closing ]"),
        ("k[C=1,C=2]", "twice"),
        ("k[C=[]]", "lists no value"),
        (f"k[C={list(range(101))},levels={list(range(100))}]", "10,100 combinations"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_brackets_name_the_parameter_and_what_it_takes(text, message):
    with pytest.raises(BadInput, match=message):
        built(text)


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (str | int, Word("3"), 3),
        (str | int, Word("3", "'"), "3"),
        (list[float] | float, Word("3"), 3.0),
        (Count, Word("1e3"), 1000),
        (Count, np.int8(3), 3),
        (Sequence[Positive], np.array([1, 2]), (1.0, 2.0)),
        (list[str], "ab", ["ab"]),
        (Positive | Literal["loo"], Word("LOO"), "loo"),
        (dict, {"a": 1}, {"a": 1}),
    ],
)
def test_the_narrowest_reading_wins(annotation, value, expected):
    assert repr(convert(value, annotation, "x")) == repr(expected)


def test_an_estimator_that_takes_keyword_arguments():
    class Booster:
        def __init__(self, objective="log", **kwargs):
            self.objective, self.depth = objective, kwargs.get("depth", 6)

        def get_params(self, deep=True):
            return vars(self)

    assert vars(build(Booster, "booster", parse_spec("b[depth=3]")[1])) == {"objective": "log", "depth": 3}


@pytest.mark.parametrize(
    ("annotation", "good", "bad", "words"),
    [
        (
            Positive,
            [1e-300, 3, 10**40, np.float32(2)],
            [0, np.nan, np.inf, True, "1", None],
            "a number above 0",
        ),
        (Annotated[int, Ge(1)], [1, np.int8(3)], [0, 1.5, 2.0], "a whole number of at least 1"),
        (Annotated[float, Le(1)], [1, -5.0], [1.01, -np.inf], "a number of at most 1"),
        (Annotated[float, Le(2), Gt(1)], [2], [1, 2.1], "a number above 1 and at most 2"),
        (Annotated[float, Interval(ge=0, lt=1)], [0], [1, -0.1], "a number of at least 0 and below 1"),
        (Positive | None, [None, 1], [0], "a number above 0, or None"),
        (Annotated[float | None, Gt(0)], [None, 1], [0], "a number above 0, or None"),
        ("Positive | Literal['all']", ["all", 1], [0, "some"], "a number above 0, or 'all'"),
        (Literal["a", "b"], ["b"], ["c", None, np.array(["a", "b"])], "'a' or 'b'"),
        (tuple[Positive, ...], [(), [1, 2]], [(1, 0), 1], "a list of values, each a number above 0"),
        (
            Annotated[Sequence[Positive], MinLen(1)],
            [np.ones(2)],
            [[], "1"],
            "a list of 1 or more values, each a number above 0",
        ),
        (Annotated[list[int], Len(1, 2)], [[0]], [[1, 2, 3]], "a list of 1 to 2 values, each a whole number"),
    ],
)
def test_a_value_is_held_to_its_annotation(annotation, good, bad, words):
    holder = make_dataclass("Holder", [("x", annotation)])
    holder.__module__ = __name__
    for value in good:
        check_ranges(holder(value))
    for value in bad:
        with pytest.raises(BadInput) as refusal:
            check_ranges(holder(value))
        assert str(refusal.value) == f"x is {value!r}; give {words}."


def test_what_gives_no_range_is_passed_over_and_the_rest_is_checked():
    class Loose:
        def __init__(self, a: "Unknown", b: int, c, d: Positive | str, lost: Positive, e: Positive):  # noqa: F821
            self.a, self.b, self.c, self.d, self.e = a, b, c, d, e

    with pytest.raises(BadInput, match="e is -1"):
        check_ranges(Loose(None, None, None, "auto", -1, -1))


@dataclass
class Plugin:
    C: Positive = 1.0
    mode: Literal["a", "b"] = None


def test_any_plugin_is_held_to_its_bounds_and_to_nothing_else():
    assert build(Plugin, "mine", {"C": 2}) == Plugin(2.0, None)
    with pytest.raises(BadInput, match="mine: C must be a number above 0, not '-1'"):
        build(Plugin, "mine", {"C": -1})
