"""The entry point of the `benchkit` command and of `python -m benchkit`."""

import os
import sys

from benchkit._utils.machine import WORKER_SETTINGS


def main() -> None:
    """Run the command. A comparison first restarts Python with the settings that its forks will need."""
    # Not under a debugger or a profiler, which would lose its state, nor with options such as -E.
    may_fork = sys.platform == "linux" and sys.orig_argv[1:] == sys.argv
    may_fork &= sys.argv[1:2] in (["compare"], ["reproduce"])
    if may_fork and os.environ.get("PYTHONHASHSEED") != WORKER_SETTINGS["PYTHONHASHSEED"]:
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | WORKER_SETTINGS)
    try:
        from benchkit import cli

        cli.main(start="fork" if may_fork else "spawn" if os.name == "posix" else None)
    except KeyboardInterrupt:  # before a command has started
        sys.exit(130)


if __name__ == "__main__":
    main()
