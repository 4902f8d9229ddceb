"""Clusters each day's customers on YARN, starting from the clusters of the day before.

Needs Airflow 3, apache-airflow-providers-apache-spark, and a `spark_default` connection whose
host is `yarn`. HOME is a checkout of this project on the Airflow worker.
"""

from datetime import datetime, timedelta, timezone

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG

HOME = "/opt/kmeans-spark"

with DAG(
    "cluster_customers",
    schedule="@daily",
    start_date=datetime(2027, 1, 1, tzinfo=timezone.utc),
    catchup=False,
    max_active_runs=1,  # each night starts from the one before
):
    SparkSubmitOperator(
        task_id="fit",
        name="kmeans-spark",
        deploy_mode="cluster",
        properties_file=f"{HOME}/conf/spark-submit.properties",
        archives="hdfs:///apps/kmeans-spark.tar.gz#environment",
        files=f"{HOME}/conf/nightly.toml",
        application=f"{HOME}/jobs/kmeans_job.py",
        application_args=[
            "fit",
            "hdfs:///data/customers/date={{ macros.ds_add(ds, -1) }}",
            "--config=nightly.toml",
        ],
        # A retry resumes from the checkpoint, or finds the work done and exits at once.
        retries=2,
        retry_delay=timedelta(minutes=10),
    )
