from benchkit._utils.machine import Guarded  # noqa: F401
