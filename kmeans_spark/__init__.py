"""k-means for Spark that converges, escapes local minima and gives the same answer every time."""

__version__ = "0.1.0"
