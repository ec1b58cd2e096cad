"""MLflow's failures, as sentences that hold no credentials."""

from collections.abc import Callable
from typing import Any, TypeVar

from benchkit._utils.notices import describe_error
from benchkit._utils.redaction import public, redacted
from benchkit.protocols import BadInput

_LOGIN = "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
# MLflow reports a broken unique constraint as a bad request.
_CONFLICTS = ("BAD_REQUEST", "RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST")
_ATTEMPTS = 4
T = TypeVar("T")


class TrackingError(Exception):
    """MLflow failed."""


class RefusalError(TrackingError, BadInput):
    """Trying again would not help. The message names the cure."""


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


def is_forbidden(error: Exception) -> bool:
    return _status(error) == 403


def is_rate_limit(error: Exception) -> bool:
    return _status(error) == 429 or "too many 429" in str(error)


def _status(error: Exception) -> int | None:
    from mlflow.exceptions import MlflowException

    if isinstance(error, MlflowException):
        return int(error.get_http_status_code())
    return getattr(getattr(error, "response", None), "status_code", None)  # artifacts fail in requests


def explain(error: Exception, uri: str) -> TrackingError:
    text = " ".join(redacted(describe_error(error), uri).split())
    kind: type[TrackingError] = RefusalError
    if _status(error) == 401:
        fault = f"needs a login, and got none or a wrong one. Set {_LOGIN}, or MLFLOW_TRACKING_TOKEN."
    elif is_forbidden(error):
        fault = (
            "denies this user permission. Ask the experiment's owner for it, "
            "or name an experiment of your own with --experiment."
        )
    elif is_rate_limit(error):
        fault = "keeps saying that it gets too many requests. Wait, or raise MLFLOW_HTTP_REQUEST_MAX_RETRIES."
    elif "readonly database" in text or isinstance(error, PermissionError):
        fault = "cannot be written. Make the file and its folder writable, or name another --tracking-uri."
    else:
        kind, fault = TrackingError, _fault(text)
    return kind(f"MLflow at {public(uri)} {fault}")


def _fault(text: str) -> str:
    if "Connection refused" in text or "NameResolutionError" in text:
        return "cannot be reached."
    if "timed out" in text or "timeout exception" in text:
        return "does not answer."
    if "not a database" in text or "malformed" in text:
        return (
            "is damaged, or is no database. If it was benchkit's store, move the file aside, "
            "and `benchkit report DIR --track` logs each comparison again."
        )
    return f"failed ({text[:400]})."
