"""Times each option, input and interface on a small and a large table, beside MLlib.

MLlib's fit is its default one, of at most 20 iterations, and ours runs to convergence. Nothing else
should be running.
"""

import argparse
import multiprocessing
import statistics
import sys
from dataclasses import replace
from functools import partial

import interfaces
from cases import COMMAND_CASES, FILES, Case
from harness import DATA, MASTER, mllib, print_table, run, streamed, timed, vectors
from pyspark.ml.evaluation import ClusteringEvaluator
from workloads import FRESH, TAB

SIZES = ("small", "large")
KS = range(2, 31)
START_AND_STOP = f"""
from pyspark.sql import SparkSession
builder = SparkSession.builder.master("{MASTER}").config("spark.ui.enabled", "false")
builder.config("spark.driver.host", "127.0.0.1").getOrCreate().stop()
"""


def time_cases(title, opened, args, usual=None):
    """A table for each size. `usual` names the cases to run where `--cases` does not."""
    workloads = {"small": interfaces.SMALL, "large": FRESH.scaled(args.times)}
    with opened() as interface:
        wanted = {"plain", *(args.cases or usual or interface.cases)}
        cases = [case for name, case in interface.cases.items() if name in wanted]
        for workload in map(workloads.get, args.sizes):
            heading = f"{title}, {workload.rows:,} rows"
            header = streamed(heading, "ours", "passes", "of plain", "MLlib", "times as fast")
            rows, plain = [], None
            for case in cases:
                timing = interface.time(case, workload)
                plain = plain or timing
                rows.append(streamed(case.title, *compared(timing, plain)))
            print_table(header, rows)


def compared(timing, plain):
    ours = f"{timing.ours:.2f} s", timing.passes, f"{timing.ours / plain.ours:.1f}x"
    if timing.mllib is None:
        return *ours, "", ""
    return *ours, f"{timing.mllib:.2f} s", f"{timing.mllib / timing.ours:.1f}x"


def time_choosing(args):
    """Each side reads the table once and writes no labels."""
    workload = replace(TAB.scaled(args.times), k=KS[-1])
    rows = []
    with interfaces.warm_session() as interface:

        def ours(k):
            case = Case(k, f"-k {k} --no-assignments", mllib=None)
            return interface.time(case, workload).ours

        def add(title, seconds, base):
            rows.append(streamed(title, f"{seconds:.1f} s", f"{seconds / base:.2f}x"))

        span = f"{KS[0]}..{KS[-1]}"
        swept = ours(span)
        add(f"`-k {span}`", swept, swept)
        add(f"`-k {KS[-1]}`", ours(str(KS[-1])), swept)
        if args.mllib_loop:
            seconds, _ = timed(mllib_loop, interface.spark, workload)
            add("MLlib's loop with `ClusteringEvaluator`", seconds, swept)
    print_table([f"Choosing k on tab, {workload.rows:,} rows", "time", "of the range"], rows)


def mllib_loop(spark, workload):
    with vectors(spark, workload.tsv(DATA), workload.columns) as frame:
        for k in KS:
            silhouette = ClusteringEvaluator().evaluate(mllib(frame, k).transform(frame))
            streamed(f"MLlib, k = {k}", f"silhouette {silhouette:.3f}")


def time_start_up(args):
    """The median of three turns."""
    workload, case = replace(FRESH, rows=80, columns=2, k=4), Case("80 rows", mllib=None)
    turns = []
    with interfaces.processes() as interface:
        for _ in range(3):
            bare, _ = timed(run, sys.executable, "-c", START_AND_STOP)
            turns.append((bare, interface.time(case, workload).ours))
            streamed("Spark alone, then 80 rows", *(f"{seconds:.1f} s" for seconds in turns[-1]))
    bare, ours = map(statistics.median, zip(*turns, strict=True))
    row = f"{bare:.1f} s", f"{ours:.1f} s", f"{ours / bare:.2f}x"
    print_table(["Starting and stopping Spark", "The command on 80 rows", "ratio"], [row])


PARTS = {
    "session": partial(time_cases, "In a running Spark", interfaces.warm_session),
    "process": partial(time_cases, "As a process", interfaces.processes, usual=["plain"]),
    "submit": partial(time_cases, "By spark-submit", interfaces.cluster, usual=["plain"]),
    "estimator": partial(time_cases, "The Estimator", interfaces.estimators),
    "connect": partial(time_cases, "Spark Connect", partial(interfaces.estimators, connect=True)),
    "choosing": time_choosing,
    "start-up": time_start_up,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--cases",
        nargs="+",
        choices=COMMAND_CASES,
        help="to run beside plain; by default none for process and submit, and all elsewhere",
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--times", type=float, default=1, help="multiplies the large tables' rows")
    parser.add_argument("--mllib-loop", action="store_true", help="in choosing; takes minutes")
    args = parser.parse_args()
    if FRESH.scaled(args.times).rows < FILES:
        parser.error(f"--times must be at least {FILES / FRESH.rows}; got {args.times}")

    failed = []
    for name in args.parts:
        # A Spark session leaves settings in its process that the next kind of session would take.
        part = multiprocessing.get_context("spawn").Process(target=PARTS[name], args=[args])
        part.start()
        part.join()
        if part.exitcode:
            failed.append(name)
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
