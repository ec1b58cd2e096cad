"""Moved to `dependencies`."""

from benchkit.running.dependencies import NUMERIC, locate

__all__ = ["NUMERIC", "locate"]
