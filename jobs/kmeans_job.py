"""The file to give to spark-submit. It takes the same arguments as `kmeans-spark`."""

import sys
from importlib.util import find_spec

if __name__ == "__main__":
    if find_spec("kmeans_spark") is None:
        sys.exit(
            f"error: The driver's Python, {sys.executable}, does not have kmeans-spark.\n"
            "Install it there, or ship the archive that scripts/package builds "
            "(see docs/clusters.md)."
        )
    from kmeans_spark.cli import main

    # YARN fails the application only if the driver's Python exits with a code other than 0.
    sys.exit(main())
