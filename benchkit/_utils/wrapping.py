"""The base of the built-in methods that wrap an estimator, which they import only on first use."""

import functools
import inspect
from types import ModuleType
from typing import Any, ClassVar


class Wrapper:
    """Base of the methods. A method is a dataclass, whose fields are parameters of its estimator."""

    name: ClassVar[str]
    package: ClassVar[ModuleType]  # which exports its estimator, under the method's class name

    def _make(self, name: str = "", /, **more: object) -> Any:
        """Make its estimator, or another by name, with those of its fields and of `more` that this takes."""
        method: type = type(self)
        estimator, taken = _find_estimator(self.package, method, name)
        return estimator(**{key: value for key, value in (vars(self) | more).items() if key in taken})


@functools.cache  # every episode makes an estimator
def _find_estimator(package: ModuleType, method: type, name: str) -> tuple[type, set[str]]:
    """Return the estimator of this name, else of the method's or its bases', and its parameters."""
    name = name or next(base.__name__ for base in method.__mro__ if base.__name__ in package.__all__)
    estimator = getattr(package, name)
    return estimator, set(inspect.signature(estimator).parameters)


def list_methods(module: ModuleType) -> list[type]:
    """List the methods that a module defines, in its order. They are its classes that have a `name`."""
    classes = (value for value in vars(module).values() if isinstance(value, type))
    return [cls for cls in classes if cls.__module__ == module.__name__ and hasattr(cls, "name")]
