"""The time and memory that a fit takes."""

from benchkit import Outcome


class FitSeconds:
    """Seconds in pretrain and fit, shared work included."""

    name = "fit_seconds"
    aliases = ("fit_time",)
    role = "time"
    higher_is_better = False

    def score(self, outcome: Outcome) -> float:
        return outcome.fit_seconds


class MemoryBytes:
    """Serialised size of what the method kept of the source, or after the last stage."""

    name = "memory_bytes"
    role = "memory"
    higher_is_better = False

    def score(self, outcome: Outcome) -> float:
        return outcome.memory_bytes
