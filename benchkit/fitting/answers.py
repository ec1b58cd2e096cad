from benchkit.fitting.lifecycle import ProtocolError  # noqa: F401  TRANSITION
