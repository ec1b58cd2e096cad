from benchkit._utils.notices import results_only  # noqa: F401
