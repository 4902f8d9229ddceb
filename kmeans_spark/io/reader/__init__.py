"""From paths to checked rows. `kmeans_spark.io.table` is the way in."""
