"""A trial as a list of steps, however the scenario wrote it."""

import numpy as np
import pytest

from benchkit import BadInput, Data, Selection, Step, Trial
from benchkit.planning.steps import plan_trial
from benchkit.planning.trials import make_digester, validate_trials

DATA = Data(np.zeros((24, 1)), np.tile(list("abcd"), 6))


def select(rows, **more):
    return Selection(np.array(rows), DATA.y[list(rows)], **more)


def plan(train, test, **more):
    (trial,) = validate_trials([Trial("all", 1, train, test, **more)], DATA)
    return trial


def spell(trial):
    steps = [
        (sorted(trial.train.rows[step.train]), sorted(trial.test.rows[step.test]), "".join(step.classes))
        for step in trial.steps
    ]
    return steps, make_digester(DATA, "", False)(trial)


def test_a_plain_trial_is_one_step():
    assert spell(plan(select([0, 1]), select([4, 6])))[0] == [([0, 1], [4, 6], "abc")]


def test_stages_are_steps_that_carry_memory():
    train, test = select([3, 0, 2, 1]), select([4, 7, 6, 5])
    short = plan(train, test, stages=[["d", "a"], ["b", "c"]])
    steps = [Step(slice(2), [0, 1]), Step(np.isin(train.y, ["b", "c"]), slice(None))]
    assert short.carries_memory and spell(short) == spell(plan(train, test, steps=steps, carries_memory=True))
    assert spell(short)[0] == [([0, 3], [4, 7], "ad"), ([1, 2], [4, 5, 6, 7], "abcd")]


def test_episodes_are_steps_that_do_not_and_may_test_each_others_rows():
    train, test, episode = [0, 1, 4, 2], [4, 5, 0, 6], np.array([0, 0, 1, 1])
    short = plan(select(train, episode=episode), select(test, episode=episode))
    steps = [Step(episode == number, episode == number) for number in range(2)]
    assert not short.carries_memory and spell(short) == spell(plan(select(train), select(test), steps=steps))
    assert spell(short)[0] == [([0, 1], [4, 5], "ab"), ([2, 4], [0, 6], "ac")]


def test_the_digest_tells_apart_two_orders_of_the_same_rows():
    train, test, early, late = select([0, 1, 4, 5]), select([8, 9]), slice(2), slice(2, 4)
    first, second = (
        plan(train, test, steps=[Step(part, slice(None)) for part in order], carries_memory=True)
        for order in ((early, late), (late, early))
    )
    assert spell(first)[1] != spell(second)[1]


@pytest.mark.parametrize(
    ("steps", "carries_memory", "cause"),
    [
        ([Step([0, 1], [0, 1]), Step([1, 2, 3], [2, 3])], False, "each training row in one step"),
        ([Step([0, 1], slice(None))], True, "each training row in one step"),
        ([Step([0, 1], [0, 1]), Step([2, 3], [2, 3])], True, "rows of the step before"),
        ([Step([0, 1], [0, 1]), Step([2, 3], slice(None))], False, "each test row in one step"),
        ([Step([0, 1], [0]), Step([2, 3], [2, 3])], False, "each test row in one step"),
        ([Step([0, 1], [8, 9]), Step([2, 3], [10, 11])], False, "not row numbers"),
        ([Step([0], [0, 1]), Step([1, 2, 3], slice(None))], True, "the classes of its rows"),
        ([Step([0], [0]), Step([1, 2, 3], [1, 2, 3])], False, "equally many classes"),
    ],
)
def test_malformed_steps_are_rejected(steps, carries_memory, cause):
    with pytest.raises(BadInput, match=cause):
        plan(select([0, 1, 4, 5]), select([8, 9, 12, 13]), steps=steps, carries_memory=carries_memory)


@pytest.mark.parametrize(
    ("test", "steps", "carries_memory"),
    [
        ([8, 9, 4, 13], [Step([0, 1], [0, 1]), Step([2, 3], [2, 3])], False),
        ([8, 9, 0, 13], [Step([0, 1], [0, 1]), Step([2, 3], slice(None))], True),
    ],
)
def test_a_step_may_not_test_a_row_that_has_reached_its_model(test, steps, carries_memory):
    with pytest.raises(BadInput, match="test row among the training"):
        plan(select([0, 1, 4, 5]), select(test), steps=steps, carries_memory=carries_memory)


def test_many_episodes_stay_arrays():
    episode = np.repeat(np.arange(100_000), 2)
    train, test = (select(np.tile(rows, 100_000), episode=episode) for rows in ([0, 1], [4, 5]))
    steps = plan_trial(Trial("all", 1, train, test)).steps
    assert steps.positions.shape == (100_000, 2) and steps.train_step is episode


@pytest.mark.parametrize(
    "unknown, source, fault",
    [([4], [1], "tests a copy"), ([1], [1], "among the training"), ([5], [6], "classes of its unknown rows")],
)
def test_unknown_rows_are_held_apart_as_test_rows_are(unknown, source, fault):
    y = np.array([0, 1, 0, 1, 2, 2, 2])
    data = Data(np.eye(7), y, columns={"copy": np.array([0, 1, 2, 3, 0, 4, 5])})
    train, test, known, other = (Selection(np.array(r), y[r]) for r in ([0, 1], [2, 3], source, unknown))
    with pytest.raises(BadInput, match=fault):
        list(validate_trials([Trial("all", 1, train, test, known, classes=y[:2], unknown=other)], data))
