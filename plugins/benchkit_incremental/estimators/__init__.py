"""The scikit-learn estimators: MULTIpLE, the rivals in its paper, and later baselines."""
