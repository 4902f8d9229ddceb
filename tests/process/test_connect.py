"""The Estimator against a Spark Connect server in another process."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pyspark
import pytest

pytestmark = pytest.mark.skipif(pyspark.__version__ < "4", reason="Connect needs PySpark 4")

ROOT = Path(__file__).parents[2]
LOOPBACK = "127.0.0.1"


def listening(port):
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK, port)) == 0


@pytest.fixture
def server(tmp_path):
    with socket.create_server((LOOPBACK, 0)) as placeholder:
        port = placeholder.getsockname()[1]
    settings = {
        "spark.connect.grpc.binding.address": LOOPBACK,
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": LOOPBACK,
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.shuffle.partitions": 2,
        "spark.ui.enabled": "false",
    }
    home = Path(pyspark.__file__).parent
    command = [home / "bin/spark-submit", "--master", "local[2]"]
    command += [f"--conf={name}={value}" for name, value in settings.items()]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    env = {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": LOOPBACK, "PYSPARK_PYTHON": sys.executable}
    log = tmp_path / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=tmp_path, env=os.environ | env, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 120
        while not listening(port):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield f"sc://{LOOPBACK}:{port}"
    finally:
        process.terminate()
        process.wait()


def test_the_tests_marked_connect_pass_without_a_jvm_in_the_client(server):
    # A client of its own, since one process cannot hold a classic session and a remote one.
    client = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "connect", "tests/spark/ml"],
        cwd=ROOT,
        env=os.environ | {"SPARK_REMOTE": server},
        capture_output=True,
        text=True,
    )

    assert client.returncode == 0, client.stdout + client.stderr
    assert "skipped" not in client.stdout.splitlines()[-1]
