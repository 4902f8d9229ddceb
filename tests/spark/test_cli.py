"""Whole commands through `main`, which borrows the tests' Spark."""

import json

import pytest

from kmeans_spark.cli import main
from tests.support.commands import ROOT

EXAMPLE = ROOT / "examples/customers.tsv"


@pytest.fixture
def run(spark, tmp_path, capsys):
    """Gives the exit code, standard output and standard error, and checks the status file."""

    def command(*arguments):
        status = tmp_path / "status.json"
        code = main([*map(str, arguments), "--status-file", str(status)])
        assert json.loads(status.read_text())["exit_code"] == code
        return code, *capsys.readouterr()

    return command


def test_the_example_is_fitted_reported_skipped_protected_and_predicted(run, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    out = tmp_path / "out"
    fit = ["fit", EXAMPLE, "--config", (ROOT / "conf/customers.toml").as_uri(), "-o", out]

    code, results, log = run(*fit)
    assert code == 0
    assert "5 clusters in 2,000 rows" in results
    assert "INFO Iteration 1: SSE" in log
    assert "INFO" not in results
    assert "<h1>5 clusters in 2,000 rows</h1>" in (out / "report.html").read_text("utf-8")

    assert run(*fit)[:2] == (0, results.replace("Written to", "Already in"))
    assert run(*fit, "--seed", 1)[:2] == (4, "")

    code, results, _ = run("predict", EXAMPLE, "--model", out, "-o", tmp_path / "labels")
    cluster, _, share, share_in_training, error, error_in_training = results.splitlines()[2].split()
    assert (code, cluster, share, error) == (0, "0", share_in_training, error_in_training)


def test_bad_data_exits_3_and_a_missing_config_uri_2_with_no_stack_trace(run, tmp_path):
    (tmp_path / "empty.tsv").touch()
    fit = ["fit", tmp_path / "empty.tsv", "-k", 2, "-o", tmp_path / "out"]
    for expected, more in [(3, []), (2, ["--config", (tmp_path / "absent.toml").as_uri()])]:
        code, results, log = run(*fit, *more)
        assert (code, results) == (expected, "")
        assert len(log[log.index("error: ") :].splitlines()) <= 2


def test_a_failure_inside_a_task_is_short_unless_verbose(run, tmp_path, monkeypatch):
    def failing(spark, options):
        spark.sparkContext.parallelize([0], 1).map(lambda zero: 1 / zero).collect()

    monkeypatch.setattr("kmeans_spark.workflows.fit.fit", failing)
    fit = ["fit", EXAMPLE, "-k", 2, "-o", tmp_path / "out"]
    code, _, log = run(*fit)
    assert code == 1
    assert log.splitlines()[1:] == [
        "error: ZeroDivisionError: division by zero",
        "Run again with -v for the stack trace.",
    ]
    assert "Traceback" in run(*fit, "-v")[2]
