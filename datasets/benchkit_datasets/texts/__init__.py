"""Texts as the items of a backbone, whichever file they come from."""
