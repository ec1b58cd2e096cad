"""Pure functions from a run's tables to confidence intervals, tests and breakdowns."""
