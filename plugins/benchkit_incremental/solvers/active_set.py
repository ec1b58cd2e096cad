"""An exact SVM solver for long runs of similar problems, which LIBSVM would each start from nothing.

    minimise  a'Ka / 2 - y'a   subject to  sum(a) = 0,  0 <= y_i a_i <= upper_i

is the dual of the SVM with a free bias and a C for each row; a row with `upper` 0 is left out. The solver
keeps the Cholesky factor of the rows that lie on the margin, and moves rows in and out of that set. Unlike
SMO's, its work does not grow with C.

`boost`, which runs it for MultiSourceTrAdaBoost, must share this file. Numba's cache of a function holds a
copy of all that it calls, and is renewed only when the function's own file changes.
"""

import numpy as np
from numba import uintp  # unsigned indices need no check for wrapping round, so loops vectorise

from benchkit._utils.numeric import Array
from benchkit_incremental.solvers import compiled

TOLERANCE = 1e-6  # on the margins
DAMPING = 1e-10  # keeps the factor regular with duplicate rows, and does not move the minimum
LARGEST_C = 1e8  # over the kernel's spread; beyond it rounding would exceed the tolerance
LEAST_WEIGHT = 1e-12  # against a mean of 1 over the target rows; keeps every error, and so every vote, finite
TIED = 1e-9


@compiled
def _solve_forward(factor: Array, size: int, v: Array) -> None:
    for k in range(uintp(size)):
        value = v[k] / factor[k, k]
        v[k] = value
        for j in range(k + uintp(1), uintp(size)):
            v[j] -= value * factor[k, j]


@compiled
def _append(K: Array, lift: float, factor: Array, free: Array, size: int, row: int, work: Array) -> None:
    for k in range(size):
        work[k] = K[row, free[k]] + lift
    _solve_forward(factor, size, work)
    pivot = K[row, row] + lift
    for k in range(size):
        factor[k, size] = work[k]
        pivot -= work[k] ** 2
    factor[size, size] = np.sqrt(max(pivot, 0.0) + DAMPING * lift)
    free[size] = row


@compiled
def _remove(factor: Array, free: Array, size: int, place: int) -> None:
    last = size - 1
    for k in range(size):
        for j in range(uintp(max(place, k - 1)), uintp(last)):
            factor[k, j] = factor[k, j + uintp(1)]
    for k in range(place, last):
        free[k] = free[k + 1]
        top, bottom = factor[k], factor[k + 1]
        length = np.sqrt(top[k] ** 2 + bottom[k] ** 2)
        cos, sin = top[k] / length, bottom[k] / length
        for j in range(uintp(k), uintp(last)):
            top[j], bottom[j] = cos * top[j] + sin * bottom[j], cos * bottom[j] - sin * top[j]


@compiled
def solve(K: Array, y: Array, before: Array, upper: Array, a: Array, error: Array) -> tuple[float, bool]:
    """Turn `a`, zero or the solution for the bounds `before`, into the solution for `upper`.

    Fills `error` with K a - y. Returns the bias, and whether the solver converged.
    """
    n = len(y)
    factor, free = np.empty((n, n)), np.empty(n, np.int64)
    step, ones, low, high = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    applied, rises, falls = np.zeros(n), np.empty(n), np.empty(n)  # 1 where a bound row can move that way
    lift = 0.0  # added to K, which changes nothing where sum(a) = 0 and makes the factor regular
    for i in range(n):
        lift += K[i, i] / n
        error[i] = -y[i]
    lift, size = lift if lift > 0 else 1.0, np.int64(0)
    for i in range(n):
        low[i], high[i] = min(y[i] * upper[i], 0.0), max(y[i] * upper[i], 0.0)
        if a[i] != 0 and abs(a[i]) >= min(before[i], upper[i]):
            a[i] = y[i] * upper[i]
        rises[i], falls[i] = a[i] < high[i], a[i] > low[i]
        if low[i] < a[i] < high[i]:
            _append(K, lift, factor, free, size, i, step)
            size += 1
            rises[i] = falls[i] = 0

    converged, settled, bias, unfinished = False, False, 0.0, np.inf
    for _ in range(200 * n + 1000):
        total, mass = 0.0, 0.0
        for i in range(n):
            total += a[i]
            mass += abs(a[i])
        if abs(total) <= 1e-13 * mass:
            total = 0.0
        for i in range(n):
            change = a[i] - applied[i]
            if change != 0:
                applied[i] = a[i]
                for j in range(n):
                    error[j] += change * K[i, j]

        if settled or size == 0:
            # Free the rows that most violate their margin. With none free, free one that can restore the sum.
            added = 0
            for _ in range(1 + size // 8):
                worst, row = TOLERANCE if size else -np.inf, np.int64(-1)
                for i in range(n):
                    if size:
                        push = max(-(error[i] + bias) * rises[i], (error[i] + bias) * falls[i])
                    elif total > 0:
                        push = error[i] if falls[i] else -np.inf
                    else:
                        push = -error[i] if rises[i] else -np.inf
                    if push > worst:
                        worst, row = push, np.int64(i)
                if row < 0:
                    break
                _append(K, lift, factor, free, size, row, step)
                size += 1
                added += 1
                rises[row] = falls[row] = 0
            if added == 0 and (size == 0 or unfinished < TOLERANCE):
                converged = True
                break

        # Newton's step on the free rows, as far as the first bound.
        for k in range(size):
            step[k], ones[k] = -error[free[k]], 1.0
        _solve_forward(factor, size, step)
        _solve_forward(factor, size, ones)
        cross, square = total, 0.0
        for k in range(size):
            cross += ones[k] * step[k]
            square += ones[k] ** 2
        for k in range(size - 1, -1, -1):
            value = step[k] - cross / square * ones[k]
            for j in range(uintp(k + 1), uintp(size)):
                value -= factor[k, j] * step[j]
            step[k] = value / factor[k, k]
        if size == 1:
            step[0] = -total
        bias, reach, blocked, unfinished = cross / square - lift * total, 1.0, np.int64(-1), 0.0
        for k in range(size):
            i = free[k]
            room = high[i] - a[i] if step[k] > 0 else a[i] - low[i]
            if room < reach * abs(step[k]):
                reach, blocked = room / abs(step[k]), np.int64(k)
            unfinished = max(unfinished, DAMPING * lift * abs(step[k]))
        for k in range(size):
            i = free[k]
            a[i] = min(max(a[i] + reach * step[k], low[i]), high[i])
        settled = bool(blocked < 0)
        if not settled:
            i = free[blocked]
            a[i] = high[i] if step[blocked] > 0 else low[i]
            rises[i], falls[i] = a[i] < high[i], a[i] > low[i]
            _remove(factor, free, size, blocked)
            size -= 1

    # With no row on the margin, a range of biases is optimal: take its middle.
    least, most = -np.inf, np.inf
    for i in range(n):
        blur = 1e-11 * min(upper[i], mass)
        if a[i] < high[i] - blur:
            least = max(least, -error[i])
        if a[i] > low[i] + blur:
            most = min(most, -error[i])
    if least == -np.inf or most == np.inf:  # the rows are all of one sign
        return (most if least == -np.inf else least), converged
    return (least + most) / 2, converged


@compiled
def _fetch(gram: Array, targets: int, start: int, stop: int, local: Array) -> None:
    """Put one source class's rows after the target's in `local`. A small class leaves rows unused."""
    for i in range(stop - start):
        for j in range(targets):
            local[targets + i, j] = local[j, targets + i] = gram[start + i, j]
        for j in range(stop - start):
            local[targets + i, targets + j] = gram[start + i, start + j]


@compiled
def boost(
    gram: Array,
    y: Array,
    starts: Array,
    weights: Array,
    C: float,
    decay: float,
    duals: Array,
    biases: Array,
    votes: Array,
) -> tuple[int, bool]:
    """Play the rounds of MultiSourceTrAdaBoost for one binary problem.

    Rows before `starts[0]` are the target's, and source class k has rows `starts[k]` to `starts[k + 1]`.

    Updates `weights` (rows,), and fills `duals` (rounds, rows), `biases` and `votes` (rounds,). `decay`
    multiplies the weight of a source row that a learner gets wrong. Returns the number of rounds played, and
    whether every SVM converged.
    """
    n, targets, sources, size = len(y), starts[0], len(starts) - 1, 0
    for k in range(sources):
        size = max(size, targets + starts[k + 1] - starts[k])
    local, signs, error = np.zeros((size, size)), np.ones(size), np.empty(size)
    for i in range(targets):
        signs[i] = y[i]
        for j in range(targets):
            local[i, j] = gram[i, j]
    alone, before, dual = np.zeros(size), np.zeros(size), np.empty(size)
    upper, scores, wrong = np.zeros(size), np.empty(n), np.empty(n)
    all_converged = True

    for played in range(len(votes)):
        mean = 0.0
        for i in range(targets):
            mean += weights[i] / targets
        for i in range(n):
            weights[i] = max(weights[i] / mean, LEAST_WEIGHT)

        # The SVM on the target alone is close to every candidate, so each starts from it.
        for i in range(size):
            upper[i] = C * weights[i] if i < targets else 0.0
        solve(local, signs, before, upper, alone, error)
        for i in range(size):
            before[i] = upper[i]

        least, least_on_sources = np.inf, np.inf
        for k in range(sources):
            start, used = starts[k], targets + starts[k + 1] - starts[k]
            _fetch(gram, targets, start, starts[k + 1], local)
            for i in range(size):
                row = i if i < targets or i >= used else start + i - targets
                upper[i], signs[i], dual[i] = C * weights[row] * (i < used), y[row], alone[i]
            bias, converged = solve(local, signs, before, upper, dual, error)
            all_converged &= converged
            loss = 0.0
            for i in range(targets):
                loss += weights[i] / targets * ((error[i] + y[i] + bias > 0) != (y[i] > 0))
            flip = -1.0 if loss > 0.5 else 1.0
            loss = max(min(loss, 1 - loss), 0.0)
            if loss > least * (1 + TIED):
                continue

            # Few target rows make ties common. The source rows break them.
            for j in range(n):
                scores[j] = bias
            for i in range(used):
                if dual[i] != 0:
                    row = i if i < targets else start + i - targets
                    for j in range(n):
                        scores[j] += dual[i] * gram[row, j]
            on_sources = 0.0
            for j in range(targets, n):
                on_sources += weights[j] * max(1 - y[j] * flip * scores[j], 0.0)
            if loss < least * (1 - TIED) or on_sources < least_on_sources:
                least, least_on_sources, biases[played] = loss, on_sources, flip * bias
                for j in range(n):
                    wrong[j] = (flip * scores[j] > 0) != (y[j] > 0)
                    duals[played, j] = 0
                for i in range(used):
                    duals[played, i if i < targets else start + i - targets] = flip * dual[i]

        if least < LEAST_WEIGHT / (2 * targets):  # no mistake is left to boost: count half a row, and stop
            votes[played] = np.log(2.0 * targets - 1) / 2
            return played + 1, all_converged
        if least > 0.5 - TIED:  # no better than chance, so the target's weights would never change
            votes[played] = TIED
            return played + 1, all_converged
        votes[played] = np.log((1 - least) / least) / 2
        for j in range(n):
            if wrong[j]:
                weights[j] *= (1 - least) / least if j < targets else decay
    return len(votes), all_converged
