"""Moved to `verdict`."""

from benchkit.reports.verdict import explain_too_few

__all__ = ["explain_too_few"]
