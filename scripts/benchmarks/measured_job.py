"""The command line, which then prints its own peak memory. Needs Linux.

getrusage would not do: under spark-submit it starts from the peak of the JVM that started Python.
"""

import sys
from pathlib import Path

from kmeans_spark.cli import main

exit_code = main()
print(Path("/proc/self/status").read_text())
sys.exit(exit_code)
