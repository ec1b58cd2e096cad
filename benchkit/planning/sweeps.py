from benchkit.planning.methods import warn_of_unfair_tuning as warn_of_unfairness  # noqa: F401
