"""The `benchkit` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import gc
import os
import sys
from typing import Annotated, Literal

import typer

from benchkit._utils.notices import say
from benchkit.cli import comparing, housekeeping, models, plugins
from benchkit.cli.flags import GroupedCommand
from benchkit.protocols import BadInput

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command(cls=GroupedCommand)(comparing.compare)
app.command(cls=GroupedCommand)(comparing.report)
app.command()(comparing.errors)
app.command()(comparing.splits)
app.command(cls=GroupedCommand)(comparing.reproduce)
app.command()(models.fit)
app.command()(models.predict)
app.command()(models.update)
app.command()(models.evaluate)
app.command("list")(plugins.list_plugins)
app.command()(plugins.check)
app.command()(plugins.new_plugin)
app.command()(housekeeping.ui)
app.command()(housekeeping.cache)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        from benchkit.registry.discovery import DISTRIBUTION

        print(f"benchkit {metadata.version(DISTRIBUTION)}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Which transfer-learning method is better here, and is the difference real?"""


def main(start: Literal["fork", "spawn"] | None = None) -> None:
    """Run the command. Bad input exits with 2 and a system error with 1, neither with a traceback.

    `start` says how a comparison may start processes ahead of need, where this process is the command's own.
    """
    # Before NumPy loads: idle BLAS threads here would spin on the workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing MLflow, pandas and matplotlib makes many lasting objects. Left alone, the collector
    # spends seconds searching them for garbage: again and again while they load, and once more at the exit.
    gc.set_threshold(50_000)
    try:
        app(prog_name="benchkit", obj=start)
    except BadInput as error:
        say(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()
