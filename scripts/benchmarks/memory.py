"""Peak resident memory of the driver and one executor, sized as in conf/spark-submit.properties."""

import argparse
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
from harness import DATA, ROOT, print_table, spark_submit, streamed
from workloads import WORKLOADS

SPARK = (
    *("--master", "local-cluster[1,4,4096]"),
    *("--properties-file", ROOT / "conf/spark-submit.properties"),
    *("--conf", "spark.pyspark.python=python", "--conf", "spark.ui.enabled=false"),
)
# Each part, by a word of its command line. YARN adds up resident sizes in the same way.
PARTS = {
    "Driver JVM": "SparkSubmit",
    "Driver Python": "kmeans_job.py",
    "Executor JVM": "ExecutorBackend",
    "Executor Python": "pyspark.daemon",
}


def resident_megabytes():
    sizes = Counter()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            command = " ".join(process.cmdline())
            part = next((part for part, word in PARTS.items() if word in command), None)
            sizes[part] += process.memory_info().rss >> 20
    return sizes


def peaks(workload):
    highest = Counter()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        fit = ("fit", workload.tsv(DATA), "-k", workload.k, "-o", f"{scratch}/out", "--report")
        job = pool.submit(spark_submit, *SPARK, ROOT / "jobs/kmeans_job.py", *fit)
        while not job.done():
            highest |= resident_megabytes()
            time.sleep(0.2)
        job.result()
    return streamed(workload.name, *(f"{highest[part]:,}" for part in PARTS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    rows = [peaks(WORKLOADS[name]) for name in parser.parse_args().workloads]
    print_table(["Workload", *(f"{part}, MB" for part in PARTS)], rows)
