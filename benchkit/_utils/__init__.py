"""Helpers that know nothing of comparisons. The built-in plugin packages share them."""
