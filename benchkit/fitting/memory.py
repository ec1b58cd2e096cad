from benchkit.fitting.lifecycle import UnpicklableError, keep_memory  # noqa: F401  TRANSITION
