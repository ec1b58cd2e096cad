from benchkit._utils.notices import redact as redacted  # noqa: F401
from benchkit._utils.notices import strip_credentials as public  # noqa: F401
