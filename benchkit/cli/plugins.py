"""`list`, `check` and `new-plugin`."""

import contextlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from benchkit._utils.notices import escape_controls, join_words, wrap_text
from benchkit.cli import flags
from benchkit.cli.output import results_only
from benchkit.protocols import BadInput
from benchkit.registry.info import ANYWHERE, CLASSES, MethodInfo, MetricInfo, ScenarioInfo

if TYPE_CHECKING:
    from benchkit.registry.registry import Plugin, Registry

_KINDS = ("methods", "datasets", "metrics", "scenarios")
_SHOWN = {
    "parameters": "parameters",
    "space": "--tune tries",
    "scenarios": "scenarios",
    "like": "like",
    "default_for": "default for",
    "aliases": "also called",
}


def _describe(entry: "Plugin") -> str:
    from benchkit.registry.parameters import REQUIRED, get_parameters
    from benchkit.registry.specs import format_value

    cls = entry.value
    about = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
    lines = [] if about.startswith(f"{cls.__name__}(") else [about]  # a dataclass's stand-in docstring
    parameters = [
        name if parameter.default is REQUIRED else f"{name}={format_value(parameter.default)}"
        for name, parameter in get_parameters(cls).items()
    ]
    members = vars(entry.info) | {"parameters": parameters, "space": _list_space(entry)}
    for member, title in _SHOWN.items():
        if values := [value for value in members.get(member, ()) if value != ANYWHERE]:
            lines.append(f"{title}: {', '.join(values)}")
    return "\n".join(
        [
            escape_controls(f"  {entry.name}  ({entry.package})"),
            *(wrap_text(line, " " * 6) for line in lines if line),
        ]
    )


def _list_space(entry: "Plugin") -> list[str]:
    from benchkit.registry.specs import format_value

    space: Any = vars(entry.info).get("space")
    with contextlib.suppress(Exception):  # a property needs an instance, which may need parameters
        space = entry.value().space if isinstance(space, property) else space
        return [f"{key}={format_value(list(values))}" for key, values in space.items()]
    return []


def _narrow(registry: "Registry", scenario: str) -> Callable[["Plugin"], bool]:
    """Whether a method, a metric or a scenario belongs to this one. Data sets do not say."""
    from benchkit.planning.study import resolve_setting
    from benchkit.registry import scope
    from benchkit.testing.checks import gives_plain_classes

    setting = resolve_setting(scenario, registry)
    kin = [*setting.kin, *[CLASSES] * gives_plain_classes(setting.build({}))]

    def belongs(entry: "Plugin") -> bool:
        if isinstance(entry.info, MethodInfo):
            return scope.belongs(scope.list_homes(entry.info, entry.built_in, registry), kin)
        if isinstance(entry.info, MetricInfo):
            return scope.belongs(scope.resolve_names(entry.info.scenarios, entry.built_in, registry), kin)
        return not isinstance(entry.info, ScenarioInfo) or entry.name == setting.kin[0]

    return belongs


def list_plugins(
    kind: Annotated[str | None, typer.Argument(metavar=f"[{'|'.join(_KINDS)}]", show_default=False)] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only the methods and metrics of this scenario.")
    ] = None,
    plugin: flags.Plugin = None,
) -> None:
    """List the methods, data sets, metrics and scenarios."""
    if kind is not None and kind not in _KINDS:
        raise BadInput(f"`benchkit list` lists {join_words(_KINDS, 'or')}, not '{kind}'.")
    with results_only() as output:
        from benchkit.registry.files import PluginFile
        from benchkit.registry.registry import Registry

        registry = Registry(PluginFile.read(path) for path in plugin or ())
        belongs = _narrow(registry, scenario) if scenario else None
        sections = [
            "\n".join([f"{shelf.info.kind.capitalize()}s", *map(_describe, filter(belongs, shelf.entries()))])
            for plural, shelf in zip(_KINDS, registry.shelves, strict=False)
            if kind == plural or (kind is None and not (scenario and plural == "datasets"))
        ]
        if registry.problems:
            sections.append(
                "\n".join(["Problems", *(wrap_text(problem, "  ") for problem in registry.problems)])
            )
        print(*sections, sep="\n\n", file=output)


def check(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="A method, with parameters if need be; 'all' takes every one."),
    ],
    plugin: flags.Plugin = None,
) -> None:
    """Try a method's behaviour, and say how to mend what fails."""
    with results_only() as output:
        from benchkit.testing.checks import run_checks

        failed = 0
        for title, outcomes in run_checks(name, plugin or ()):
            print(escape_controls(title), file=output)
            for outcome in outcomes:
                print(f"  {'FAIL' if outcome.fault else 'ok  '}  {outcome.check}", file=output, flush=True)
                if outcome.fault:
                    failed += 1
                    print(wrap_text(outcome.fault, " " * 8), file=output)
        print(f"Failed checks: {failed}." if failed else "All checks passed.", file=output)
    raise typer.Exit(1 if failed else 0)


def new_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The method's name, such as my-method.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The package's folder. Default: NAME.")
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="The template: incremental, the default, or continual.")
    ] = None,
) -> None:
    """Write an installable package with a working method, a test and a README."""
    import shlex

    from benchkit.testing.scaffold import write_package

    folder = out or Path(name)
    command = write_package(name, folder, scenario)
    path = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    print(f"Wrote {folder}. Next:\n  pip install -e {path}\n  benchkit check {name}\n  {command}")
