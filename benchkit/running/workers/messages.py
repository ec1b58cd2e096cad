"""Moved to `worker`."""

from benchkit.running.workers.worker import Batch, Fit

__all__ = ["Batch", "Fit"]
