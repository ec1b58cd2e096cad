from benchkit._utils.files import Json, to_jsonable  # noqa: F401
