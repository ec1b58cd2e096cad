"""How MLflow loads a model of benchkit's. Each model has a copy, so this uses only the public API."""

import atexit
import contextlib
import io
import shutil
import sys
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any

ARCHIVE = "benchkit.zip"


class Predictor:
    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> Any:
        from mlflow.exceptions import MlflowException

        import benchkit

        try:
            asked = {name: (params or {}).get(name, 0) for name in ("confidence", "top", "reject")}
            answer = self.model.predict(rows, **asked)
            return answer.to_numpy() if answer.ndim == 1 else answer
        except benchkit.BadInput as error:  # a server passes on the message of this kind alone
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(path: str) -> Predictor:
    try:
        metadata.distribution("benchkit-transfer")
    except metadata.PackageNotFoundError:
        # No package index has benchkit, so the model brings the copy that it was fitted with.
        if "benchkit" not in sys.modules:
            folder = tempfile.mkdtemp(prefix="benchkit-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            with zipfile.ZipFile(Path(path, ARCHIVE)) as archive:
                archive.extractall(folder)
            sys.path.insert(0, folder)
    import benchkit

    if not hasattr(benchkit, "load_model"):
        raise ImportError("The installed benchkit is older than this model. Upgrade it, or uninstall it.")
    _warm_up(benchkit.load_model(path))
    return Predictor(benchkit.load_model(path))  # afresh, since predicting may change a model


def _warm_up(model: Any) -> None:
    """Predict a made-up row, so that no request waits for imports, a backbone or compiling."""
    import numpy as np
    import pandas as pd

    inputs, row = model.summary["inputs"], {"text": "ready", "bytes": b""}
    with contextlib.suppress(Exception), contextlib.redirect_stderr(io.StringIO()):  # a request will tell
        if "bytes" in inputs.values():
            from PIL import Image

            Image.new("RGB", (32, 32)).save(stream := io.BytesIO(), "PNG")
            row["bytes"] = stream.getvalue()
        rows = pd.DataFrame([{name: row.get(kind, 0.5) for name, kind in inputs.items()}])
        rows = rows if inputs else np.ones((1, model.summary["features"]))
        model.predict(rows)
        model.predict(rows, reject=True)
