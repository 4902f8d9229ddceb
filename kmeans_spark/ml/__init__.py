"""The pyspark.ml front door: an Estimator and its Model."""
