"""From a trial's rows to a method's predictions. This runs in workers, so it imports little."""
