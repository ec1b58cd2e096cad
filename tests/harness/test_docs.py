"""The manual's examples run, and its links and options exist."""

import os
import re
import runpy
import sys
from pathlib import Path

import pytest
import typer.main

import benchkit
from benchkit.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The other pages show fragments, or have their own test of what they print.
EXAMPLES = [page for page in PAGES if "```sh\n" in page.read_text() and page.name != "your-data.md"]
SMALL = {"splits": 1, "targets": 1, "jobs": 0, "cache": False}
SMALL_FLAGS = {"compare": "--splits 1 --targets 1 --jobs 0 --no-cache", "splits": "--splits 1 --targets 1"}


def list_steps(page):
    """Yield the language and code of each block to run, and write the files that the page shows.

    A block whose first line is a comment with a file's name is that file. A console block is not run, since
    it needs a download or minutes.
    """
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if name := re.match(r"# (\w+\.(py|toml))\n", code):
            Path(name.group(1)).write_text(code)
        elif language != "console":
            yield language, code


@pytest.mark.full
@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_examples_run_as_printed(page, shell):
    for language, code in list_steps(page):
        shell.run(["-c", code], program={"sh": ["sh", "-e"], "python": [sys.executable]}[language])


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_examples_run_on_one_split(page, cli, shell, empty_store, monkeypatch):
    track = "--comparison" in page.read_text()  # `fit` then needs the comparison's run

    def compare_small(*arguments, compare=benchkit.compare, **options):
        results = compare(*arguments, **options | SMALL | {"track": track})
        assert results.ok
        return results

    def run_small(line):
        line, _, output = line.partition(" > ")
        command = line.split()[0]
        untracked = "--no-track" if command == "compare" and not track else ""
        printed = cli.run(f"{line} {SMALL_FLAGS.get(command, '')} {untracked}").stdout
        if output:
            Path(output).write_text(printed)

    monkeypatch.setattr(benchkit, "compare", compare_small)
    for language, code in list_steps(page):
        if language == "python":
            Path("example.py").write_text(code)
            runpy.run_path("example.py", run_name="__main__")
            continue
        assert language == "sh"
        for part in re.split(r"^(benchkit .*)$", code.replace("\\\n", ""), flags=re.MULTILINE):
            if part.startswith("benchkit "):
                run_small(part.removeprefix("benchkit "))
            elif part.strip():
                shell.run(["-c", part], program=["sh", "-e"])


def list_loose_commands():
    """List those outside the blocks above, unless they need the reader's files, a cluster or a backbone."""
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", "")
    lines = re.findall(r"^(?:    |\$ )benchkit compare (.*)|\? \| `(--scenario .*)` \|$", text, re.MULTILINE)
    commands = dict.fromkeys("".join(line) for line in lines)
    return [
        line
        for line in commands
        if not re.search(
            r"photos/|\.csv|\.npz|folder=|--scheduler|clinc150|banking77|--plugin|--config", line
        )
    ]


@pytest.mark.slow
@pytest.mark.parametrize("command", list_loose_commands())
def test_other_commands_run_on_one_split(command, cli):
    if re.search("--dataset|domains", command) and "BENCHKIT_DATA" not in os.environ:
        pytest.skip("needs downloaded data")
    if "skada." in command:
        pytest.importorskip("skada")
    cli.run(f"compare {command} {SMALL_FLAGS['compare']} --no-track")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_api_reference_has_not_drifted():
    made = runpy.run_path(str(ROOT / "docs/make_api.py"))["render_all"]()
    kept = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "docs/api").iterdir()}
    assert made == kept, "Run python docs/make_api.py"


def test_the_reference_has_every_command_and_option():
    page, commands = (ROOT / "docs/reference.md").read_text(), typer.main.get_command(app).commands
    assert all(f"`benchkit {name}" in page for name in commands)
    assert not [
        option
        for parameter in commands["compare"].params
        for option in parameter.opts
        if f"`{option}" not in page
    ]


@pytest.mark.slow
def test_the_readme_shows_real_output(cli):
    def read(pattern, text):
        return [float(number) for number in re.findall(pattern, text)]

    def get_verdict(text):
        return " ".join(text.partition("\nVerdict\n")[2].partition("\n\n")[0].split())

    command, shown = re.search(
        r"```console\n\$ benchkit (.*?)\n(.*?)```", PAGES[0].read_text(), re.DOTALL
    ).groups()
    printed, mean, p = (
        cli.run(f"{command} --no-track --no-cache --jobs 0 --out out").stdout,
        r"([\d.]+) ±",
        r"\d+/\d+/\d+ +([\d.e-]+)",
    )
    # Another machine's rounding may turn a prediction or two, and with it a rank.
    assert read(mean, printed)[:8] == pytest.approx(read(mean, shown), abs=0.11)
    assert read(p, shown) and read(p, printed) == pytest.approx(read(p, shown), rel=0.1)
    assert get_verdict(printed) == get_verdict(shown) != ""
    last = benchkit.load("out").tests.query("metric == 'accuracy'").iloc[-1]
    assert [last["p"], last["p_adjusted"]] == pytest.approx(
        read(r"p = ([\d.]+)", PAGES[0].read_text()), rel=0.35
    )
