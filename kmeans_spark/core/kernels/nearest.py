"""The nearest two centroids of dense points.

A float32 product shortlists them, for a tile of rows at a time. Wherever its rounding could have
decided the winner, float64 differences decide again, so labels are those of a plain float64 search.
"""

import math

import numpy as np

from kmeans_spark.core.arrays import Floats, Ints
from kmeans_spark.core.kernels.compiler import inlined, kernel
from kmeans_spark.core.kernels.lanes import (
    STRIDE,
    TILE,
    fill_stride,
    fill_tile,
    fma,
    if_less,
    load_stride,
    load_tile,
    store,
    total,
)

GROUP = 4  # centroids multiplied with a tile at once
ROUNDING = 2.0**-24
UNDERFLOW = 1e-30
OVERFLOW = 1e30


@inlined
def sq_distance(a: Floats, i: int, b: Floats, j: int) -> float:
    """Between row i of a and row j of b, in float64 and in a fixed order."""
    width = a.shape[1]
    whole = width - width % STRIDE
    result = 0.0
    if whole:
        squares = fill_stride(0.0)
        for column in range(0, whole, STRIDE):
            gaps = load_stride(a, i * width + column) - load_stride(b, j * width + column)
            squares = squares + gaps * gaps
        result = total(squares)
    for column in range(whole, width):
        gap = np.float64(a[i, np.uintp(column)]) - b[j, np.uintp(column)]
        result += gap * gap
    return result


@kernel
def sq_distances(points: Floats, centroids: Floats, labels: Ints) -> Floats:
    """From each point to the centroid that its label names."""
    result = np.empty(len(points))
    for row in range(len(points)):
        result[row] = sq_distance(points, row, centroids, labels[row])
    return result


@kernel
def shortlist_tables(centroids: Floats) -> tuple[Floats, float, Floats, Floats]:
    """An origin, a scale, and -2c and |c|² in float32 for centroids moved and scaled by them.

    Rounding grows with the distance from the origin, so the origin is a median, which a few
    far-off centroids cannot drag away from the rest.
    """
    k, width = centroids.shape
    voters = min(k, 7)
    origin, votes = np.empty(width), np.empty(voters)
    largest = 0.0
    for column in range(width):
        for voter in range(voters):
            vote, at = centroids[voter * k // voters, column], voter
            while at and votes[at - 1] > vote:
                votes[at] = votes[at - 1]
                at -= 1
            votes[at] = vote
        origin[column] = votes[voters // 2]
    for label in range(k):
        for column in range(width):
            largest = max(largest, abs(centroids[label, column] - origin[column]))
    scale = math.ldexp(1.0, min(-math.frexp(largest)[1], 500))

    padded = k + -k % GROUP
    factors, sq_norms = np.empty((padded, width), np.float32), np.empty(padded, np.float32)
    for label in range(padded):
        sq_norm = 0.0
        for column in range(width):
            value = (centroids[min(label, k - 1), column] - origin[column]) * scale
            factors[label, column] = -2 * value
            sq_norm += value * value
        sq_norms[label] = sq_norm if label < k else np.inf
    return origin, scale, factors, sq_norms


@inlined
def _rank(ranking: tuple[Floats, ...], value: Floats, label: int) -> tuple[Floats, ...]:
    """Enter one centroid's values in each lane's (best, its label, second, its label)."""
    best, winner, second, runner = ranking
    entrant = fill_tile(label)
    loser = if_less(value, best, best, value)
    return (
        if_less(value, best, value, best),
        if_less(value, best, entrant, winner),
        if_less(loser, second, loser, second),
        if_less(value, second, if_less(value, best, winner, entrant), runner),
    )


@inlined
def _shortlist(tile: Floats, factors: Floats, sq_norms: Floats, found: Floats) -> None:
    """Rank |c|² - 2x·c for each row of a transposed tile; `found` gets the ranking, then |x|²."""
    width = factors.shape[1]
    zero, infinity = fill_tile(0.0), fill_tile(np.inf)
    ranking: tuple[Floats, ...] = (infinity, zero, infinity, zero)
    for group in range(len(factors) // GROUP):
        at = group * GROUP
        a, b = fill_tile(sq_norms[at]), fill_tile(sq_norms[at + 1])
        c, d = fill_tile(sq_norms[at + 2]), fill_tile(sq_norms[at + 3])
        for column in range(width):
            values = load_tile(tile, column * TILE)
            a = fma(values, fill_tile(factors[at, column]), a)
            b = fma(values, fill_tile(factors[at + 1, column]), b)
            c = fma(values, fill_tile(factors[at + 2, column]), c)
            d = fma(values, fill_tile(factors[at + 3, column]), d)
        ranking = _rank(_rank(_rank(_rank(ranking, a, at), b, at + 1), c, at + 2), d, at + 3)
    for place in range(4):
        store(found, place * TILE, ranking[place])
    sq_norm = zero
    for column in range(width):
        values = load_tile(tile, column * TILE)
        sq_norm = fma(values, values, sq_norm)
    store(found, 4 * TILE, sq_norm)


@inlined
def _decide(points: Floats, row: int, centroids: Floats) -> tuple[int, float, int, float]:
    """The nearest two centroids by float64 differences. A tie goes to the lower label."""
    winner, best, runner, second = 0, np.inf, 0, np.inf
    for label in range(len(centroids)):
        value = sq_distance(points, row, centroids, label)
        if value < best:
            winner, best, runner, second = label, value, winner, best
        elif value < second:
            runner, second = label, value
    return winner, best, runner, second


@kernel
def nearest(
    points: Floats,
    rows: Ints,
    centroids: Floats,
    tables: tuple[Floats, float, Floats, Floats],
) -> tuple[Ints, Floats, Ints, Floats]:
    """For each of `rows`: its label, squared distance, runner-up, and a floor under all others."""
    origin, scale, factors, sq_norms = tables
    count, width = len(rows), points.shape[1]
    labels, runners = np.empty(count, np.int32), np.empty(count, np.int32)
    sq_best, sq_second = np.empty(count), np.empty(count)
    tile, found = np.zeros((width, TILE), np.float32), np.empty((5, TILE), np.float32)
    sq_unscale = 1 / (scale * scale)

    for start in range(0, count, TILE):
        lanes = min(TILE, count - start)
        for lane in range(lanes):
            row = np.uintp(rows[start + lane])
            for column in range(width):
                tile[column, lane] = (points[row, column] - origin[column]) * scale
        _shortlist(tile, factors, sq_norms, found)

        for lane in range(lanes):
            at = np.uintp(start + lane)
            winner, runner = int(found[1, lane]), int(found[3, lane])
            best = sq_distance(points, rows[at], centroids, winner)
            # The product errs by under (width + 4) roundings of (|x| + |c|)². A centroid at
            # distance r has |c| <= |x| + r, so that square is at most 6|x|² + 3r².
            sq_norm = np.float64(found[4, lane])
            second = found[2, lane] + sq_norm
            error = (width + 6) * ROUNDING * (6 * sq_norm + 3 * abs(second)) + UNDERFLOW
            second = (second - error) * sq_unscale
            if not (best < second and sq_norm < OVERFLOW):
                winner, best, runner, second = _decide(points, rows[at], centroids)
            labels[at], sq_best[at], runners[at], sq_second[at] = winner, best, runner, second
    return labels, sq_best, runners, sq_second
