"""Small inputs for whole commands, and ways to run them in this process and look at the result."""

import numpy as np

from kmeans_spark.cli.config import read_options
from kmeans_spark.workflows.fit import fit
from kmeans_spark.workflows.predict import predict

CENTERS = np.array([[0.0, 0.0], [0.0, 1000.0], [30.0, 500.0]])


def blobs(sizes=(20, 30, 50), seed=0):
    """Rows around each of CENTERS in turn."""
    noise = np.random.default_rng(seed).normal(size=(sum(sizes), 2))
    return (np.repeat(CENTERS, sizes, axis=0) + noise).round(3)


def write_table(path, points, names=("x", "y")):
    np.savetxt(path, points, fmt="%.3f", delimiter="\t", header="\t".join(names), comments="")
    return path


def command(spark, *arguments):
    options = read_options([str(argument) for argument in arguments], None)
    return {"fit": fit, "predict": predict}[options.command](spark, options)


def contents(folder):
    """Every file below `folder`, with its bytes."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
