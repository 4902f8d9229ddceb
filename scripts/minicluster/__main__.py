"""HDFS, YARN, a Spark standalone master and two workers, on loopback."""

import argparse
import shlex
import shutil
from pathlib import Path

import daemons


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/cluster", description=__doc__)
    parser.add_argument("action", choices=["start", "stop"])
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/cluster"))
    parser.add_argument("--hadoop-jars", type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    folder = args.folder.resolve()

    if args.action == "stop":
        daemons.stop(folder)
        return
    if daemons.running(folder):
        raise SystemExit(f"A cluster is running in {folder}. Stop it first.")
    if (folder / "pids").is_dir() and (folder / "conf" / "yarn-site.xml").is_file():
        shutil.rmtree(folder)
    if any(folder.glob("*")):
        raise SystemExit(f"{folder} holds files that are no test cluster's. Name another folder.")
    ports = daemons.start(folder, args.hadoop_jars)
    print(f"export SPARK_CONF_DIR={shlex.quote(str(folder / 'conf'))}")
    print(f"export HDFS_URL={ports.hdfs_url}")


main()
