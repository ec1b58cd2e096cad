import html
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare, sem, t
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import benchkit
from benchkit import BadInput, Data, Selection, Split, Trial
from benchkit.scenarios import Episodes

Y = np.repeat(np.arange(8), 12)
SMALL = {"ways": 3, "queries": 4, "episodes": 6}
SEEN = []


def make_data(y=Y, **columns):
    """The first feature is the row's number, in millionths."""
    random, codes = np.random.default_rng(0), np.unique(y, return_inverse=True)[1]
    X = np.abs(random.normal(size=(codes.max() + 1, 4))[codes] + 0.6 * random.normal(size=(len(y), 4)))
    return Data(np.column_stack([np.arange(len(y)) / 1e6, X]), y, columns=columns)


def draw(data, shots=2, number=0, **options):
    (trial,) = Episodes(**SMALL | options).trials(data, Split(0, number, (shots,)))
    return trial


def list_episodes(trial):
    """The rows of each support and its queries."""
    return [
        [part.rows[part.episode == number] for part in (trial.train, trial.test)]
        for number in np.unique(trial.train.episode)
    ]


@pytest.fixture
def run(compare):
    SEEN.clear()
    usual = {"dataset": make_data(), "scenario": Episodes(**SMALL), "shots": [2]}
    return lambda methods, **options: compare(methods, **usual | options)


class Spy:
    name, scenarios = "spy", ("episodes",)

    def pretrain(self, source, seed):
        SEEN.append(("pretrain", set(source.y)))
        return [source.y[0]]

    def fit(self, train, memory, seed):
        SEEN.append(("fit", set(train.y)))
        self.answer = self.choose(train, memory.pop())  # which fails unless each episode has its own copy
        return self

    def choose(self, train, base_label):
        return train.y[0]

    def predict(self, X):
        return np.full(len(X), self.answer)


@pytest.mark.long
def test_pretrain_runs_once_per_split_and_meets_no_novel_class(run):
    assert run([Spy], shots=[1, 2], splits=3).ok
    assert [step for step, _ in SEEN] == (["pretrain"] + ["fit"] * 12) * 3
    for start in (0, 13, 26):
        base, *episodes = (labels for _, labels in SEEN[start : start + 13])
        assert len(base) == 4 and all(len(labels) == 3 and not labels & base for labels in episodes)
    assert len({frozenset(labels) for step, labels in SEEN if step == "pretrain"}) > 1


@pytest.mark.long
@pytest.mark.parametrize("stranger", ["base", "novel"])
def test_an_answer_outside_the_episodes_classes_fails_the_trial(run, stranger):
    class Stray(Spy):
        def choose(self, train, base_label):
            return base_label if stranger == "base" else (set(Y) - SEEN[0][1] - set(train.y)).pop()

    results = run([Stray], splits=1)
    assert not results.ok and "not one of the labels" in results.summary["failures"][0]["example"]


@pytest.mark.parametrize("balance", ["equal", "dirichlet"])
def test_support_and_queries_are_distinct_rows_of_the_episodes_classes(balance):
    trial, counts = draw(make_data(), episodes=200, balance=balance), []
    for support, queries in list_episodes(trial):
        assert len({*support, *queries}) == len(support) + len(queries)
        assert np.unique(Y[support], return_counts=True)[1].tolist() == [2, 2, 2]
        assert set(Y[queries]) <= set(Y[support])
        counts.append([np.sum(Y[queries] == label) for label in np.unique(Y[support])])
    assert (trial.test.y == Y[trial.test.rows]).all() and (trial.train.y == Y[trial.train.rows]).all()
    # A Dirichlet-multinomial's variance, of 12 in 3 classes: 12 * 1/3 * 2/3 * (12 + 6) / (1 + 6).
    assert np.var(counts) == pytest.approx(0 if balance == "equal" else 48 / 7, rel=0.2)
    assert np.mean(counts) == pytest.approx(4, abs=0.05)


def test_every_row_class_and_place_is_equally_likely():
    trial = draw(make_data(), episodes=3000)
    for part in (trial.train, trial.test):
        counts = np.unique(part.rows, return_counts=True)[1]
        assert len(counts) == 48 and chisquare(counts).pvalue > 0.001
    labels = trial.test.y.reshape(3000, 12)
    # Shuffled, two neighbours share their class 3 times in 11, wherever they stand.
    assert (labels[:, 1:] == labels[:, :-1]).mean(axis=0) == pytest.approx(3 / 11, abs=0.03)


def test_episodes_do_not_depend_on_the_other_shots():
    _, both = Episodes(**SMALL).trials(make_data(), Split(0, 0, (1, 2)))
    np.testing.assert_array_equal(both.test.rows, draw(make_data()).test.rows)


@pytest.mark.long
def test_parts_that_divide_the_classes_say_which_are_novel(run):
    data = make_data(part=np.array(["train"] * 3 + ["val"] * 2 + ["test"] * 3)[Y])
    notes = run([Spy], dataset=data).summary["notes"]
    assert all(labels == ({0, 1, 2} if step == "pretrain" else {5, 6, 7}) for step, labels in SEEN) and SEEN
    assert "The official parts give 3 base and 3 novel classes." in notes[0]


@pytest.mark.long
def test_parts_that_share_classes_are_not_heeded_and_a_note_says_so(run):
    data = make_data(part=np.resize(["train", "test"], len(Y)))
    assert "episodes draw on all rows" in run("protonet", dataset=data).summary["notes"][0]
    np.testing.assert_array_equal(draw(data).test.rows, draw(make_data()).test.rows)


@pytest.mark.long
def test_without_base_classes_there_is_no_pretraining(run):
    data = make_data(part=np.where(Y < 4, "val", "test"))
    results = run("protonet,simpleshot,ncm,bd-cspn,calibration[draws=4]", dataset=data, splits=1)
    assert results.ok and "0 base and 4 novel" in results.summary["notes"][0]


@pytest.mark.long
@pytest.mark.parametrize("balance", ["equal", "dirichlet"])
def test_queries_come_from_subjects_that_nothing_was_learnt_from(run, balance):
    subject = np.arange(len(Y)) % 6
    trial = draw(make_data(subject=subject), balance=balance)
    assert not set(subject[trial.test.rows]) & set(subject[[*trial.train.rows, *trial.source.rows]])
    assert run("protonet", dataset=make_data(subject=subject), scenario=Episodes(**SMALL, balance=balance)).ok


@pytest.mark.long
@pytest.mark.parametrize("y", [Y, np.array(list("hgfedcba"))[Y]], ids=["numbers", "text"])
def test_both_intervals_against_a_calculation_by_hand(run, y):
    data, scores = make_data(y), []
    for number in range(4):
        for support, queries in list_episodes(draw(data, number=number, balance="dirichlet")):
            model = KNeighborsClassifier(1).fit(data.X[support], y[support])
            scores.append(model.score(data.X[queries], y[queries]))
    scenario = Episodes(**SMALL, balance="dirichlet")
    results = run([KNeighborsClassifier(1)], dataset=data, scenario=scenario, splits=4, test="wilcoxon")
    (customary,), honest = results.summary["episodes"], results.scores.iloc[0]
    assert (customary["episodes"], honest["n"]) == (24, 4)
    assert [customary["mean"], honest["mean"]] == pytest.approx([np.mean(scores)] * 2)
    assert customary["half_width"] == pytest.approx(1.96 * np.std(scores) / np.sqrt(24), rel=1e-4)
    by_split = np.reshape(scores, (4, 6)).mean(axis=1)
    assert honest["ci_high"] - honest["mean"] == pytest.approx(t.ppf(0.975, 3) * sem(by_split))
    assert benchkit.load(results.folder).summary == results.summary


@pytest.mark.long
@pytest.mark.parametrize("ways, balance", [(2, "dirichlet"), (3, "equal")])
def test_auc_is_averaged_over_the_episodes_that_have_one(run, ways, balance):
    data, areas, options = make_data(), [], {"ways": ways, "balance": balance, "queries": 2, "episodes": 12}
    for support, queries in list_episodes(draw(data, **options)):
        model = KNeighborsClassifier(3, weights="distance").fit(data.X[support], Y[support])
        if len(set(Y[queries])) == ways:
            is_true = Y[queries][:, None] == model.classes_
            areas.append(roc_auc_score(is_true, model.predict_proba(data.X[queries])))
    assert (len(areas) < 12) == (balance == "dirichlet")
    results = run(
        [KNeighborsClassifier(3, weights="distance")], scenario=Episodes(**options), metrics="auc", splits=1
    )
    assert results.scores["mean"][0] == pytest.approx(np.mean(areas))


@pytest.mark.long
def test_a_trial_is_cached_whole_and_has_one_row_per_metric(run):
    results = run("protonet,simpleshot", shots=[1, 2], cache=True)
    assert results.summary["trials"]["run"] == 8
    assert pd.read_csv(results.folder / "trials.csv")["metric"].value_counts().tolist() == [8, 8, 8]
    again = run("protonet,simpleshot", shots=[1, 2], cache=True)
    assert again.summary["trials"]["run"] == 0 and again.summary["episodes"] == results.summary["episodes"]
    assert (
        run("protonet", scenario=Episodes(**SMALL | {"episodes": 7}), cache=True).summary["trials"]["cached"]
        == 0
    )


@pytest.mark.slow
def test_workers_give_the_same_scores(run):
    names = "protonet,simpleshot,logistic,calibration[draws=10],bd-cspn,pt-map,ncm"
    options = {"dataset": make_data(Y.astype(str)), "metrics": "accuracy,auc", "cache": False}
    here, there = (run(names, jobs=jobs, **options) for jobs in (0, 2))
    assert here.ok and len(here.summary["episodes"]) == 14
    assert here.summary["episodes"] == there.summary["episodes"]


@pytest.mark.long
@pytest.mark.parametrize("datasets", ["--dataset digits", "--dataset digits --dataset blobs[count=8]"])
def test_a_transductive_method_is_marked_in_every_table(cli, datasets):
    line = f"compare --plugin {cli.toys} {datasets} --scenario episodes[ways=3,episodes=2] --splits 3"
    out = cli.run(f"{line} --methods bd-cspn,protonet --metrics accuracy,auc --jobs 0 --no-track --out out")
    markdown, page, latex, details = (
        Path("out", name).read_text() for name in ("report.md", "report.html", "table.tex", "details.tex")
    )
    formats = [
        [part for part in out.stdout.split("\n\n") if "\n---" in part],
        re.findall(r"(?m)(?:^\|.*\n)+", markdown),
        re.findall(r"(?s)<table.*?</table>", html.unescape(page)),
        re.findall(r"(?s)\\begin\{table.*?\\end\{table", (latex + details).replace(r"$^\dagger$", "†")),
    ]
    assert formats[0] and all(len(tables) >= 3 for tables in formats[1:])
    for tables in formats:
        assert "bd-cspn†" in tables[0]
        assert any("† Transductive" in text for text in (*tables, markdown))
        for table in tables:
            cells = re.sub(r"(?s)\* differs from.*?\)|\{\*\} differs from.*?\)", "", table)
            assert not re.search("bd-cspn(?!†)|protonet†", cells), table
    assert all("† Transductive" in text for text in (out.stdout, markdown, page, *formats[3]))
    assert "transductively, by bd-cspn" in " ".join(Path("out/design.tex").read_text().split())
    assert json.loads(Path("out/summary.json").read_text())["methods"][0]["transductive"]


@pytest.mark.parametrize(
    "scenario, data, message",
    [
        ("episodes", make_data(Y % 2), "at least 3 classes"),
        ("episodes[ways=8]", make_data(), r"only 7. This fits: --scenario 'episodes\[ways=7\]'"),
        ("episodes[ways=3,novel=8]", make_data(), "leave one of the 8 classes as a base class"),
        ("episodes[novel=3]", make_data(), "novel=3 must be at least ways=5"),
        ("episodes[novel=5]", make_data(part=np.where(Y < 3, "train", "test")), "novel= has no effect"),
        ("episodes", make_data(part=np.where(Y < 7, "train", "test")), "only 1. Choose data with more"),
        ("episodes[ways=3]", make_data(), r"12 rows.* needs 17.* 'episodes\[ways=3,queries=11\]' --shots 1"),
        ("episodes[queries=2]", make_data(subject=Y), "subjects are too few"),
        ("episodes", replace(make_data(Y % 2), task=Y // 2), "this set has tasks"),
        ("episodes[ways=1]", make_data(), "ways.* at least 2"),
        ("episodes[queries=0]", make_data(), "queries.* at least 1"),
        ("episodes[episodes=100001]", make_data(), "episodes.* 100000"),
        ("episodes[episodes=100000,queries=50]", make_data(), "the limit is 20,000,000"),
        ("episodes[balance=uneven]", make_data(), "equal or dirichlet"),
    ],
)
def test_a_design_that_does_not_fit_is_refused_before_any_fitting(run, scenario, data, message):
    with pytest.raises(BadInput, match=message):
        run([Spy], scenario=scenario, dataset=data)
    assert not SEEN


@pytest.mark.parametrize(
    "shots, cause", [(0, "without training rows"), ("all", "at least 1, in the scenario")]
)
def test_an_episode_needs_a_number_of_shots(run, shots, cause):
    with pytest.raises(BadInput, match=cause):
        run("protonet", shots=[shots])


@pytest.mark.long
@pytest.mark.parametrize("name", ["calibration[draws=4]", "pt-map[steps=1]"])
def test_a_method_that_takes_roots_gets_raw_rows_and_refuses_negative_ones(run, name):
    data = make_data()
    with pytest.raises(BadInput, match=r"cannot run on data: Negative values .* drop the method"):
        run([Spy, name], dataset=replace(data, X=data.X - 1))
    assert not SEEN
    assert run(name, dataset=replace(data, scaling="standard"), splits=1).ok


@pytest.mark.slow
def test_all_starts_with_protonet_and_leaves_out_those_that_take_roots(run):
    data, scenario = make_data(), Episodes(**SMALL | {"episodes": 1})
    results = run("all", dataset=replace(data, X=data.X - 1), scenario=scenario, splits=1)
    names = results.scores["method"].unique().tolist()
    assert results.ok and names[0] == "protonet" and {"ncm", "simpleshot", "logistic", "bd-cspn"} < set(names)
    assert sum("Left out" in note for note in results.summary["notes"]) == 2


def select(rows, episode, y=None):
    episode = np.array(episode) if isinstance(episode, list) else episode
    return Selection(np.array(rows, int), Y[rows] if y is None else np.array(y), episode=episode)


SUPPORT, QUERIES = select([0, 12, 24, 36], [0, 0, 1, 1]), select([1, 13, 25, 37], [0, 0, 1, 1])


class Theirs:
    name, like, shots, metrics = "theirs", ("episodes",), (1,), ("accuracy",)

    def __init__(self, train, test, **more):
        self.trial = Trial("all", 1, train, test, **more)

    def trials(self, data, split):
        yield self.trial


@pytest.mark.parametrize(
    "scenario, message",
    [
        (Theirs(SUPPORT, replace(QUERIES, episode=None)), "training and test rows alike"),
        (Theirs(SUPPORT, QUERIES, stages=[[0, 1], [2, 3]]), "no stages"),
        (Theirs(SUPPORT, select([1, 13, 25], [0, 1])), "a whole number for each row"),
        (Theirs(SUPPORT, select([1, 25], [0.0, 1.0])), "a whole number for each row"),
        (Theirs(SUPPORT, select([1, 25], (0, 1))), "as an array"),
        (Theirs(SUPPORT, select([], np.arange(0))), "give each rows"),
        (Theirs(SUPPORT, select([25, 1], [1, 0])), "from 0, rising"),
        (Theirs(SUPPORT, select([1, 13], [0, 0])), "give each rows"),
        (Theirs(select([0, 12, 24], [0, 0, 1]), select([1, 25], [0, 1])), "equally many classes"),
        (Theirs(SUPPORT, select([25, 37], [0, 1])), "test only on those"),
        (Theirs(SUPPORT, select([1, 95], [0, 1])), "test only on those"),
        (Theirs(SUPPORT, select([0, 25], [0, 1])), "among the training"),
        (Theirs(SUPPORT, QUERIES, source=select([1, 95], None)), "among the training or source rows"),
        (Theirs(SUPPORT, QUERIES, classes=np.arange(3)), "not among its classes"),
    ],
)
def test_a_third_partys_malformed_episodes_are_refused(run, scenario, message):
    with pytest.raises(BadInput, match=message):
        run("protonet", scenario=scenario)


@pytest.mark.long
def test_a_third_party_may_give_a_row_another_label_in_each_episode(run):
    class Swapping(Theirs):
        def trials(self, data, split):
            episode, first = np.array([0, 0, 1, 1], np.uint8), split.number
            train = select([first, 12, first, 12], episode, list("abba"))
            yield Trial("all", 1, train, select([5, 13, 5, 13], episode, list("abba")))

    results = run("protonet", dataset=Data(np.eye(8)[Y], Y), scenario=Swapping(None, None))
    assert results.scores["mean"][0] == 1


@pytest.mark.long
def test_without_base_classes_no_episode_is_scaled_by_the_support_of_another(run):
    data = make_data(part=np.where(Y < 4, "val", "test"))
    plain, scaled = (
        run("protonet", dataset=replace(data, scaling=scaling), shots=1) for scaling in ("none", "standard")
    )
    assert scaled.scores["mean"][0] == plain.scores["mean"][0]
    assert "scaling=standard" in scaled.summary["warnings"][0] and not plain.summary["warnings"]
