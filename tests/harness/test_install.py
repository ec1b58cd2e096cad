"""From the wheel, in a new environment, outside the checkout."""

import json
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_and_a_scaffolded_plugin_in_a_new_environment(shell):
    python = [sys.executable]
    shell.run(["-m", "build", "--wheel", "--outdir", "dist", str(ROOT)], program=python)
    (wheel,) = shell.folder.glob("dist/*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    packages = {name.split("/")[0] for name in names if "dist-info" not in name}
    assert packages == {
        "benchkit",
        "benchkit_incremental",
        "benchkit_cascade",
        "benchkit_continual",
        "benchkit_episodes",
        "benchkit_domains",
        "benchkit_probes",
        "benchkit_datasets",
    }
    assert not [name for name in names if name.endswith(".mat")]

    shell.run("-m venv fresh", program=python)
    fresh = shell.folder / "fresh/bin"
    shell.run(["install", "--no-deps", str(wheel)], program=[fresh / "pip"])
    # The libraries are borrowed, not downloaded again. A path added so has its own .pth files ignored,
    # which leaves out the checkout.
    (site,) = shell.folder.glob("fresh/lib/python*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    where = shell.run(["-c", "import benchkit; print(benchkit.__file__)"], program=[fresh / "python"]).stdout
    assert where.startswith(str(site))

    benchkit = {"program": [fresh / "benchkit"]}
    shell.run("new-plugin my-method", **benchkit)
    shell.run("install ./my-method", program=[fresh / "pip"])
    shell.run("-m pytest -q my-method", program=[fresh / "python"])
    assert "my-method  (benchkit-my-method)" in shell.run("list methods", **benchkit).stdout

    (empty := shell.folder / "empty").mkdir()
    line = "compare --methods my-method,multiple --splits 2 --shots 5 --json"
    summary = json.loads(shell.run(line, cwd=empty, **benchkit).stdout)
    assert all(score["mean"] > 0.8 for score in summary["scores"] if score["metric"] == "accuracy")
    assert summary["versions"]["benchkit-my-method"] == "0.1.0"
    assert (empty / "benchkit-runs/mlflow.db").exists()
