"""What the benchmarks share: one Spark for all contenders, a stopwatch, an SSE judge, a table."""

import math
import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pyspark.ml.clustering import KMeans as MLlibKMeans
from pyspark.ml.feature import VectorAssembler

from kmeans_spark.core.geometry import Euclidean
from kmeans_spark.engine.session import spark_session
from kmeans_spark.io.table import list_inputs, open_table
from kmeans_spark.options import Reading, Running, Writing

MASTER = "local[2]"
DATA = Path(
    os.environ.get("KMEANS_BENCHMARK_DATA", Path(tempfile.gettempdir(), "kmeans-benchmark"))
)
TO_CONVERGENCE = {"tol": 0.0, "maxIter": 10_000}


def session():
    return spark_session(Running(master=MASTER))


def timed(function, *args, **kwargs):
    """The seconds that a call took, and its result."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


def geometric_mean(values):
    values = list(values)
    return math.exp(sum(map(math.log, values)) / len(values))


def sse(chunks, centroids):
    """In float64 and with NumPy alone, so that every contender has the same judge."""
    centroids, total = np.asarray(centroids, np.float64), 0.0
    origin = centroids.mean(axis=0)
    centred = centroids - origin
    for chunk in chunks:
        for points in np.array_split(chunk, len(chunk) // 5000 + 1):
            scores = (centred**2).sum(axis=1) - 2 * (points - origin) @ centred.T
            total += ((points - centroids[scores.argmin(axis=1)]) ** 2).sum()
    return total


@contextmanager
def blocks(spark, path):
    """A TSV file, read and cached as the command line does it."""
    files = list_inputs(spark, [str(path)])
    with open_table(spark, files, Reading(), Writing(), Euclidean()).load() as loaded:
        yield loaded.dataset


@contextmanager
def vectors(spark, path, columns):
    """A TSV file as a cached DataFrame of Vectors."""
    names = [f"x{column}" for column in range(columns)]
    table = spark.read.csv(str(path), sep="\t", schema=", ".join(f"{n} double" for n in names))
    frame = VectorAssembler(inputCols=names, outputCol="features").transform(table)
    frame = frame.select("features").cache()
    frame.count()
    try:
        yield frame
    finally:
        frame.unpersist(blocking=True)


def mllib(frame, k, **params):
    return MLlibKMeans(k=k, **{"seed": 0, **params}).fit(frame)


def iteration_seconds(fit_for, short=2, long=10):
    """The cost of one iteration, without the start: the slope between two fits' times."""
    fit_for(1)
    return (timed(fit_for, long)[0] - timed(fit_for, short)[0]) / (long - short)


def faster_solver(frame, k):
    """MLlib's faster solver for this data, and its seconds for an iteration."""
    seconds = {
        solver: iteration_seconds(
            lambda n, solver=solver: mllib(
                frame, k, solver=solver, initMode="random", maxIter=n, tol=0.0
            ),
            short=1,
            long=5,
        )
        for solver in ("block", "row")
    }
    return min(seconds.items(), key=lambda item: item[1])


def print_table(header, rows):
    """In Markdown."""
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()
