"""The Python entry points: `compare`, `load`, `report` and `splits`."""
