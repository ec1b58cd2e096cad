"""Ordinary tables: categories, names and gaps, in a comparison and in a saved model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import benchkit
from benchkit_datasets import File

ROWS = np.arange(120)


@pytest.fixture
def guests():
    random = np.random.default_rng(0)
    returned = random.integers(0, 2, 120)
    return pd.DataFrame(
        {
            "member": np.where(random.random(120) < 0.15 + 0.7 * returned, "yes", "no"),
            "bill": np.where(ROWS % 9 == 4, np.nan, random.normal(500 + 60 * returned, 50).round(2)),
            "door": np.where(ROWS % 11 == 5, None, random.choice(["N", "E", "S"], 120)),
            "paid": random.random(120) < 0.5,
            "label": returned,
        }
    )


def encode(table):
    doors = [table.door == door for door in "ENS"]
    return np.c_[table.member == "no", table.member == "yes", table.bill, *doors, table.paid].astype(float)


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "jsonl", "xlsx", "arff"])
def test_categories_are_one_hot_and_gaps_stay_for_the_trials(form, guests, tmp_path, load):
    path = tmp_path / f"guests.{form}"
    kinds = ["{no,yes}", "numeric", "{N E S}", "{False,True}", "{0,1}"]
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in zip(guests, kinds, strict=True))
    guests.to_csv(path.with_suffix(".csv"), index=False, na_rep="NA")
    {
        "parquet": lambda: guests.to_parquet(path),
        "jsonl": lambda: guests.to_json(path, orient="records", lines=True),
        "xlsx": lambda: guests.to_excel(path, index=False),
        "arff": lambda: path.write_text(
            f"{header}@data\n" + guests.to_csv(index=False, header=False, na_rep="?")
        ),
    }.get(form, list)()
    data = load(guests if form == "frame" else path)
    np.testing.assert_array_equal(data.X, encode(guests))
    assert data.feature_names == ["member=no", "member=yes", "bill", "door=E", "door=N", "door=S", "paid"]
    assert data.missing == "impute" and not data.warnings


@pytest.mark.parametrize(
    ("values", "features"),
    [
        (np.array(["0", "1", "2", "3+"])[ROWS % 7 % 4], 4),
        (np.array(["none", "some", "full"])[ROWS % 3], 3),
        (np.array(["yes", "No", "Yes.", "no", " YES"])[ROWS % 5], 2),
        (np.array(["AA", "Aa", "aa"])[ROWS % 3], 3),
        (pd.Categorical(ROWS % 3 * 10), 3),
        ([f"Q-{n % 40}" if n % 4 == 1 else str(n % 7) for n in ROWS], 17),
        ([f"Doe, Mr. J{n}" for n in ROWS], 0),
        ([f"PC {n}" if n % 4 == 1 else str(3000 + n * 37 % 100) for n in ROWS], 0),
        (pd.date_range("2020-01-01", periods=120).astype(str), 0),
        (np.full(120, np.nan), 0),
    ],
)
def test_what_is_a_category_and_what_is_left_out(values, features, guests, load):
    data = load(guests.assign(extra=values))
    assert data.X.shape[1] == 7 + features and any("'extra'" in note for note in data.notes)


@pytest.mark.parametrize(
    "values",
    [
        np.where(ROWS == 7, "tall", ROWS % 3),
        np.where(ROWS % 5 < 3, "below", ROWS * 37 % 100 / 8),
        [f"${n * 37 % 100}.50" for n in ROWS],
        [f"{n * 37 % 20} kg" for n in ROWS],
    ],
)
def test_words_among_numbers_are_neither_categories_nor_gaps(values, guests, refusal):
    assert "ignore=[extra]" in refusal(guests.assign(extra=values).to_csv(index=False))


def test_prose_and_very_many_categories_are_asked_about(guests, load, refusal):
    prose = guests[["bill", "label"]].assign(review=[f"we came back on day {n} again" for n in ROWS])
    assert "text=review" in refusal(prose) and load(prose, ignore="review").X.shape == (120, 1)
    many = pd.concat([guests] * 2).assign(town=[f"t{n % 101}" for n in range(240)])
    assert "subject=town" in refusal(many) and load(many, keep="town").X.shape == (240, 108)


def test_the_test_set_shares_the_categories(guests, load):
    test = guests[100:].assign(door="W")[guests.columns[::-1]]
    data = load(guests[:100], test=test)
    assert data.X[:, data.feature_names.index("door=W")].tolist() == [0] * 100 + [1] * 20


@pytest.mark.parametrize("first", ["low,5more,more,acc", "low,2,more,acc", "high,2,2,acc"])
def test_categories_in_the_first_row_are_no_header(first, load):
    random = np.random.default_rng(0)
    columns = [["low", "high"], ["2", "3", "4", "5more"], ["2", "4", "more"], ["acc", "unacc"]]
    lines = [",".join(random.choice(values) for values in columns) for _ in ROWS]
    assert load("\n".join([first, *lines]), label=4).X.shape == (121, 9)


@pytest.mark.parametrize("other", ["door", "bill"])
def test_a_header_may_have_a_name_that_is_a_category_too(other, guests, load):
    table = guests.replace({"member": {"yes": "member"}, "label": {0: "left", 1: "back"}})
    assert len(load(table[["member", other, "label"]].to_csv(index=False)).y) == 120


def test_a_column_of_parts_is_no_category(guests, load):
    data = load(guests.assign(usage=np.where(ROWS < 90, "Train", "Test")))
    assert data.X.shape[1] == 7 and (data.columns["part"] == "test").sum() == 30


def test_a_first_column_is_offered_as_the_label(guests, refusal):
    table = guests.rename(columns={"label": "returned"})[["returned", "member", "bill", "door"]]
    assert "label=returned" in refusal(table)


def test_a_saved_model_takes_one_row_a_gap_and_a_new_category(guests, tmp_path):
    benchkit.fit(LogisticRegression(), guests, out=tmp_path / "model")
    model = benchkit.load_model(tmp_path / "model")
    new = pd.concat([guests[:20], guests[:20].assign(door="W", bill=np.nan, member=None)], ignore_index=True)
    X, median = encode(guests), guests.bill.median()
    reference = make_pipeline(StandardScaler(), LogisticRegression()).fit(
        np.nan_to_num(X, nan=median), guests.label
    )
    expected = reference.predict(np.nan_to_num(encode(new), nan=median)).tolist()
    assert model.predict(new).tolist() == expected
    for row, header in ((4, True), (25, True), (3, False)):
        new[row : row + 1].drop(columns="label").to_csv(tmp_path / "row.csv", index=False, header=header)
        assert model.predict(tmp_path / "row.csv").tolist() == [expected[row]]
    with pytest.raises(benchkit.BadInput, match="holds the text 'dear'"):
        model.predict(new.assign(bill="dear"))


def test_a_model_fills_gaps_that_its_own_rows_lacked(guests):
    whole = guests.dropna()
    model = benchkit.fit(LogisticRegression(), whole)
    filled = model.predict(whole.assign(bill=whole.bill.median()))
    assert model.predict(whole.assign(bill=np.nan)).equals(filled)


def test_kept_gaps_reach_the_classifier(guests):
    table = guests.assign(bill=guests.bill.fillna(1).mask(guests.label == 1))
    model = benchkit.fit(HistGradientBoostingClassifier(max_iter=20), File(table, missing="keep"))
    assert model.predict(table).tolist() == table.label.tolist()


def test_kept_gaps_are_refused_for_a_method_that_cannot_take_them(guests, compare):
    dataset = File(guests, missing="keep")
    for method in ("ncm", LogisticRegression(), make_pipeline(StandardScaler(), LogisticRegression())):
        with pytest.raises(benchkit.BadInput, match="missing=impute"):
            compare([method], dataset=dataset, scenario="holdout")
    benchkit.fit(make_pipeline(SimpleImputer(), LogisticRegression()), dataset)
    benchkit.fit("ncm", File(guests.dropna(), missing="keep"))


class Recorder:
    name, scenarios, seen = "recorder", ("episodes",), []

    def fit(self, train, memory, seed):
        self.train = train
        return self

    def predict(self, X):
        self.seen.append((self.train.X, X))
        return np.full(len(X), self.train.y[0])


def test_episodes_without_base_classes_fill_gaps_from_their_own_support(compare):
    bill = np.where(ROWS % 5 == 1, np.nan, np.sin(ROWS))
    table = pd.DataFrame({"row": ROWS * 7 % 120, "bill": bill, "label": ROWS % 4})
    table["part"] = np.where(ROWS % 2, "test", "val")
    dataset = File(table, keep="row", scaling="none")
    compare([Recorder()], dataset=dataset, scenario="episodes[ways=2,queries=3]", shots=[3], splits=1)
    written = table.set_index("row").bill
    assert len(Recorder.seen) > 5
    for support, queries in Recorder.seen:
        median = np.nan_to_num(written[support[:, 0]].median())
        for rows in (support, queries):
            np.testing.assert_allclose(rows[:, 1], written[rows[:, 0]].fillna(median))


def test_a_source_may_have_other_categories(guests):
    source = guests.assign(door=guests.door.replace("E", "W"), label=guests.label + 2)
    assert benchkit.fit("lda", guests, source=source).summary["features"] == 7


def test_a_pipeline_is_told_that_its_column_is_encoded(guests):
    encoder = make_column_transformer((OneHotEncoder(), ["door"]), remainder="passthrough")
    with pytest.raises(benchkit.BadInput, match="Take its encoder out"):
        benchkit.fit(make_pipeline(encoder, LogisticRegression()), guests)
