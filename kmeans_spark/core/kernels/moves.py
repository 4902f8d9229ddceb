"""Ward's merges and Hartigan's single-point moves."""

import math

import numpy as np

from kmeans_spark.core.arrays import Floats, Mask
from kmeans_spark.core.kernels.compiler import inlined, kernel
from kmeans_spark.core.kernels.nearest import Found, sq_distance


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
    found: Found,
    means: Floats,
    masses: Floats,
) -> int:
    """Move single points to their runner-up wherever that lowers the SSE once both means follow.

    Lloyd misses these moves, since it holds the means still. Returns how many were made.
    """
    labels, sq_best, runners, sq_second, _ = found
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
            if added < saved * (1 - 1e-9):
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
