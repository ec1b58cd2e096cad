"""The commands `list`, `check` and `new-plugin`."""

import contextlib
import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from benchkit._utils.notices import escape_controls, join_words, results_only, wrap_text
from benchkit.cli import flags
from benchkit.protocols import BadInput
from benchkit.registry.info import ANYWHERE, CLASSES
from benchkit.registry.specs import format_value

if TYPE_CHECKING:
    from benchkit.registry.discovery import Plugin, Registry

_KINDS = ("methods", "datasets", "backbones", "metrics", "scenarios")
_SHOWN = {
    "parameters": "parameters",
    "space": "--tune tries",
    "scenarios": "scenarios",
    "like": "like",
    "default_for": "default for",
    "aliases": "also called",
}


def _describe(plugin: "Plugin") -> str:
    """Return a plugin's paragraph in the listing."""
    from benchkit.registry.parameters import REQUIRED, get_parameters

    cls = plugin.value
    about = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
    lines = [] if about.startswith(f"{cls.__name__}(") else [about]  # a dataclass's stand-in docstring
    parameters = [
        name if parameter.default is REQUIRED else f"{name}={format_value(parameter.default)}"
        for name, parameter in get_parameters(cls).items()
    ]
    members = vars(plugin.info) | {"parameters": parameters, "space": _list_space(plugin)}
    for member, title in _SHOWN.items():
        if values := [value for value in members.get(member, ()) if value != ANYWHERE]:
            lines.append(f"{title}: {', '.join(values)}")
    return "\n".join(
        [
            escape_controls(f"  {plugin.name}  ({plugin.package})"),
            *(wrap_text(line, " " * 6) for line in lines if line),
        ]
    )


def _list_space(plugin: "Plugin") -> list[str]:
    space: Any = vars(plugin.info).get("space")
    with contextlib.suppress(Exception):  # a property needs an instance, which may need parameters
        space = plugin.value().space if isinstance(space, property) else space
        return [f"{key}={format_value(list(values))}" for key, values in space.items()]
    return []


def _tabulate_families(methods: list["Plugin"]) -> str:
    """Return the names of the methods, with a row for each family."""
    families: dict[str, list[str]] = {}
    for plugin in methods:
        families.setdefault(escape_controls(str(plugin.info.family or plugin.package)), []).append(
            plugin.name
        )
    indent = " " * (max(map(len, families)) + 4)
    rows = (
        f"  {family}".ljust(len(indent)) + wrap_text(", ".join(names), indent).lstrip()
        for family, names in families.items()
    )
    return "\n".join(["Methods by family", *rows])


def _select(registry: "Registry", scenario: str | None) -> dict[str, list["Plugin"]]:
    """Return the plugins of each kind, or only a scenario's. Data sets do not declare their scenarios."""
    if not scenario:
        return {kind: getattr(registry, kind).entries() for kind in _KINDS}
    from benchkit.planning.design import resolve_scenario
    from benchkit.registry.discovery import runs_in
    from benchkit.testing.checks import gives_plain_classes

    spec = resolve_scenario(scenario, registry)
    compatible = list(spec.names)
    if gives_plain_classes(spec.build({})):
        compatible.append(CLASSES)
    return {
        "methods": registry.list_methods(compatible),
        "metrics": [
            metric
            for metric in registry.metrics.entries()
            if runs_in(registry.resolve_scenarios(metric.info.scenarios, metric.built_in), compatible)
        ],
        "scenarios": [plugin for plugin in registry.scenarios.entries() if plugin.name == compatible[0]],
    }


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
        from benchkit.registry.discovery import PluginFile, Registry

        registry = Registry(PluginFile.read(path) for path in plugin or ())
        listed = _select(registry, scenario)
        if kind is not None:
            listed = {kind: listed.get(kind, getattr(registry, kind).entries())}
        sections = [
            "\n".join([f"{getattr(registry, kind).info.kind.capitalize()}s", *map(_describe, plugins)])
            for kind, plugins in listed.items()
        ]
        if listed.get("methods") and not scenario:
            sections.insert(0, _tabulate_families(listed["methods"]))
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
    """Try a method's behaviour, and say how to fix what fails."""
    with results_only() as output:
        from benchkit.testing.checks import run_checks

        failed = 0
        for title, findings in run_checks(name, plugin or ()):
            for number, finding in enumerate(findings):
                if number == 0:
                    print(escape_controls(title), file=output)
                print(f"  {'FAIL' if finding.error else 'ok  '}  {finding.check}", file=output, flush=True)
                if finding.error:
                    failed += 1
                    print(wrap_text(finding.error, " " * 8), file=output)
        print(f"Failed checks: {failed}." if failed else "All checks passed.", file=output)
    raise typer.Exit(1 if failed else 0)


def new_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The method's name, such as my-method.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The package's folder. Default: NAME.")
    ] = None,
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="Start from this scenario's template.")
    ] = None,
) -> None:
    """Write an installable package with a working method, a test and a README."""
    import shlex

    from benchkit.testing.scaffold import write_package

    folder = out or Path(name)
    command = write_package(name, folder, scenario)
    path = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    print(f"Wrote {folder}. Next:\n  pip install -e {path}\n  benchkit check {name}\n  {command}")
