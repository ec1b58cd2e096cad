import pytest


@pytest.fixture(autouse=True, scope="session")
def own_settings():
    """No test may reach the store or the server of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("BENCHKIT_HOME", "MLFLOW_TRACKING_URI"):
            patch.delenv(name, raising=False)
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("COLUMNS", "80")
        yield
