"""From an import path to what it names."""

import ast
import importlib
import inspect
from typing import Any

from benchkit._utils.notices import describe_error, suggest_name
from benchkit.fitting.classifiers.parts import Estimator
from benchkit.protocols import BadInput

_EXTRAS = ("skada",)  # libraries that an extra of the same name installs


def import_maker(path: str, kind: str = "method") -> Any:
    """Import a class, or a function that may return an estimator."""
    module_name, _, name = path.rpartition(".")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
            raise BadInput(
                f"{path} needs {error.name}. In benchkit's folder, run: pip install '.[{error.name}]'"
            ) from error
        hint = "; load a plugin file with --plugin" if kind == "method" else ""
        raise BadInput(
            f"'{path}' is not a known {kind}, and {module_name} cannot be imported "
            f"({describe_error(error)}). Check the spelling or install the package{hint}."
        ) from error
    maker = getattr(module, name, None)
    if not (isinstance(maker, type) or inspect.isfunction(maker)):
        others = [other for other in dir(module) if other != name]
        raise BadInput(f"{module_name} has no class called {name}.{suggest_name(name, others)}")
    return maker


def clone_seeded(estimator: Estimator, seed: int | None) -> Estimator:
    """Return a clone with this seed for every `random_state` that is not set."""
    from sklearn.base import clone

    model = clone(estimator)
    unseeded = [
        key for key, value in model.get_params().items() if key.endswith("random_state") and value is None
    ]
    model.set_params(**dict.fromkeys(unseeded, seed))
    return model


def build_classifier(classifier: str | Estimator, seed: int | None = None) -> Estimator:
    """Make a fresh classifier, for a method that takes one as a parameter.

    Parameters
    ----------
    classifier : str or classifier
        An import path with any plain values, as in ``"sklearn.svm.SVC(C=10, kernel=linear)"``, or a
        scikit-learn classifier, which is cloned.
    seed : int, optional
        For each `random_state` that is not set.

    Returns
    -------
    classifier

    Raises
    ------
    BadInput
        If it cannot be found or made, or is no classifier.
    """
    from sklearn.base import is_classifier

    maker, values = _read_call(classifier) if isinstance(classifier, str) else (lambda: classifier, {})
    try:
        made = maker(**values)
        if not (hasattr(made, "__sklearn_tags__") and is_classifier(made)):
            raise ValueError("it is not a classifier. Choose one, such as sklearn.svm.SVC.")
        model = clone_seeded(made, seed)
        if hasattr(model, "_parameter_constraints"):
            model._validate_params()
    except Exception as error:
        raise BadInput(f"{classifier}: {error}") from error
    return model


def _read_call(text: str) -> tuple[Any, dict[str, Any]]:
    """Read an import path and the plain values in its brackets, without running anything in them."""
    path, bracket, rest = text.partition("(")
    try:
        call = ast.parse(f"f({rest}" if bracket else "f()", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)) or call.args:
            raise ValueError(text)
        values = {str(keyword.arg): _read_value(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError) as error:
        raise BadInput(
            f"Cannot read '{text}'. Give plain values by name, as in sklearn.svm.SVC(C=10,kernel=linear)."
        ) from error
    return import_maker(path.strip(), "classifier"), values


def _read_value(node: ast.expr) -> object:
    if isinstance(node, ast.Name):  # as in square brackets, a word needs no quotes
        return {"none": None, "true": True, "false": False}.get(node.id.lower(), node.id)
    return ast.literal_eval(node)
