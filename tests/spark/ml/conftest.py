"""tests/process/test_connect.py runs the tests marked `connect` again, with SPARK_REMOTE set."""

import os

import pytest
from pyspark.sql import SparkSession

from kmeans_spark import KMeans
from tests.support.frames import CENTERS, POINTS, vector_frame


def pytest_configure(config):
    config.addinivalue_line("markers", "connect: also run against a Spark Connect server")


if "SPARK_REMOTE" in os.environ:

    @pytest.fixture(scope="session")
    def spark():
        session = SparkSession.builder.getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="session")
def points(spark):
    return vector_frame(spark, POINTS).coalesce(1).localCheckpoint()


@pytest.fixture(scope="session")
def model(points):
    return KMeans(initialCenters=CENTERS + 0.5).fit(points)
