"""From what the user typed to a plan that is known to be sound, before anything is fitted."""
