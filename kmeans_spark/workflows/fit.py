"""The fit command: read, find the clusters, write, publish."""

import logging
from collections.abc import Callable
from contextlib import ExitStack

from pyspark.sql import SparkSession

import kmeans_spark
from kmeans_spark.core.drift import drift
from kmeans_spark.core.fit import fit as find_clusters
from kmeans_spark.core.geometry import geometry_for
from kmeans_spark.core.results import Fit
from kmeans_spark.io.centroids import centroids_tsv, clusters_header, clusters_tsv
from kmeans_spark.io.checkpoint import checkpointed
from kmeans_spark.io.model import SavedModel, Training, save_model
from kmeans_spark.io.table import Labelled, open_table
from kmeans_spark.options import Options
from kmeans_spark.workflows.job import Job
from kmeans_spark.workflows.start import find_start
from kmeans_spark.workflows.summary import Summary, of_fit

log = logging.getLogger(__name__)

Render = Callable[[Summary, Fit, Labelled], str]


def fit(spark: SparkSession, options: Options, render: Render | None = None) -> Summary:
    """Runs the command and returns its summary. `render` draws report.html."""
    job = Job(spark, options)
    method, writing = options.method, options.writing
    start = find_start(spark, method)
    # A start inside the output folder changes with every success, and must not count as news.
    outside = start.checksum if start and not job.output.holds(start.path) else None
    fingerprint = job.fingerprint(outside)
    if summary := job.finished(fingerprint):
        return summary

    progress = job.fingerprint(start.checksum if start else None, kmeans_spark.__version__)
    checkpoint = checkpointed(job.files, f"{job.output.work}/checkpoint-{progress[:32]}")
    with job.attempt() as folder, checkpoint as journal:
        with ExitStack() as cache:
            with job.stage("read", f"Reading {job.input_name}"):
                geometry = geometry_for(method.distance)
                table = open_table(spark, job.inputs, options.reading, writing, geometry)
                clusters_header(table.features, writing.prefix)  # refuses a clash before the work
                loaded = cache.enter_context(table.load())
                centers = start.centers_for(loaded.features, table.named) if start else None

            with job.stage("fit", f"Clustering {loaded.rows:,} rows"):
                if start:
                    method = start.applied_to(method)
                found = find_clusters(loaded.dataset, method, start=centers, journal=journal)
                journal.flush()

        with job.stage("write", f"Writing {options.out}"):
            training = Training(found.sizes, found.weights, found.cluster_sse)
            saved = SavedModel(
                found.model, loaded.features, table.named, training, input_width=table.width
            )
            save_model(spark, saved, f"{folder}/model")
            header = clusters_header(saved.names, writing.prefix)
            job.files.write_bytes(f"{folder}/centroids.tsv", centroids_tsv(found.model.centers))
            job.files.write_bytes(
                f"{folder}/clusters.tsv", clusters_tsv(found.model.centers, training, header)
            )
            if writing.assignments or loaded.rejected or render:
                labelled = table.label(found.model, folder)

        moved = drift(centers, start.weights, found) if start and centers is not None else None
        findings = of_fit(saved, found, loaded.rejected, moved) | {"resumed": journal.resumed}
        summary = job.summarize(findings)
        if render:
            page = render(summary, found, labelled)
            job.files.write_bytes(f"{folder}/report.html", page.encode())
        return job.output.publish(summary, fingerprint)
