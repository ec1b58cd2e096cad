import re

import pytest


@pytest.fixture
def get_run_id():
    """Return a function that reads the summary run's id from a result's links."""
    return lambda results: re.search(r"/runs/(\w+)/", results.links["report"]).group(1)
