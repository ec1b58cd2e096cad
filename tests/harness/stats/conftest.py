import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchkit.results.question import pose_question
from benchkit.stats.analysis import analyse


@pytest.fixture(scope="session")
def simulating():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("simulating.py"))))


@pytest.fixture
def analyse_rows(simulating):
    def call(rows, higher=True):
        run = simulating.make_run(rows, higher)
        return analyse(run, pose_question(run))

    return call
