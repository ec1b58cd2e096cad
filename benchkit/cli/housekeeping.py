"""The commands `ui` and `cache`."""

import sys
from contextlib import closing
from typing import Annotated, Any

import typer

from benchkit._utils import files
from benchkit._utils.notices import count_noun, format_bytes, results_only, say, warn
from benchkit.cli import flags
from benchkit.protocols import BadInput


def ui(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="Default: 5000, or the next free one.")
    ] = None,
    tracking_uri: flags.TrackingUri = None,
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: that of the latest comparison.")
    ] = None,
) -> None:
    """Start the MLflow UI on this machine, and print links to the runs."""
    with results_only("The UI has stopped.") as output:
        from benchkit.tracking.errors import TrackingError
        from benchkit.tracking.store import Store
        from benchkit.tracking.ui import serve

        store = Store.at(tracking_uri)

        def ready(links: dict[str, str]) -> None:
            print(*(f"{name}: {link}" for name, link in links.items()), sep="\n", file=output, flush=True)
            say("The server has its own UI." if store.is_server else "The UI is running. Ctrl-C stops it.")

        if store.database and store.database.exists():
            say("Starting the MLflow UI, which takes about ten seconds.")
        try:
            serve(store, experiment, port, ready)
        except TrackingError as error:
            say(f"Error: {error}")
            sys.exit(2 if isinstance(error, BadInput) else 1)


def cache(
    action: Annotated[str, typer.Argument(metavar="[show|clear]", show_default=False)] = "show",
    clear: Annotated[bool, typer.Option("--clear", help="The same as the action clear.")] = False,
    only: Annotated[str | None, typer.Option(metavar="trials|features", help="Default: both.")] = None,
) -> None:
    """Show or clear the cached trials and embeddings. Reports and MLflow runs stay."""
    from benchkit.registry.discovery import Registry
    from benchkit.reports.figure_cache import locate_cache
    from benchkit.running.cache import Cache

    if action not in ("show", "clear"):
        raise BadInput(f"`benchkit cache` can show or clear, not '{action}'.")
    if only not in (None, "trials", "features"):
        raise BadInput(f"--only takes trials or features, not '{only}'.")
    clear, held = clear or action == "clear", []
    if only != "features":
        with closing(Cache(files.home())) as trials:
            held.append(_show_or_clear(trials, ["data set", "method"], "trial", clear))
        if clear:
            locate_cache().unlink(missing_ok=True)
    if only != "trials":
        stores = [plugin.info.feature_cache for plugin in Registry().datasets.entries()]
        for store in {store.path: store for store in stores if store}.values():
            held.append(_show_or_clear(store, ["features of"], "feature vector", clear))
    if any(held) and not clear:
        print("`benchkit cache clear` empties it. To keep the rest, add --only trials or --only features.")


def _show_or_clear(store: Any, titles: list[str], noun: str, clear: bool) -> bool:
    """Print the contents of one cache, or clear it. Return whether it held anything."""
    from benchkit.reports.blocks import Table
    from benchkit.reports.terminal import render_table

    try:
        contents = store.contents()
    except BadInput as error:  # a damaged one can still be cleared
        contents = []
        if not clear:
            warn(str(error))
    count, size = (sum(row[place] for row in contents) for place in (-2, -1))
    total = f"{count_noun(count, noun)} ({format_bytes(size)})"
    if clear:
        store.clear()
        print(f"Cleared {total} from {store.path}")
        return bool(contents)
    if rows := [[*names, f"{count:,}", format_bytes(size)] for *names, count, size in contents]:
        print(render_table(Table("", [*titles, f"{noun}s", "size"], rows, labels=len(titles))), end="\n\n")
    print(f"{total} in {store.path}", end="\n\n" if rows else "\n")
    return bool(rows)
