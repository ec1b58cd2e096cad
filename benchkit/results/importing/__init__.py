"""Scores that were computed elsewhere: from a file or a DataFrame to a `Run`."""
