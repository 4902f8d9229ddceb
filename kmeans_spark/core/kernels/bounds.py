"""Bounds that spare most points a search while the centroids move a little at a time.

A point keeps a ceiling on the distance to its centroid, a floor under that to its runner-up, and
a floor under all the rest. Each is stored against an odometer, of one centroid or of the fastest
at each step, so a point that is in no doubt is read but never written.
"""

import math

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints, Mask
from kmeans_spark.core.kernels.compiler import inlined, kernel
from kmeans_spark.core.kernels.nearest import Found, sq_distance

SAFETY = 1e-9  # bounds give up this share of each distance to rounding

# The label and runner-up of each point (2, n); its three bounds (3, n); odometers (k + 1,).
State = tuple[Ints, Floats, Floats]


@inlined
def _remember(state: State, row: int, label: int, own: float, runner: int, other: float) -> None:
    pairs, bounds, odometers = state
    at = np.uintp(row)
    pairs[0, at], pairs[1, at] = label, runner
    bounds[0, at] = own * (1 + SAFETY) - odometers[np.uintp(label)]
    bounds[1, at] = other + odometers[np.uintp(runner)]


@kernel
def review(points: Floats | None, before: Floats, after: Floats, state: State) -> tuple[Ints, int]:
    """The rows that need a search now that the centroids have moved, and how many were in doubt.

    Given dense `points`, a doubt between a row's own two centroids is settled by measuring.
    """
    pairs, bounds, odometers = state
    k, fastest = len(after), 0.0
    for label in range(k):
        shift = math.sqrt(sq_distance(before, label, after, label))
        odometers[label] += shift * (1 + SAFETY)
        fastest = max(fastest, shift)
    odometers[k] += fastest * (1 + SAFETY)
    slack = SAFETY * odometers[k]

    count = pairs.shape[1]
    rows, doubted = np.empty(count, np.int64), 0
    for row in range(count):
        own = bounds[0, row] + odometers[np.uintp(pairs[0, row])] + slack
        other = bounds[1, row] - odometers[np.uintp(pairs[1, row])]
        rows[np.uintp(doubted)] = row
        doubted += not own < min(other, bounds[2, row] - odometers[k])
    if points is None:
        return rows[:doubted], doubted

    stale = 0
    for row in rows[:doubted]:
        label, runner = pairs[0, row], pairs[1, row]
        own = math.sqrt(sq_distance(points, row, after, label))
        other = math.sqrt(sq_distance(points, row, after, runner))
        _remember(state, row, label, own, runner, other)
        rows[np.uintp(stale)] = row
        stale += not own * (1 + SAFETY) + slack < min(other, bounds[2, row] - odometers[k])
    return rows[:stale], doubted


@kernel
def relabel(
    rows: Ints, found: Found, copies: Floats, state: State
) -> tuple[Ints, Ints, Floats, Mask]:
    """Record a search of `rows`. Returns the rows, labels and signed copies that update the sums,
    and the clusters that they touch. A label of -1 marks a row that is in no sum yet."""
    winners, sq_best, runners, sq_second, sq_third = found
    pairs, bounds, odometers = state
    size, k = 2 * len(rows), len(odometers) - 1
    moved, targets, signed = np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size)
    touched, count = np.zeros(k, np.bool_), 0
    for i in range(len(rows)):
        row, winner = rows[i], winners[i]
        if winner != pairs[0, row]:
            times = copies[row] if len(copies) else 1.0
            for label, sign in ((pairs[0, row], -1.0), (winner, 1.0)):
                if label >= 0:
                    moved[count], targets[count], signed[count] = row, label, sign * times
                    touched[label] = True
                    count += 1
        _remember(state, row, winner, math.sqrt(sq_best[i]), runners[i], math.sqrt(sq_second[i]))
        bounds[2, row] = math.sqrt(sq_third[i]) + odometers[k]
    return moved[:count], targets[:count], signed[:count], touched
