"""The papers' full data sets, read from a folder that the user has."""
