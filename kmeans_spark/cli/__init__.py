"""The command line. Spark and NumPy are imported late, so that help and usage errors are quick."""

from kmeans_spark.cli.command import main

__all__ = ["main"]
