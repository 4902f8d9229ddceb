"""The spark-submit lines of docs/clusters.md, on nodes whose Python has none of our packages."""

import ipaddress
import subprocess

import psutil
import pytest

from kmeans_spark.cli import main
from tests.support.commands import ROOT
from tests.support.submit import (
    assert_same_assignments,
    assert_same_fit,
    finish,
    summary_of,
)

MODES = {
    "standalone-client": [],
    "yarn-client": ["--master", "yarn"],
    "yarn-cluster": ["--master", "yarn", "--deploy-mode", "cluster"],
}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """The folder that jobs are submitted from: the archive, and a copy unpacked for the driver."""
    folder = tmp_path_factory.mktemp("gateway")
    archive, unpacked = folder / "kmeans-spark.tar.gz", folder / "environment"
    subprocess.run([ROOT / "scripts/package", archive], check=True)
    unpacked.mkdir()
    subprocess.run(["tar", "-xzf", archive, "-C", unpacked], check=True)
    return folder


@pytest.fixture(scope="module")
def shipping(cluster, gateway):
    archive = cluster.upload(gateway / "kmeans-spark.tar.gz")
    properties = ROOT / "conf/spark-submit.properties"
    # --properties-file hides spark-defaults.conf, which holds the cluster's own settings.
    return [
        *("--load-spark-defaults", "--properties-file", properties),
        *("--archives", f"{archive}#environment"),
    ]


def test_the_daemons_listen_on_loopback_alone(cluster):
    for name, daemon in cluster.daemons().items():
        listeners = [each for each in daemon.net_connections() if each.status == psutil.CONN_LISTEN]
        addresses = {
            ipaddress.ip_address(each.laddr.ip.removeprefix("::ffff:")) for each in listeners
        }
        assert addresses, name
        assert all(address.is_loopback for address in addresses), (name, addresses)


@pytest.mark.parametrize("mode", MODES)
def test_a_warm_fit_on_hdfs_gives_what_local_mode_gives(
    cluster, gateway, shipping, second_night, mode, tmp_path
):
    assert cluster.blocks(second_night.rows) >= 3
    out, status = f"{cluster.hdfs}/{mode}/out", f"{cluster.hdfs}/{mode}/status.json"
    arguments = [*second_night.arguments, "-o", out, "--status-file", status, "--report"]

    with cluster.submit([*MODES[mode], *shipping], arguments, gateway) as process:
        finish(process)

    result = cluster.download(out, tmp_path / "out")
    assert_same_fit(result, second_night.expected)
    assert summary_of(result)["drift"] == summary_of(second_night.expected)["drift"]
    assert (result / "report.html").exists()
    assert cluster.read_json(status)["exit_code"] == 0
    left = [entry.name for entry in cluster.files.list(f"{cluster.hdfs}/{mode}")]
    assert left == ["out", "status.json"]


def test_predict_with_model_input_and_output_on_hdfs_repeats_the_fit(
    cluster, second_night, tmp_path
):
    model, out = cluster.upload(second_night.expected), f"{cluster.hdfs}/predicted"

    assert main(["predict", second_night.rows, "--model", model, "-o", out]) == 0

    assert_same_assignments(cluster.download(out, tmp_path / "out"), second_night.expected)


def test_the_status_file_has_the_exit_code_that_yarn_hides(cluster, gateway, shipping, tmp_path):
    rows = tmp_path / "broken.tsv"
    rows.write_text("1\t2\n3\t4\n5\tNaN\n7\t8\n")
    # With no scheme, paths are on the cluster's default file system.
    arguments = ["fit", cluster.upload(rows), "-k", "2", "-o", "/no", "--status-file", "/no.json"]

    with cluster.submit([*MODES["yarn-cluster"], *shipping], arguments, gateway) as process:
        finish(process, exit_code=1)

    status = cluster.read_json(f"{cluster.hdfs}/no.json")
    assert status["exit_code"] == 3
    assert "broken.tsv" in status["cause"]
    assert "--bad-rows" in status["cure"]
    assert not cluster.files.exists(f"{cluster.hdfs}/no")


def test_executors_without_our_packages_are_told_what_to_ship(cluster, gateway, first_night):
    pythons = [
        "--conf=spark.pyspark.driver.python=./environment/bin/python",
        "--conf=spark.pyspark.python=python3",
    ]
    arguments = [*first_night.arguments, "-o", f"{cluster.hdfs}/unshipped"]

    with cluster.submit(pythons, arguments, gateway) as process:
        printed = finish(process, exit_code=1)

    assert "lacks kmeans_spark, numba" in printed
    assert "scripts/package" in printed
    assert "Traceback" not in printed
