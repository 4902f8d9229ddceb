"""Times the Estimator beside MLlib's, from a cached DataFrame of Vectors.

MLlib's fit is its default one, of at most 20 iterations. Ours runs to convergence, and its time
includes the conversion to blocks. Both transforms use the same centers.
"""

import argparse
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse
from harness import (
    DATA,
    faster_solver,
    mllib,
    print_table,
    session,
    sse,
    timed,
    transform_seconds,
    users_session,
    vectors,
)
from pyspark.ml.linalg import VectorUDT
from pyspark.sql.types import StructType
from workloads import WORKLOADS

from kmeans_spark import KMeans


@dataclass(frozen=True)
class Text:
    """Hashed word counts, scaled to unit length.

    Words follow Zipf's law: half of them in an order that all share, and half in their topic's.
    """

    name: str = "text"
    rows: int = 200_000
    columns: int = 2**18
    k: int = 20
    topics: int = 30
    vocabulary: int = 100_000
    length: int = 80

    def points(self):
        rng = np.random.default_rng(0)
        zipf = 1 / np.arange(10, self.vocabulary + 10)
        ranks = rng.choice(self.vocabulary, (self.rows, self.length), p=zipf / zipf.sum())
        orders = np.array([rng.permutation(self.vocabulary) for _ in range(self.topics)])
        topics = rng.choice(self.topics, (self.rows, 1), p=rng.dirichlet(np.ones(self.topics)))
        words = np.where(rng.random(ranks.shape) < 0.5, ranks, orders[topics, ranks]).ravel()
        hashes = rng.integers(self.columns, size=self.vocabulary)
        cells = np.repeat(np.arange(self.rows), self.length), hashes[words]
        counts = scipy.sparse.csr_matrix((np.ones(len(words)), cells), (self.rows, self.columns))
        counts.data /= np.repeat(scipy.sparse.linalg.norm(counts, axis=1), np.diff(counts.indptr))
        return counts


TEXT = Text()


@contextmanager
def sparse_vectors(spark, points):
    """A CSR matrix as a cached DataFrame, by way of the struct in which Spark stores a Vector."""
    rows, width = points.shape
    fields = {
        "type": np.zeros(rows, np.int8),
        "size": np.full(rows, width, np.int32),
        "indices": pa.ListArray.from_arrays(points.indptr, points.indices),
        "values": pa.ListArray.from_arrays(points.indptr, points.data),
    }
    table = pa.table({"features": pa.table(fields).to_struct_array()})
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(table, f"{folder}/text.parquet", row_group_size=10_000)
        frame = spark.read.schema(StructType().add("features", VectorUDT())).parquet(folder).cache()
        frame.count()
        yield frame
        frame.unpersist(blocking=True)


def open_frame(spark, workload):
    if workload is TEXT:
        return sparse_vectors(spark, workload.points())
    return vectors(spark, workload.tsv(DATA), workload.columns)


def sse_of(workload, model):
    centers = np.array(model.clusterCenters())
    if workload is not TEXT:
        return sse(workload.chunks(), centers)
    scores = (centers**2).sum(axis=1) - 2 * (workload.points() @ centers.T)
    return workload.rows + scores.min(axis=1).sum()


def time_fits(frame, workload):
    # Neither side pays for its first use: faster_solver warms MLlib up, and a small fit ours.
    solver, _ = faster_solver(frame, workload.k)
    KMeans(k=3).fit(frame.limit(20_000))
    their_seconds, theirs = timed(mllib, frame, workload.k, solver=solver)
    seconds, ours = timed(KMeans(k=workload.k).fit, frame)
    return [
        f"{their_seconds:.1f} s ({solver}; SSE {sse_of(workload, theirs):,.0f})",
        f"{seconds:.1f} s ({ours.summary.numPasses} passes; SSE {sse_of(workload, ours):,.0f})",
    ]


def time_transforms(frame, workload):
    ours = KMeans(k=workload.k, refine="off").fit(frame.limit(20_000))
    return [f"{seconds:.2f} s" for seconds in transform_seconds(frame, ours)]


def main():
    workloads, parts = (
        {**WORKLOADS, TEXT.name: TEXT},
        {"fit": time_fits, "transform": time_transforms},
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=workloads, default=list(workloads))
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--connect", action="store_true", help="through Spark Connect")
    args = parser.parse_args()

    rows = []
    with users_session(connect=True) if args.connect else session() as spark:
        for name in args.workloads:
            with open_frame(spark, workloads[name]) as frame:
                for part in args.parts:
                    rows.append([name, part, *parts[part](frame, workloads[name])])
                    print(*rows[-1], file=sys.stderr)
    print_table(["", "", "MLlib", "ours"], rows)


if __name__ == "__main__":
    main()
