"""MLflow's failures, turned into messages that hold no credentials."""

import shlex
from collections.abc import Callable
from typing import Any, TypeVar

from benchkit._utils.notices import describe_error, redact, strip_credentials
from benchkit.protocols import BadInput

# MLflow reports a broken unique constraint as a bad request.
_CONFLICTS = ("BAD_REQUEST", "RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST")
_ATTEMPTS = 4
_DRIVERS = {
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
}  # by module
T = TypeVar("T")


class TrackingError(Exception):
    """MLflow failed."""


class RefusalError(TrackingError, BadInput):
    """MLflow failed, and trying again would not help. The message says how to fix it."""


def retry_on_conflict(write: Callable[..., T], *arguments: Any) -> T:
    """Call an idempotent write, and call it again if another machine wrote the same row first.

    MLflow looks for a row and then inserts it, with no lock between the two.
    """
    from mlflow.exceptions import MlflowException

    for _ in range(_ATTEMPTS - 1):
        try:
            return write(*arguments)
        except MlflowException as error:
            if error.error_code not in _CONFLICTS:
                raise
    return write(*arguments)


def is_unavailable(error: BaseException) -> bool:
    """Tell whether a further request would only wait for the same failure."""
    signs = ("Max retries exceeded", "Connection", "timed out", "timeout exception")
    return isinstance(error, Exception) and (
        is_rate_limit(error) or any(sign in str(error) for sign in signs)
    )


def is_forbidden(error: Exception) -> bool:
    """Tell whether the server denied this user permission."""
    return _get_status(error) == 403


def is_rate_limit(error: Exception) -> bool:
    """Tell whether the server asked for fewer requests."""
    return _get_status(error) == 429 or "too many 429" in str(error)


def _get_status(error: Exception) -> int | None:
    from mlflow.exceptions import MlflowException

    if isinstance(error, MlflowException):
        return int(error.get_http_status_code())
    return getattr(getattr(error, "response", None), "status_code", None)  # artifacts fail in requests


def explain(error: Exception, uri: str) -> TrackingError:
    """Return the error to raise in place of MLflow's, which may quote the URI with its password."""
    text, where = " ".join(redact(describe_error(error), uri).split()), f"MLflow at {strip_credentials(uri)}"
    if isinstance(error, ModuleNotFoundError) and error.name:
        package = _DRIVERS.get(error.name, error.name)
        other = " If you have psycopg2, write postgresql+psycopg2://." if error.name == "psycopg" else ""
        return RefusalError(f"{where} needs a driver. Run `pip install {shlex.quote(package)}`.{other}")
    if _get_status(error) == 401:
        return RefusalError(
            f"{where} needs a login, and got none or a wrong one. "
            "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if is_forbidden(error):
        return RefusalError(
            f"{where} denies this user permission. Ask the experiment's owner for it, "
            "or name an experiment of your own with --experiment."
        )
    if is_rate_limit(error):
        return RefusalError(
            f"{where} keeps saying that it gets too many requests. "
            "Wait, or raise MLFLOW_HTTP_REQUEST_MAX_RETRIES."
        )
    if "readonly database" in text or isinstance(error, PermissionError):
        return RefusalError(
            f"{where} cannot be written. Make {getattr(error, 'filename', None) or 'the file'} "
            "and its folder writable, or name another --tracking-uri."
        )
    if "Connection refused" in text or "NameResolutionError" in text:
        return TrackingError(f"{where} cannot be reached.")
    if "timed out" in text or "timeout exception" in text:
        return TrackingError(f"{where} does not answer.")
    if "not a database" in text or "malformed" in text:
        return TrackingError(
            f"{where} is damaged, or is no database. If it was benchkit's store, move the file aside, "
            "and `benchkit report DIR --track` logs each comparison again."
        )
    return TrackingError(f"{where} failed ({text[:400]}).")
