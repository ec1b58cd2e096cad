"""A paper's experiment, and its figures."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Published:
    """A figure from a paper.

    Attributes
    ----------
    dataset, method : str
        Spelt as in the experiment's results.
    shots : int
    value : float
        In the metric's own units, so a fraction for an accuracy.
    metric : str
    target : str or None
        The trial's target, such as a pair of domains. By default the figure is the mean over them.
    """

    dataset: str
    method: str
    shots: int
    value: float
    metric: str = "accuracy"
    target: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class Experiment:
    """What `benchkit reproduce NAME` runs.

    Attributes
    ----------
    name, title : str
    config : Path
        An ordinary file for ``benchkit compare --config``.
    quick : mapping
        The options that ``--quick`` replaces.
    published : sequence of Published
    note : str
        How this differs from the paper.
    plot : callable or None
        Draws a figure of its own from the `Results`.
    """

    name: str
    title: str
    config: Path
    quick: Mapping[str, Any] = field(default_factory=dict)
    published: Sequence[Published] = ()
    note: str = ""
    plot: Callable[[Any], Figure] | None = None
