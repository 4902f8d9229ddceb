"""An empty cluster takes the farthest point of the worst cluster that has two distinct points."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kmeans_spark.core.arrays import Floats
from kmeans_spark.core.blocks import Block, Targets
from kmeans_spark.core.dataset import AllRows, Combined
from kmeans_spark.core.geometry import Geometry
from kmeans_spark.core.totals import Totals
from kmeans_spark.errors import DataError


class TooFewRowsError(DataError):
    """There are fewer distinct rows than clusters to fill."""

    def __init__(self, k: int, distinct: int) -> None:
        rows = "is only 1 distinct row" if distinct == 1 else f"are only {distinct:,} distinct rows"
        super().__init__(f"k is {k:,}, but there {rows}.", f"Choose a k of at most {distinct:,}.")
        self.distinct = distinct


def refill(rows: AllRows, centroids: Floats, means: Floats, weights: Floats) -> Floats:
    """The means, with a point for as many empty clusters as there are clusters to give one."""
    task = _FarthestTask(rows.geometry, Targets(centroids), Targets(means))
    results = rows.run(task, "find rows for the empty clusters")
    worst_first = np.argsort(-results["totals"].sse, kind="stable").tolist()
    hashes = {label: results.get(("hashes", label)) for label in worst_first}
    donors = [label for label, span in hashes.items() if span and span.value[0] != ~span.value[1]]
    if not donors:
        raise TooFewRowsError(len(means), int(np.count_nonzero(weights)))
    refilled = means.copy()
    for empty, donor in zip(np.flatnonzero(weights == 0), donors, strict=False):
        refilled[empty] = results["farthest", donor].point.dense()[0]
    return refilled


@dataclass(frozen=True)
class _Farthest:
    rank: tuple[float, int]  # the squared distance, then the hash to settle a tie
    point: Block

    def merge(self, other: _Farthest) -> _Farthest:
        return self if self.rank >= other.rank else other


@dataclass(frozen=True)
class _FarthestTask:
    geometry: Geometry
    centroids: Targets
    means: Targets

    def __call__(self, blocks: Iterator[Block]) -> Iterator[tuple[Hashable, Any]]:
        for block in blocks:
            if block.weights is not None:
                block = block.take(np.flatnonzero(block.weights))
            if not len(block):
                continue
            labels = self.geometry.nearest(block, self.centroids).labels
            sq_distances, hashes = block.sq_distances(self.means, labels), block.hashes()
            yield (
                "totals",
                Totals.of(labels, sq_distances, block.weights, len(self.means.centroids)),
            )
            order = np.argsort(labels, kind="stable")
            present, starts = np.unique(labels[order], return_index=True)
            for label, members in zip(present.tolist(), np.split(order, starts[1:]), strict=True):
                span = np.array([hashes[members].max(), ~hashes[members].min()])
                yield ("hashes", label), Combined(span, np.maximum)
                farthest = members[sq_distances[members] == sq_distances[members].max()]
                row = farthest[hashes[farthest].argmax()]
                rank = float(sq_distances[row]), int(hashes[row])
                yield ("farthest", label), _Farthest(rank, block.take(np.array([row])))
