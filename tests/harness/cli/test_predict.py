import pandas as pd
import pytest

import benchkit


@pytest.mark.slow
def test_predict_guards_every_label_that_a_spreadsheet_would_run(cli):
    labels = ["-2+3", "+A1", "@SUM", "=A1", "-1", "a-b"]
    rows = [(10 * place + row / 10, label) for row in range(3) for place, label in enumerate(labels)]
    pd.DataFrame(rows, columns=["x", "label"]).to_csv("rows.csv", index=False)
    benchkit.fit("sklearn.neighbors.NearestCentroid", "rows.csv", out="model")
    printed = cli.run("predict model rows.csv").stdout.split()
    assert printed[1:7] == ["'-2+3", "'+A1", "'@SUM", "'=A1", "-1", "a-b"]
