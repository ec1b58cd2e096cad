"""The check of pandas indexes, wherever rows are paired by position."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

from benchkit.protocols import BadInput


def check_indexes(arrays: Mapping[str, Any]) -> list[str]:
    """Reject pandas indexes that contradict pairing rows by position, and return warnings on others."""
    indexes = {name: values.index for name, values in arrays.items() if hasattr(values, "iloc")}
    warnings = {}
    for a, b in combinations(indexes, 2):
        if indexes[a].equals(indexes[b]):
            continue
        if indexes[a].is_unique and set(indexes[a]) == set(indexes[b]):
            raise BadInput(
                f"{a} and {b} have the same index in different orders. Pass {b}.loc[{a}.index] "
                f"to pair their rows by index, or {b}.to_numpy() to pair them by position."
            )
        warnings[b] = (
            f"{a} and {b} have different indexes, and their rows are paired by position. "
            f"Pass {b}.loc[{a}.index] to pair them by index, or {b}.to_numpy() if position is right."
        )
    return list(warnings.values())
