"""The numerics: NumPy and numba, never pyspark."""
