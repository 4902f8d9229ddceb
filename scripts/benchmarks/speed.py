"""Times a fit beside MLlib, scikit-learn and faiss, in one run. Nothing else should be running."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import faiss
import numpy as np
import sklearn.cluster
from harness import (
    DATA,
    MASTER,
    TO_CONVERGENCE,
    blocks,
    faster_solver,
    geometric_mean,
    iteration_seconds,
    mllib,
    print_table,
    session,
    sse,
    timed,
    vectors,
)
from workloads import WORKLOADS

from kmeans_spark import KMeans
from kmeans_spark.core.fit import fit
from kmeans_spark.options import Method

PARTS = ("iteration", "default", "converged", "memory", "small-budget", "command")
RATIOS = {
    "MLlib to convergence": "ours",
    "MLlib, 20 iterations": "ours",
    "scikit-learn to convergence": "ours",
    "faiss, 25 iterations": "ours",
    "one MLlib iteration": "one iteration of ours",
    "MLlib script": "our command",
}
ESTIMATOR_RATIOS = dict.fromkeys(list(RATIOS)[:2], "our Estimator")


class Sheet:
    """The seconds of each contender on each workload, and a note on each."""

    def __init__(self):
        self.seconds, self.notes = {}, {}

    def add(self, name, workload, seconds, note="", centroids=None):
        if centroids is not None:
            note += f"; SSE {sse(workload.chunks(), centroids):,.0f}"
        self.seconds.setdefault(name, {})[workload.name] = seconds
        self.notes[name, workload.name] = f"{seconds:.3g} s" + (f" ({note})" if note else "")
        print(f"{workload.name}, {name}: {self.notes[name, workload.name]}", file=sys.stderr)

    def print(self, names):
        rows = [[row, *(self.notes[row, name] for name in names)] for row in self.seconds]
        print_table(["", *names], rows)
        rows = []
        for theirs, ours in (*RATIOS.items(), *ESTIMATOR_RATIOS.items()):
            if theirs in self.seconds and ours in self.seconds:
                ratios = [self.seconds[theirs][name] / self.seconds[ours][name] for name in names]
                ratios.append(geometric_mean(ratios))
                rows.append([f"{ours} against {theirs}", *(f"{ratio:.1f}x" for ratio in ratios)])
        print_table(["times as fast", *names, "geometric mean"], rows)


def time_ours(spark, workload, parts, sheet):
    method = Method(k=range(workload.k, workload.k + 1))
    with blocks(spark, workload.tsv(DATA)) as dataset:

        def add(name, method):
            seconds, found = timed(fit, dataset, method)
            note = f"{found.passes} passes; driver held {found.driver_share:.2%}"
            sheet.add(name, workload, seconds, note, found.model.centers)

        textbook = replace(method, init="random", refine="off", algorithm="lloyd")
        seconds = iteration_seconds(lambda n: fit(dataset, replace(textbook, max_iter=n)))
        sheet.add("one iteration of ours", workload, seconds)
        add("ours", method)
        if "small-budget" in parts:
            megabytes = 0.0005 * workload.rows * (8 * workload.columns + 48) / 2**20
            add("ours, budget of 0.05%", replace(method, driver_budget=megabytes))


def time_mllib(spark, workload, parts, seeds, sheet):
    with vectors(spark, workload.tsv(DATA), workload.columns) as frame:
        solver, seconds = faster_solver(frame, workload.k)
        sheet.add("one MLlib iteration", workload, seconds, solver)

        def add(name, **params):
            seconds, model = timed(mllib, frame, workload.k, solver=solver, **params)
            note = f"{model.summary.numIter} iterations"
            sheet.add(name, workload, seconds, note, model.clusterCenters())

        if "default" in parts:
            add("MLlib, 20 iterations")
            seconds, model = timed(KMeans(k=workload.k).fit, frame)
            sheet.add("our Estimator", workload, seconds, "from Vectors", model.clusterCenters())
        for seed in range(seeds if "converged" in parts else 0):
            add("MLlib to convergence" + f", seed {seed}" * bool(seed), seed=seed, **TO_CONVERGENCE)


def time_in_memory(workload, sheet):
    points = workload.points()
    peer = sklearn.cluster.KMeans(workload.k, n_init=1, tol=0, max_iter=10_000, random_state=0)
    seconds, _ = timed(peer.fit, points)
    note = f"{peer.n_iter_} iterations"
    sheet.add("scikit-learn to convergence", workload, seconds, note, peer.cluster_centers_)

    # faiss would subsample.
    peer = faiss.Kmeans(workload.columns, workload.k, seed=0, max_points_per_centroid=len(points))
    seconds, _ = timed(peer.train, points.astype(np.float32))
    sheet.add("faiss, 25 iterations", workload, seconds, "float32", peer.centroids)


def time_commands(workload, sheet):
    source, k = workload.tsv(DATA), str(workload.k)
    commands = {
        "our command": ["-m", "kmeans_spark", "fit", source, "-k", k, "--master", MASTER, "-o"],
        "MLlib script": [Path(__file__).with_name("mllib_job.py"), MASTER, source, k],
    }
    for name, arguments in commands.items():
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, *arguments, f"{folder}/out"]
            seconds, _ = timed(subprocess.run, command, check=True, capture_output=True)
        sheet.add(name, workload, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--times", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--seeds", type=int, default=1, help="MLlib runs taken to convergence")
    args = parser.parse_args()
    workloads = [WORKLOADS[name] for name in args.workloads]
    workloads = [replace(workload, rows=int(workload.rows * args.times)) for workload in workloads]

    sheet = Sheet()
    with session() as spark:
        blas = spark._jvm.dev.ludovic.netlib.blas.NativeBLAS.getInstance()
        print(
            f"Spark {spark.version} on {MASTER}; MLlib's BLAS: {blas.getClass().getSimpleName()}\n"
        )
        for workload in workloads:
            time_ours(spark, workload, args.parts, sheet)
            if {"iteration", "default", "converged"} & set(args.parts):
                time_mllib(spark, workload, args.parts, args.seeds, sheet)
    for workload in workloads:
        if "memory" in args.parts:
            time_in_memory(workload, sheet)
        if "command" in args.parts:
            time_commands(workload, sheet)
    sheet.print(args.workloads)


if __name__ == "__main__":
    main()
