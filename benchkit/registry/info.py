"""What each plugin declares, with the defaults filled in. The plugins themselves are duck-typed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any, ClassVar, Self

from benchkit._utils.notices import join_words
from benchkit.protocols import Cost, Data, Pool, Reader, Rows, Scaling, Scenario, Shots, Size, Split, Trial

# These can stand in place of a scenario's name.
ANYWHERE = "*"
CLASSES = "classes"  # wherever rows have plain classes
ADAPTATION = "adaptation"  # wherever trials have a source and a target domain
COST_ROLES = ("time", "memory")  # the metrics with these roles describe a fit, and no test row
_NAME_LISTS = ("scenarios", "aliases", "default_for", "reference_for", "listed_in", "metrics", "like")


@dataclass(frozen=True)
class PluginInfo:
    kind: ClassVar[str] = "plugin"
    protocol: ClassVar[str] = ""  # the exported class whose docstring tells authors what to write
    required: ClassVar[tuple[str, ...]] = ()

    name: str = ""
    aliases: Sequence[str] = ()
    citation: str = ""

    @classmethod
    def of(cls, plugin: object) -> Self:
        """Read the members of a class or an instance. One that is absent or None gets its default."""
        members = (member.name for member in fields(cls))
        return cls(**{name: value for name in members if (value := getattr(plugin, name, None)) is not None})

    @classmethod
    def find_defect(cls, plugin: object) -> str | None:
        """Return why a class or an instance cannot be this kind of plugin, or None if it can."""
        info, title = cls.of(plugin), (plugin if isinstance(plugin, type) else type(plugin)).__name__
        if not isinstance(info.name, str) or not info.name.strip():
            return f'the {cls.kind} {title} has no name; add a line such as name = "{title.lower()}"'
        if missing := [name for name in cls.required if not hasattr(plugin, name)]:
            return f"the {cls.kind} {title} lacks {join_words(missing)}; see help(benchkit.{cls.protocol})"
        for member, names in vars(info).items():
            is_names = isinstance(names, tuple | list) and all(isinstance(name, str) for name in names)
            if member in _NAME_LISTS and not is_names:
                return f"{title}.{member} must be a tuple of names, such as ({names!r},)"
        return info._find_specific_defect(plugin, title)

    def _find_specific_defect(self, plugin: object, title: str) -> str | None:
        return None


@dataclass(frozen=True)
class MethodInfo(PluginInfo):
    kind = "method"
    protocol = "Method"
    required = ("fit", "scenarios")

    scenarios: Sequence[str] = ()
    reference_for: Sequence[str] = ()
    listed_in: Sequence[str] = (ANYWHERE,)  # the scenarios in which "all" includes it
    fixed: Mapping[str, object] = field(default_factory=dict)
    space: Mapping[str, Sequence[object]] = field(default_factory=dict)
    pretrain: Callable[[Rows, int], object] | None = None
    carry: Callable[[Any, Rows, Any], object] | None = None
    transductive: bool = False
    unscaled: bool = False
    allow_nan: bool = False
    needs_names: bool = False
    needs_rows: bool = True
    family: str = ""
    validate_rows: Callable[[Rows], None] | None = None
    estimate_cost: Callable[[Size], Cost] | None = None
    warm_up: Callable[[], None] | None = None
    cache_inputs: Sequence[str | PathLike[str]] = ()

    def choose_scaling(self, scaling: Scaling) -> Scaling:
        """Return the scaling of the method's rows, given the data set's.

        Statistics of the rows' columns do not hold for names, and would destroy the cosines between the two.
        """
        return "none" if self.unscaled else "unit" if self.needs_names else scaling

    def _find_specific_defect(self, plugin: object, title: str) -> str | None:
        inputs = self.cache_inputs if isinstance(self.cache_inputs, tuple | list) else [self.cache_inputs]
        if not all(isinstance(entry, str | PathLike) or hasattr(entry, "__get__") for entry in inputs):
            return f'{title}.cache_inputs must be a tuple of paths, such as ("weights.pt",)'
        near = [
            name for name in dir(plugin) if name[0] != "_" and name.lower().replace("_", "") == "pretrain"
        ]
        if near and "pretrain" not in near:
            return f"{title}.{near[-1]} would never be called; spell it pretrain"
        return None


@dataclass(frozen=True)
class DatasetInfo(PluginInfo):
    kind = "data set"
    protocol = "Dataset"

    default_for: Sequence[str] = ()
    load: Callable[[], Data] | None = None
    draw: Callable[[int, int], Data] | None = None
    accepts: Callable[[object], bool] = lambda given: False
    survey: Callable[[], Data | None] | None = None
    feature_cache: Any = None
    make_reader: Callable[[Data], Reader] | None = None

    def _find_specific_defect(self, plugin: object, title: str) -> str | None:
        if self.load is None and self.draw is None:
            return f"the data set {title} lacks load; see help(benchkit.{self.protocol})"
        return None


@dataclass(frozen=True)
class BackboneInfo(PluginInfo):
    kind = "backbone"
    protocol = "Backbone"

    accepts: Callable[[str], bool] = lambda source: False

    def _find_specific_defect(self, plugin: object, title: str) -> str | None:
        if not hasattr(plugin, "embed_images") and not hasattr(plugin, "embed_texts"):
            return f"the backbone {title} lacks embed_images or embed_texts; see help(benchkit.Backbone)"
        return None


@dataclass(frozen=True)
class ReaderInfo(PluginInfo):
    inputs: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, object] = field(default_factory=dict)
    extractor: str = ""
    requires: Sequence[str] = ()
    modules: Sequence[str] = ()
    read_labelled: Callable[..., Any] | None = None
    class_names: Callable[..., Any] | None = None


@dataclass(frozen=True)
class ScenarioInfo(PluginInfo):
    kind = "scenario"
    protocol = "Scenario"
    required = ("trials", "shots", "metrics")

    shots: Sequence[Shots] = ()
    other_shots: Sequence[Shots] = ()
    metrics: Sequence[str] = ()
    like: Sequence[str] = ()
    rows_needed: Callable[[tuple[Shots, ...]], int] = lambda shots: 500
    describe: Callable[[], str] = str
    describe_data: Callable[[Data, Split], Sequence[str]] = lambda data, split: ()
    rehearse: Callable[[Data], Scenario] | None = None
    final_trial: Callable[[Data, Pool, Split], Trial] | None = None


@dataclass(frozen=True)
class MetricInfo(PluginInfo):
    kind = "metric"
    protocol = "Metric"
    required = ("score",)

    scenarios: Sequence[str] = (ANYWHERE,)
    higher_is_better: bool = True
    percent: bool = False
    needs_scores: bool = False
    needs_confidence: bool = False
    needs_unknown: bool = False
    role: str = ""


@dataclass(frozen=True)
class ExperimentInfo(PluginInfo):
    kind = "experiment"


@dataclass(frozen=True)
class ModelInfo(PluginInfo):
    """The members of the model that a method's `fit` returned."""

    predict: Callable[..., Any] | None = None
    decision_function: Callable[..., Any] | None = None
    predict_proba: Callable[..., Any] | None = None
    classes_: Any = None
    chosen_: Mapping[str, Any] = field(default_factory=dict)
    grids_: Mapping[str, Sequence[Any]] = field(default_factory=dict)
