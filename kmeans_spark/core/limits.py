"""The sizes past which a fit is refused."""

from kmeans_spark.errors import DataError

MAX_VALUE = 1e100  # with MAX_WEIGHT, keeps every sum of weighted squares finite
MAX_WEIGHT = 1e50
MAX_K = 100_000
MAX_CELLS = 1 << 26  # k x columns: 512 MB of centroids, which the driver and every task hold


def check_size(k: int, columns: int) -> None:
    if k > MAX_K:
        raise DataError(f"k may be at most {MAX_K:,}, not {k:,}.", "Choose a smaller k.")
    if k * columns > MAX_CELLS:
        raise DataError(
            f"k x columns may be at most {MAX_CELLS:,}, not {k:,} x {columns:,}.",
            "Choose a smaller k or fewer columns.",
        )
