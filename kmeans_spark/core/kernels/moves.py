"""The driver's loops: distance bounds, Ward's merges and Hartigan's single-point moves."""

import math

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints, Mask
from kmeans_spark.core.kernels.compiler import inlined, kernel
from kmeans_spark.core.kernels.nearest import sq_distance

SAFETY = 1e-9  # bounds give up this share of each distance to rounding


@kernel
def stale_rows(before: Floats, after: Floats, labels: Ints, leeway: Floats, spent: Floats) -> Ints:
    """The rows whose label may have changed as the centroids moved: Hamerly's test.

    A row keeps its label until its own centroid's shifts and the largest other shifts add up to
    its margin. `spent` is that running sum for each cluster, and `leeway` the sum a row can bear.
    """
    k = len(after)
    shifts = np.empty(k)
    largest = second = 0.0
    for label in range(k):
        shift = shifts[label] = math.sqrt(sq_distance(before, label, after, label))
        largest, second = max(largest, shift), max(second, min(largest, shift))
    for label in range(k):
        other = second if shifts[label] == largest else largest
        spent[label] += (shifts[label] + other) * (1 + SAFETY)
    rows, count = np.empty(len(labels), np.int64), 0
    for row in range(len(labels)):
        rows[np.uintp(count)] = row
        count += not leeway[row] > spent[np.uintp(labels[row])] * (1 + SAFETY)
    return rows[:count]


@kernel
def relabel(
    rows: Ints,
    found: tuple[Ints, Floats, Ints, Floats],
    copies: Floats,
    labels: Ints,
    leeway: Floats,
    spent: Floats,
) -> tuple[Ints, Ints, Floats, Mask]:
    """Record a search of `rows`. Returns the rows, labels and signed copies that update the sums,
    and the clusters that they touch. A label of -1 marks a row that is in no sum yet."""
    winners, sq_best, _, sq_second = found
    size = 2 * len(rows)
    moved, targets, signed = np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size)
    touched, count = np.zeros(len(spent), np.bool_), 0
    for i in range(len(rows)):
        row, winner = np.uintp(rows[i]), winners[i]
        margin = math.sqrt(sq_second[i]) * (1 - SAFETY) - math.sqrt(sq_best[i])
        leeway[row] = spent[np.uintp(winner)] + margin
        if winner != labels[row]:
            times = copies[row] if len(copies) else 1.0
            for label, sign in ((labels[row], -1.0), (winner, 1.0)):
                if label >= 0:
                    moved[count], targets[count], signed[count] = row, label, sign * times
                    touched[label] = True
                    count += 1
            labels[row] = winner
    return moved[:count], targets[:count], signed[:count], touched


@inlined
def _joined_mass(a: float, b: float, sq: float, spherical: bool) -> float:
    """Mass is weight; on a sphere it is the length of the sum, which shrinks as directions part."""
    return math.sqrt(max((a + b) ** 2 - a * b * sq, 0.0)) if spherical else a + b


@inlined
def _price(centroids: Floats, masses: Floats, i: int, j: int, spherical: bool) -> float:
    """The rise in SSE from merging two clusters."""
    a, b, sq = masses[i], masses[j], sq_distance(centroids, i, centroids, j)
    return 2 * a * b * sq / (a + b + _joined_mass(a, b, sq, spherical)) if a and b else 0.0


@kernel
def ward(centroids: Floats, masses: Floats, k: int, spherical: bool, apart: int) -> Mask:
    """Merge the cheapest pair in place until k are left, and say which those are.

    Centroid `apart`, unless it is -1, is not merged with the last one.
    """
    count, width = centroids.shape
    alive, stale = np.ones(count, np.bool_), np.ones(count, np.bool_)
    # Each centroid knows its cheapest partner among the later ones. A stale price is a floor,
    # since merging the cheapest pair makes no other merge cheaper.
    prices, partners = np.zeros(count), np.zeros(count, np.int64)
    left = count
    while left > k:
        i = 0
        for other in range(count):
            if prices[other] < prices[i]:
                i = other
        if stale[i]:
            prices[i], stale[i] = np.inf, False
            for j in range(i + 1, count - (i == apart)):
                if alive[j]:
                    price = _price(centroids, masses, i, j, spherical)
                    if price < prices[i]:
                        prices[i], partners[i] = price, j
            continue
        j = partners[i]
        a, b = masses[i], masses[j]
        masses[i] = _joined_mass(a, b, sq_distance(centroids, i, centroids, j), spherical)
        if masses[i] > 0:
            for column in range(width):
                joined = a * centroids[i, column] + b * centroids[j, column]
                centroids[i, column] = joined / masses[i]
        alive[j], prices[j], stale[j] = False, np.inf, False
        left -= 1
        for other in range(count):
            if alive[other] and (partners[other] == i or partners[other] == j):
                stale[other] = True
    return alive


@kernel
def hartigan(
    points: Floats,
    weights: Floats,
    found: tuple[Ints, Floats, Ints, Floats],
    means: Floats,
    masses: Floats,
) -> int:
    """Move single points to their runner-up wherever that lowers the SSE once both means follow.

    Lloyd misses these moves, since it holds the means still. Returns how many were made.
    """
    labels, sq_best, runners, sq_second = found
    close, count = np.empty(len(points), np.int64), 0
    for row in range(len(points)):
        pull = weights[row] / masses[labels[row]] + weights[row] / masses[runners[row]]
        close[count] = row
        count += sq_second[row] < sq_best[row] * (1.02 + 6 * pull)
    moves = 0
    for _ in range(20):
        before = moves
        for row in close[:count]:
            a, b, weight = labels[row], runners[row], weights[row]
            if masses[a] <= weight * (1 + 1e-6):
                continue
            saved = sq_distance(points, row, means, a) * masses[a] / (masses[a] - weight)
            added = sq_distance(points, row, means, b) * masses[b] / (masses[b] + weight)
            if added < saved * (1 - SAFETY):
                masses[a] -= weight
                masses[b] += weight
                leave, join = weight / masses[a], weight / masses[b]
                for column in range(points.shape[1]):
                    means[a, column] -= (points[row, column] - means[a, column]) * leave
                    means[b, column] += (points[row, column] - means[b, column]) * join
                labels[row], runners[row] = b, a
                moves += 1
        if moves == before:
            break
    return moves
