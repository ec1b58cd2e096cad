"""pt-map against Sinkhorn's iteration, and subspace-alignment against SKADA's, on one thread.

python tests/speed/bench_peers.py

Times are CPU times. The two sides take turns, and each keeps its least time.
"""

import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize, scale
from threadpoolctl import threadpool_limits

from benchkit_datasets.builtin.domains import OfficeCaltechSurf
from benchkit_domains import SubspaceAlignment
from benchkit_episodes import PTMAP

EPISODES, REPEATS = 20, 5


def race(work, against, ours, theirs, target):
    """Time two functions that return labels, and print their ratio and how many labels are equal."""
    seconds, labels = np.empty((REPEATS, 2)), [None, None]
    for repeat in range(REPEATS):
        for side, function in enumerate((ours, theirs)):
            start = time.process_time()
            labels[side] = function()
            seconds[repeat, side] = time.process_time() - start
    quick, slow = seconds.min(axis=0)
    print(
        f"{work}, {np.mean(np.equal(*labels)):.2%} of the answers alike | {against} | "
        f"{quick:.3f} s | {slow:.3f} s | {slow / quick:.1f} times as fast | "
        f"target {target}: {'met' if slow / quick >= target else 'MISSED'}",
        flush=True,
    )


def label_by_sinkhorn(support, queries):
    """PT-MAP at one shot. Each plan starts from the last, and its error is checked every 25 rounds."""
    roots = (normalize(np.sqrt(rows + 1e-6)) for rows in (support, queries))
    support, queries = (normalize(rows - rows.mean(axis=0)) for rows in roots)
    means, by_class, share = support, np.ones(len(support)), len(queries) / len(support)
    for _ in range(21):
        kernel = np.exp(10 * (2 * queries @ means.T - np.vecdot(means, means)))
        for _ in range(40):
            for _ in range(25):
                by_row = 1 / kernel.dot(by_class)
                by_class = share / by_row.dot(kernel)
            if np.abs(by_row * kernel.dot(by_class) - 1).max() <= 1e-6:
                break
        plan = by_row[:, None] * kernel * by_class
        means = means + 0.2 * ((support + plan.T @ queries) / (1 + share) - means)
    return plan.argmax(axis=1)


def race_pt_map():
    (X, y), random = load_digits(return_X_y=True), np.random.default_rng(0)
    episodes = []
    for _ in range(EPISODES):
        rows = np.array([random.permutation(X[y == label])[:16] for label in random.permutation(10)[:5]])
        episodes.append((rows[:, 0], np.vstack(rows[:, 1:])))
    race(
        f"{EPISODES} episodes of pt-map on digits, 5-way 1-shot",
        "Sinkhorn's iteration",
        lambda: [
            PTMAP(validate=False).fit(rows, np.arange(5)).predict(queries) for rows, queries in episodes
        ],
        lambda: [label_by_sinkhorn(*episode) for episode in episodes],
        target=4,
    )


def race_subspace_alignment():
    import skada

    data = OfficeCaltechSurf().load()
    in_source, in_target = (data.columns["domain"] == name for name in ("amazon", "webcam"))
    source, target = scale(data.X[in_source]), scale(data.X[in_target])
    y = np.unique(data.y[in_source], return_inverse=True)[1]
    X, masked = np.vstack([source, target]), np.concatenate([y, np.full(len(target), -1)])
    domains = np.repeat([1, -2], [len(source), len(target)])

    def label_by_skada():
        model = skada.SubspaceAlignment(KNeighborsClassifier(1), n_components=80, random_state=0)
        return model.fit(X, masked, sample_domain=domains).predict(target, sample_domain=domains[len(y) :])

    race(
        "subspace-alignment from amazon to webcam",
        "SKADA, whose PCA is randomised",
        lambda: SubspaceAlignment().fit(source, y, unlabelled=target).predict(target),
        label_by_skada,
        target=1.5,
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        race_pt_map()
        race_subspace_alignment()
