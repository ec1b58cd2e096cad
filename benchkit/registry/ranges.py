from benchkit.registry.parameters import check_ranges  # noqa: F401
