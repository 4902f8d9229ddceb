"""`python -m kmeans_spark` is the command line."""

import sys

from kmeans_spark.cli import main

if __name__ == "__main__":
    sys.exit(main())
