from benchkit.protocols import Outcome


class FitSeconds:
    """Seconds in pretrain and fit, shared work included."""

    name = "fit_seconds"
    higher_is_better = False

    def score(self, outcome: Outcome) -> float:
        return outcome.fit_seconds


class MemoryBytes:
    """Serialised size of what the method kept of the source."""

    name = "memory_bytes"
    higher_is_better = False

    def score(self, outcome: Outcome) -> float:
        return outcome.memory_bytes
