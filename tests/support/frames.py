"""Small DataFrames for the Estimator's tests."""

import numpy as np
from pyspark.ml.linalg import Vectors

# Three tight groups, of 4, 3 and 2 points.
POINTS = np.array(
    [[1, 0], [1, 1], [2, 0], [2, 1], [20, 20], [21, 21], [22, 22], [0, 30], [2, 30]], float
)
CENTERS = np.array([[1.5, 0.5], [21, 21], [1, 30]])
LABELS = [0, 0, 0, 0, 1, 1, 1, 2, 2]
SSE = 2 + 4 + 2


def sparse(point):
    return Vectors.sparse(len(point), np.flatnonzero(point), point[point != 0])


def vector_frame(spark, points, kinds=(Vectors.dense,)):
    """Columns `id` and `features`, whose rows take turns among these kinds of Vector."""
    rows = [(i, kinds[i % len(kinds)](point)) for i, point in enumerate(points)]
    return spark.createDataFrame(rows, ["id", "features"])


def column(frame, name):
    return [row[name] for row in sorted(frame.select("id", name).collect())]


def in_order(centers):
    return np.array(sorted(map(tuple, centers)))


def blobs(rows, width, groups, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, 4, (groups, width))
    return centres[rng.integers(groups, size=rows)] + rng.normal(size=(rows, width))


def documents(rows, width, topics, seed=0):
    """Word counts: each row takes five of its topic's twenty words."""
    rng = np.random.default_rng(seed)
    vocabularies = rng.choice(width, (topics, 20), replace=False)
    words = [rng.choice(vocabularies[i % topics], 5, replace=False) for i in range(rows)]
    return [Vectors.sparse(width, np.sort(each), np.ones(5)) for each in words]
