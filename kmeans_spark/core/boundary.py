"""The boundary set: the rows most likely to change cluster, brought to the driver.

There Lloyd runs on them with all other rows frozen in their sums, so that hundreds of iterations
cost one pass. The SSE cannot rise, and the next pass checks the result on every row.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kmeans_spark.core.arrays import Floats
from kmeans_spark.core.blocks import Nearest
from kmeans_spark.core.geometry import sq_shifts
from kmeans_spark.core.picking import Picker
from kmeans_spark.core.points import BoundedStep, Meter, settle
from kmeans_spark.core.sampling import Sample
from kmeans_spark.core.sums import Sums
from kmeans_spark.core.survey import Survey

ITERATIONS = 2000
SHARE = 0.05  # sending more of the rows costs more than the passes that it saves
CHEAP_BYTES = 12 << 20  # unless they are no more than this
CALM = 0.1  # the pace of a centroid at rest, as a share of the mean pace


def boundary_rows(survey: Survey, sample: Sample, budget_bytes: float) -> int:
    """How many rows a pass should bring: what the budget leaves, unless a pass is cheaper."""
    worthwhile = max(survey.extent.rows * SHARE, CHEAP_BYTES / survey.row_bytes)
    return int(max(min(budget_bytes / survey.row_bytes - len(sample.points), worthwhile), 0))


@dataclass(frozen=True)
class Margins:
    """Scores a row by how long its label should last: its margin over its two centroids' pace."""

    pace: Floats  # (k,)
    limit: int
    ceiling: float = np.inf

    def scores(self, found: Nearest) -> Floats:
        margins = np.sqrt(found.sq_floors) - np.sqrt(found.sq_distances)
        return margins / (self.pace[found.labels] + self.pace[found.runners])


@dataclass
class Boundary:
    sample: Sample
    limit: int  # rows; 0 gives the textbook algorithm
    pace: Floats | None = None  # how far each centroid has lately moved, relative to the others
    most_held: int = 0

    def margins(self, centroids: Floats) -> Margins | None:
        """The rule that picks about `limit` rows, as far as the sample can tell."""
        if not self.limit or len(centroids) == 1:
            return None
        pace = np.ones(len(centroids)) if self.pace is None else self.pace
        scores = Margins(pace, self.limit).scores(self.sample.points.nearest(centroids))
        order = np.argsort(scores, kind="stable")
        counts = np.cumsum(self.sample.multiples[order])
        if counts[-1] <= self.limit:
            return Margins(pace, self.limit)
        # Near zero the scores are spread evenly, so scale from a rank that is not mere noise.
        rank = min(max(int(np.searchsorted(counts, self.limit)), 50), len(order) - 1)
        ceiling = scores[order[rank]] * 0.95 * self.limit / counts[rank]
        return Margins(pace, self.limit, float(np.nextafter(ceiling, np.inf)))

    def settle(
        self, centroids: Floats, means: Floats, frozen: tuple[Sums, Picker] | None
    ) -> Floats:
        """The centroids to follow `centroids`, whose pass gave `means` and the frozen rows."""
        picked = frozen[1].finish()[0] if frozen else None
        if not frozen or not picked:
            return means
        geometry, copies = self.sample.points.geometry, picked.copies.astype(np.float64)
        step = BoundedStep(picked.block, geometry, frozen[0], picked.labels, Meter(), copies)
        settled = settle(step, means, ITERATIONS).statistics.means
        self.most_held = max(self.most_held, len(picked))
        shifts = np.sqrt(sq_shifts(centroids, settled))
        self.pace = shifts / shifts.mean() + CALM if shifts.any() else None
        return settled
