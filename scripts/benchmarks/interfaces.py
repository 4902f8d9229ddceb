"""The ways to run a job. Each times a case on a workload, for us and for MLlib."""

import io
import json
import sys
import tempfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from uuid import uuid4

import mllib_job
from cases import COMMAND_CASES, ESTIMATOR_CASES, FILES
from harness import (
    DATA,
    MASTER,
    ROOT,
    SPARK_HOME,
    run,
    session,
    spark_submit,
    summary_of,
    timed,
    transform_seconds,
    users_session,
)
from pyspark.ml.feature import VectorAssembler
from workloads import FRESH

from kmeans_spark import KMeans, cli

SMALL = replace(FRESH, rows=FILES)


@dataclass(frozen=True)
class Timing:
    ours: float
    mllib: float | None
    passes: int


class Processes:
    """Each job is a process of its own, which starts Spark. Subclasses start jobs otherwise."""

    cases = COMMAND_CASES

    def __init__(self, scratch):
        self.scratch = scratch

    def time(self, case, workload):
        source, out = self.upload(workload.stored(DATA, *case.stored)), self.new_folder()
        command, keywords = ["fit", source, "-k", str(workload.k)], case.mllib
        if case.predicts:
            our_model, their_model = self.saved_models()
            command, keywords = ["predict", source, "--model", our_model], {"load": their_model}
        seconds, _ = timed(self.ours, *command, "-o", out, *case.flags.split())
        summary = self.summary(out)
        if (read := summary["rows"] + summary["rejected"]) != workload.rows:
            raise RuntimeError(f"{case.title}: read {read} of {workload.rows} rows")
        if keywords is None:
            return Timing(seconds, None, summary["passes"])
        theirs, _ = timed(self.theirs, source, workload.k, self.new_folder(), keywords)
        return Timing(seconds, theirs, summary["passes"])

    def saved_models(self):
        source, ours, theirs = self.upload(SMALL.tsv(DATA)), self.new_folder(), self.new_folder()
        self.ours("fit", source, "-k", str(SMALL.k), "-o", ours)
        self.theirs(source, SMALL.k, theirs, {"save": theirs, "write": None, "maxIter": 1})
        return ours, theirs

    def new_folder(self):
        return f"{self.scratch}/{uuid4().hex}"

    def upload(self, path):
        return str(path)

    def summary(self, out):
        return summary_of(out)

    def ours(self, *arguments):
        run(sys.executable, "-m", "kmeans_spark", *arguments, "--master", MASTER)

    def theirs(self, source, k, out, keywords):
        run(sys.executable, mllib_job.__file__, MASTER, source, k, out, json.dumps(keywords))


class WarmSession(Processes):
    """The command line and MLlib's script, as calls inside one running Spark."""

    def __init__(self, scratch, spark):
        super().__init__(scratch)
        self.spark = spark

    def ours(self, *arguments):
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as log:
            if cli.main(arguments):
                raise RuntimeError(f"{' '.join(arguments)} failed:\n{log.getvalue()[-3000:]}")

    def theirs(self, source, k, out, keywords):
        mllib_job.cluster(self.spark, source, k, out, **keywords)
        self.spark.catalog.clearCache()


class Cluster(Processes):
    """spark-submit to the standalone master, from HDFS to HDFS. The nodes use this Python."""

    def __init__(self, hdfs, conf):
        super().__init__(hdfs)
        self.environment = {"SPARK_CONF_DIR": str(conf)}
        defaults = (conf / "spark-defaults.conf").read_text().splitlines()
        self.master = dict(line.split(maxsplit=1) for line in defaults)["spark.master"]

    def upload(self, path):
        uri = f"{self.new_folder()}-{path.name}"
        self.hdfs("-put", path, uri)
        return uri

    def summary(self, out):
        return json.loads(self.hdfs("-cat", f"{out}/summary.json"))

    def ours(self, *arguments):
        self.submit(ROOT / "jobs/kmeans_job.py", *arguments)

    def theirs(self, source, k, out, keywords):
        self.submit(mllib_job.__file__, self.master, source, k, out, json.dumps(keywords))

    def submit(self, *arguments):
        spark_submit("--executor-memory", "3g", *arguments, **self.environment)

    def hdfs(self, *arguments):
        shell = SPARK_HOME / "bin/spark-class", "org.apache.hadoop.fs.FsShell"
        return run(*shell, *arguments, **self.environment)


class Estimators:
    """Both Estimators, on one cached DataFrame."""

    cases = ESTIMATOR_CASES

    def __init__(self, spark):
        self.spark = spark
        self.frame = cache(self.load)

    def load(self, workload):
        source = workload.stored(DATA, *COMMAND_CASES["weights"].stored)
        table = self.spark.read.csv(str(source), sep="\t", header=True, inferSchema=True)
        assembler = VectorAssembler(inputCols=table.drop("weight").columns, outputCol="features")
        frame = assembler.transform(table).select("features", "weight", "x0", "x1").cache()
        frame.count()
        return frame

    def time(self, case, workload):
        frame = self.frame(workload)
        if case.predicts:
            model = KMeans(k=SMALL.k).fit(self.frame(SMALL))
            theirs, ours = transform_seconds(frame, model)
            return Timing(ours, theirs, 1)
        seconds, model = timed(KMeans(k=workload.k, **case.params).fit, frame)
        if not case.in_mllib:
            return Timing(seconds, None, model.summary.numPasses)
        theirs, _ = timed(mllib_job.fit, frame, workload.k, **case.params)
        return Timing(seconds, theirs, model.summary.numPasses)


def warmed(interface):
    """Neither side should pay for its first use, and the JVM compiles only what has run often."""
    for workload in (replace(FRESH, rows=50_000), SMALL, SMALL):
        interface.time(interface.cases["plain"], workload)
    return interface


@contextmanager
def warm_session():
    with tempfile.TemporaryDirectory() as scratch, session() as spark:
        yield warmed(WarmSession(scratch, spark))


@contextmanager
def processes():
    with tempfile.TemporaryDirectory() as scratch:
        yield Processes(scratch)


@contextmanager
def cluster():
    script = ROOT / "scripts/cluster"
    with tempfile.TemporaryDirectory() as folder:
        exports = run(script, "start", folder)
        try:
            yield Cluster(exports.partition("HDFS_URL=")[2].strip(), Path(folder, "conf"))
        finally:
            run(script, "stop", folder)


@contextmanager
def estimators(connect=False):
    with users_session(connect) as spark:
        yield warmed(Estimators(spark))
