from pathlib import Path

import pytest

import benchkit


@pytest.mark.long
def test_an_export_that_the_user_has_added_a_column_to_is_not_overwritten(tmp_path):
    design = {"splits": 1, "shots": 1, "targets": 1, "out": tmp_path / "rows.csv"}
    benchkit.splits(**design).assign(predicted=3).to_csv(design["out"], index=False)
    with pytest.raises(benchkit.BadInput, match="would be overwritten"):
        benchkit.splits(**design)
    assert "predicted" in Path(design["out"]).read_text()
