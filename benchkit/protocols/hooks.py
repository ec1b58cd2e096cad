"""The hooks through which plugins announce themselves. Behaviour lives in the classes that they return."""

from collections.abc import Sequence

import pluggy

from benchkit.protocols import Backbone, Dataset, Experiment, Method, Metric, Scenario

hookspec = pluggy.HookspecMarker("benchkit")
hookimpl = pluggy.HookimplMarker("benchkit")


class Hooks:
    @hookspec
    def benchkit_methods(self) -> Sequence[type[Method]] | None:
        """Method classes, for `--methods`."""

    @hookspec
    def benchkit_datasets(self) -> Sequence[type[Dataset]] | None:
        """Data set classes, for `--dataset`."""

    @hookspec
    def benchkit_backbones(self) -> Sequence[type[Backbone]] | None:
        """Backbone classes, for a data set's `backbone=`."""

    @hookspec
    def benchkit_metrics(self) -> Sequence[type[Metric]] | None:
        """Metric classes, for `--metrics`."""

    @hookspec
    def benchkit_scenarios(self) -> Sequence[type[Scenario]] | None:
        """Scenario classes, for `--scenario`."""

    @hookspec
    def benchkit_experiments(self) -> Sequence[Experiment] | None:
        """Experiments, for `benchkit reproduce`."""
