"""What an MLlib user writes, from a table to labelled rows and printed centroids.

Usage: mllib_job.py MASTER INPUT K OUT [JSON of the keywords of `cluster`]
"""

import json
import sys

import numpy as np
from pyspark.ml.clustering import KMeans, KMeansModel
from pyspark.ml.feature import StandardScaler, VectorAssembler
from pyspark.sql import SparkSession

SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "8g",
    "spark.ui.enabled": "false",
}
TSV = {"format": "csv", "sep": "\t"}


def cluster(
    spark, source, k, out, *, read=TSV, write=TSV, bad_rows="error", load=None, save=None, **params
):
    """Fits, or loads a model, and writes the labels. The features are the columns of doubles."""
    table = spark.read.load(source, inferSchema=True, **read)
    names = [name for name, kind in table.dtypes if kind == "double"]
    assembler = VectorAssembler(inputCols=names, outputCol="features", handleInvalid=bad_rows)
    frame = assembler.transform(table)
    if load:
        model = KMeansModel.load(load)
    else:
        frame, model = fit(frame.cache(), k, **params)
    if save:
        model.save(save)
    if write:
        labelled = model.transform(frame).select(*table.columns, "prediction")
        labelled.write.save(f"{out}/assignments", **write)
    return model.clusterCenters()


def fit(frame, k, standardize=False, **params):
    """The frame that the model reads, and the model."""
    if standardize:
        scaler = StandardScaler(inputCol="features", outputCol="scaled", withMean=True)
        frame, params = scaler.fit(frame).transform(frame), params | {"featuresCol": "scaled"}
    return frame, KMeans(k=k, **params).fit(frame)


def main(master, source, k, out, keywords="{}"):
    with SparkSession.builder.master(master).config(map=SETTINGS).getOrCreate() as spark:
        centroids = cluster(spark, source, int(k), out, **json.loads(keywords))
    np.savetxt(sys.stdout, centroids, delimiter="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
