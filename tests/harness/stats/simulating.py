"""How often the verdict is wrong, on made-up scores. Run this file for the figures in docs/statistics.md."""

import sys
import time
from dataclasses import replace

import numpy as np

from benchkit.planning.options import LOOKS
from benchkit.results import table
from benchkit.results.question import pose_question
from benchkit.results.run import Counts, DatasetRecord, Design, MetricRecord, Origin, Run
from benchkit.stats.analysis import analyse


def make_run(rows, higher=True):
    """From a table's rows, whose one metric is called m."""
    trials = table.make_table(rows)
    methods = [Origin(name, name, "", {}, "") for name in trials["method"].unique()]
    shots = sorted(trials["shots"].unique().tolist())
    facts = ([""], False, 0, 0, 0, None, "none", {}, "", 1, shots, [1] * len(shots), ["m"], ["m"])
    datasets = [DatasetRecord(name, name, "", {}, "", *facts) for name in trials["dataset"].unique()]
    design = Design("", {}, (), int(trials["split"].max()) + 1, 0, None, None)
    known = (methods, datasets, {"m": MetricRecord(higher, True)}, {}, [], [], {}, "")
    return Run("", "", Counts(0, 0, 0), design, None, *known, table=trials, tallies=[])


def run_of(values):
    """`values` is (methods, splits, shots), with data sets before them if there are several."""
    values = values.reshape(-1, *values.shape[-3:])
    return make_run(
        (f"d{at}", f"m{method}", split, "all", shots + 1, "m", value, "ok", "")
        for (at, method, split, shots), value in np.ndenumerate(values)
    )


def judge(values, looks=(), **asked):
    run = run_of(values)
    return analyse(run, replace(pose_question(run, **asked), looks=looks))


def draw(random, methods, shots, kind="normal", splits=10):
    """Equal methods. All share a split's luck, and a method's own luck in a split is shared by its shots.

    The spreads are those of the default comparison: about 0.7 points for a headline difference.
    """
    noise = (lambda size: random.exponential(1, size) - 1) if kind == "skewed" else random.standard_normal
    values = 0.9 - 0.01 * noise((splits, 1)) - 0.003 * noise((methods, splits, 1))
    values = values - 0.008 * noise((methods, splits, shots))
    return np.round(values, 2) if kind == "tied" else values


def claims(analysis):
    decisions = [test.decision in ("better", "worse") for test in analysis.overall]
    return any(decisions) or any(test.better for test in analysis.tests)


def rate_false_claims(repeats, methods, shots, kind="normal", **asked):
    random = np.random.default_rng(0)
    return np.mean([claims(judge(draw(random, methods, shots, kind), **asked)) for _ in range(repeats)])


def rate_equivalence(repeats, lead, kind="normal"):
    random, leads = np.random.default_rng(1), np.array([lead, 0])[:, None, None]
    found = [judge(draw(random, 2, 4, kind) + leads).overall[0] for _ in range(repeats)]
    return np.mean([test.decision == "equivalent" for test in found])


def run_until_decided(repeats, lead=0.0, **asked):
    """The share of runs that end in a claim, and their median number of splits."""
    random, ends = np.random.default_rng(2), []
    for _ in range(repeats):
        values = draw(random, 2, 4, splits=LOOKS[-1]) + np.array([lead, 0])[:, None, None]
        for splits in LOOKS:
            if (analysis := judge(values[:, :splits], LOOKS, **asked)).overall[0].decision != "undecided":
                break
        ends.append((claims(analysis), splits))
    return np.mean([claim for claim, _ in ends]), np.median([splits for _, splits in ends])


def judge_clear_leads():
    values = draw(np.random.default_rng(3), 19, 4)
    values[1:] -= 0.1
    return judge(values)


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    for methods in (2, 5, 20):
        for shots in (1, 4):
            rates = (
                f"{kind} {rate_false_claims(repeats, methods, shots, kind):.1%}"
                for kind in ("normal", "tied", "skewed")
            )
            print(f"false claims, {methods} methods, {shots} shots:", *rates, flush=True)
    print(f"the same by shots, 2 methods, 4 shots: {rate_false_claims(repeats, 2, 4, family='shots'):.1%}")
    for lead in (0.01, 0):
        rates = (
            f"{kind} {rate_equivalence(repeats, lead, kind):.1%}" for kind in ("normal", "tied", "skewed")
        )
        print(f"equivalent at a lead of {100 * lead:g}:", *rates, flush=True)
    for lead, margin in ((0, 1), (0, 0), (0.0024, 0.1)):
        rate, splits = run_until_decided(repeats // 2, lead, margin=margin)
        print(
            f"auto, lead {100 * lead:g}, margin {margin}: claims {rate:.1%}, median {splits:g} splits",
            flush=True,
        )
    print("18 clear leads:", {(test.decision, test.p_adjusted) for test in judge_clear_leads().overall})
    run, start = run_of(draw(np.random.default_rng(4), 25, 4, splits=100)), time.process_time()
    analyse(run, pose_question(run, pairs="all"))
    print(f"25 methods, all pairs, 4 shots, 100 splits: {time.process_time() - start:.1f} s")
