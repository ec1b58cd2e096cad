from benchkit.running.scoring import list_outcomes as list_outcomes
