# TRANSITION
from benchkit.planning.design import DatasetPlan, Fixed, Measure, SplitPlan  # noqa: F401
from benchkit.planning.design import resolve_scenario as resolve_setting  # noqa: F401
