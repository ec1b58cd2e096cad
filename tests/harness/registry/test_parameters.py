from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Literal

import numpy as np
import pytest
from annotated_types import Ge, Gt, Interval, Le, Len, MinLen

from benchkit import BadInput, check_ranges
from benchkit.registry.parameters import build

Positive = Annotated[float, Gt(0)]


@pytest.mark.parametrize(
    ("annotation", "good", "bad", "words"),
    [
        (
            Positive,
            [1e-300, 3, 10**400, np.float32(2)],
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
    with pytest.raises(BadInput, match=r"mine: C is -1\.0; give a number above 0"):
        build(Plugin, "mine", {"C": -1})
