"""Data sets that have a name: bundled, downloaded, generated, or read from a published layout."""
