"""The types that every kind of plugin uses."""

from __future__ import annotations

from typing import Literal

Label = int | str
Shots = int | Literal["all"]
Copies = Literal["auto", "together", "independent"]
Scaling = Literal["none", "standard", "unit", "tfidf"]
# The choices of --pairs, --family, --test and --spread, which planning takes and results store.
Pairs = Literal["reference", "all"]
Family = Literal["overall", "shots"]
Test = Literal["crossed", "wilcoxon"]
Spread = Literal["interval", "sd"]


class BadInput(ValueError):
    """Invalid user input. The message names the cause and how to fix it; the command exits with 2."""
