"""MLflow: the store, the runs and the UI. MLflow itself is imported only when it is used."""
