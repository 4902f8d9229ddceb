"""What an MLlib user writes: mllib_job.py MASTER INPUT K OUT, from TSV to centroids and labels."""

import sys
from pathlib import Path

import numpy as np
from pyspark.ml.clustering import KMeans
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

master, source, k, out = sys.argv[1:]
settings = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "8g",
    "spark.ui.enabled": "false",
}
spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
table = spark.read.csv(source, sep="\t", inferSchema=True)
frame = VectorAssembler(inputCols=table.columns, outputCol="features").transform(table).cache()
model = KMeans(k=int(k)).fit(frame)
model.transform(frame).drop("features").write.csv(f"{out}/assignments", sep="\t")
np.savetxt(Path(out, "centroids.tsv"), model.clusterCenters(), delimiter="\t")
spark.stop()
