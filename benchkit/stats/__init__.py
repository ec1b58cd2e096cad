"""Pure functions from the table of trials to intervals and tests."""
