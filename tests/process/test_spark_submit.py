import subprocess
import sys

from tests.support.submit import THIS_PYTHON, assert_same_fit, finish, submitted, write_mixture


def test_spark_submit_on_two_executors_gives_what_the_command_line_gives(tmp_path):
    fit = ["fit", write_mixture(tmp_path / "rows.tsv", 20_000, seed=1), "-k", "9"]
    subprocess.run([sys.executable, "-m", "kmeans_spark", *fit, "-o", tmp_path / "own"], check=True)

    spark = ["--master", "local-cluster[2,1,1024]", "--conf", "spark.ui.enabled=false"]
    arguments = [*fit, "-o", "submitted", "--partitions", "3"]
    with submitted([*spark, *THIS_PYTHON], arguments, tmp_path) as process:
        finish(process)

    assert_same_fit(tmp_path / "submitted", tmp_path / "own")
