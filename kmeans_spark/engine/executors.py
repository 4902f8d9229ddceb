"""A first, tiny job that finds out whether the executors' Python can run ours."""

import re
from collections.abc import Iterable

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext

import kmeans_spark
from kmeans_spark.engine.rdd import described
from kmeans_spark.errors import KMeansError

REQUIRED = ("kmeans_spark", "numba", "numpy", "pandas", "pyarrow", "scipy")

_CURE = (
    "Ship the environment that scripts/package builds: give spark-submit "
    "`--archives kmeans-spark.tar.gz#environment` and "
    "`--conf spark.pyspark.python=./environment/bin/python`. See docs/clusters.md."
)


def check_executors(context: SparkContext, required: tuple[str, ...] = REQUIRED) -> None:
    """Raises, saying what to ship, unless an executor has `required` and this very release."""
    release = kmeans_spark.__version__

    # Nested, so that it travels by value to a Python that may not have this package.
    def faults(rows: Iterable[int]) -> list[str]:
        import importlib.util
        import sys

        list(rows)  # PySpark reuses a worker only if it has read its input
        if missing := [name for name in required if not importlib.util.find_spec(name)]:
            return [f"The executors' Python ({sys.executable}) lacks {', '.join(missing)}."]
        if (theirs := importlib.import_module("kmeans_spark").__version__) != release:
            return [f"The executors have kmeans-spark {theirs}, and the driver has {release}."]
        return []

    try:
        with described(context, "Check the executors' Python"):
            found = context.parallelize([0], 1).mapPartitions(faults).collect()
    except Py4JJavaError as error:
        if not (reason := python_failure(error.java_exception.toString())):
            raise
        raise KMeansError(f"The executors cannot run Python: {reason}", _CURE) from error
    if found:
        raise KMeansError(found[0], _CURE)


def python_failure(trace: str) -> str | None:
    """The line of a failed job's trace that says why its Python did not start, if one does."""
    found = re.search(
        r"(Cannot run program|Python in worker has different|No module named).*", trace
    )
    return found[0] if found else None
