"""Each test here runs against MLlib's classes and against ours."""

import numpy as np
import pytest
from chispa import assert_df_equality
from pyspark.ml import Pipeline, PipelineModel, clustering
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import functions as F

import kmeans_spark
from tests.support.frames import (
    CENTERS,
    LABELS,
    POINTS,
    SSE,
    column,
    in_order,
    sparse,
    vector_frame,
)


@pytest.fixture(scope="module", params=[clustering, kmeans_spark], ids=["mllib", "ours"])
def library(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(library, points):
    return library.KMeans(k=3, seed=1).fit(points)


def expected_labels(model):
    ids = [model.predict(Vectors.dense(center)) for center in CENTERS]
    return [ids[label] for label in LABELS]


def test_params_have_getters_setters_and_copies(library, spark):
    estimator = library.KMeans(k=5).setMaxIter(7).setSolver("row").setParams(tol=0.5)
    twin = estimator.copy({estimator.k: 6})

    assert (twin.getK(), twin.getMaxIter(), twin.getTol(), twin.getSolver()) == (6, 7, 0.5, "row")
    assert (estimator.getK(), estimator.getInitMode()) == (5, "k-means||")
    assert (estimator.getFeaturesCol(), estimator.getPredictionCol()) == ("features", "prediction")
    assert not estimator.isDefined("weightCol")
    assert "current: 5" in estimator.explainParam("k")


@pytest.mark.connect
def test_the_centers_are_the_means_of_the_groups(fitted):
    assert isinstance(fitted.clusterCenters(), list)
    np.testing.assert_allclose(in_order(fitted.clusterCenters()), in_order(CENTERS))
    assert (fitted.getK(), fitted.getSeed()) == (3, 1)


@pytest.mark.connect
def test_transform_appends_the_label_that_predict_gives(fitted, points):
    labelled = fitted.transform(points)

    assert labelled.columns == ["id", "features", "prediction"]
    assert_df_equality(labelled.drop("prediction"), points)
    assert column(labelled, "prediction") == expected_labels(fitted)
    field = labelled.schema["prediction"]
    assert (field.dataType.simpleString(), field.nullable) == ("int", False)
    assert field.metadata == {"ml_attr": {"type": "nominal", "num_vals": 3}}


@pytest.mark.connect
def test_the_summary_describes_the_training_rows(fitted, points):
    summary = fitted.summary

    assert fitted.hasSummary
    assert (summary.k, summary.featuresCol, summary.predictionCol) == (3, "features", "prediction")
    assert summary.trainingCost == pytest.approx(SSE)
    assert summary.clusterSizes == np.bincount(expected_labels(fitted)).tolist()
    assert summary.numIter >= 1
    assert_df_equality(summary.predictions, fitted.transform(points))
    assert summary.cluster.columns == ["prediction"]


def test_a_copy_of_a_model_has_its_own_params(fitted, points):
    twin = fitted.copy({fitted.predictionCol: "group"})

    assert twin.transform(points).columns[-1] == "group"
    assert fitted.getPredictionCol() == "prediction"
    assert (twin.uid, twin.hasSummary) == (fitted.uid, True)


def test_transform_never_replaces_a_column(fitted, points):
    with pytest.raises(Exception, match="Column id already exists"):
        fitted.transform(points, {fitted.predictionCol: "id"})


def test_sparse_vectors_and_arrays_are_labelled_alike(fitted, spark, points):
    frames = [vector_frame(spark, POINTS, (sparse, Vectors.dense))] + [
        points.withColumn("features", vector_to_array("features", dtype))
        for dtype in ("float64", "float32")
    ]

    for frame in frames:
        assert column(fitted.transform(frame), "prediction") == expected_labels(fitted)
    assert fitted.predict(sparse(POINTS[-2])) == expected_labels(fitted)[-2]


@pytest.mark.connect
def test_a_model_is_saved_loaded_and_replaced_only_on_request(library, fitted, tmp_path):
    path = str(tmp_path / "model")
    fitted.save(path)
    with pytest.raises(Exception, match="already exists"):
        fitted.save(path)
    fitted.copy({fitted.predictionCol: "group"}).write().overwrite().save(path)

    loaded = library.KMeansModel.load(path)

    np.testing.assert_array_equal(loaded.clusterCenters(), fitted.clusterCenters())
    assert (loaded.getK(), loaded.getPredictionCol(), loaded.hasSummary) == (3, "group", False)


def test_weights_count_as_copies_and_sizes_count_rows(library, points):
    weighted = points.withColumn("w", F.col("id") % 3)

    model = library.KMeans(k=3, seed=1, weightCol="w").fit(weighted)

    expected = [[5 / 3, 1 / 3], [62 / 3, 62 / 3], [4 / 3, 30]]
    np.testing.assert_allclose(in_order(model.clusterCenters()), in_order(expected))
    assert sorted(model.summary.clusterSizes) == [2, 3, 4]
    assert model.summary.trainingCost == pytest.approx(4 / 3 + 4 / 3 + 8 / 3)


def test_cosine_groups_by_direction(library, spark):
    rays = np.array([[1, 0.1], [100, -10], [0.1, 1], [-10, 100]])

    model = library.KMeans(k=2, seed=1, distanceMeasure="cosine").fit(vector_frame(spark, rays))

    np.testing.assert_allclose(in_order(model.clusterCenters()), [[0, 1], [1, 0]], atol=1e-12)
    assert model.summary.trainingCost == pytest.approx(4 * (1 - 1 / np.hypot(1, 0.1)))


def test_fewer_distinct_rows_than_k_give_fewer_centers(library, spark):
    model = library.KMeans(k=5, seed=1).fit(vector_frame(spark, POINTS[[0, 0, 4, 4, 4]]))

    np.testing.assert_array_equal(in_order(model.clusterCenters()), POINTS[[0, 4]])


@pytest.mark.connect
def test_a_pipeline_is_saved_and_loaded_before_and_after_fitting(library, spark, tmp_path):
    table = spark.createDataFrame(POINTS.tolist(), "x double, y double")
    assembler = VectorAssembler(inputCols=["x", "y"], outputCol="features")
    Pipeline(stages=[assembler, library.KMeans(k=3, seed=1)]).save(str(tmp_path / "before"))
    fitted = Pipeline.load(str(tmp_path / "before")).fit(table)
    fitted.save(str(tmp_path / "after"))

    loaded = PipelineModel.load(str(tmp_path / "after"))

    assert type(loaded.stages[1]) is library.KMeansModel
    assert len(loaded.stages[1].clusterCenters()) == 3
    assert_df_equality(loaded.transform(table), fitted.transform(table))


def test_cross_validation_finds_the_number_of_groups(library, spark):
    frame = vector_frame(spark, np.tile(POINTS, (2, 1))).withColumn("fold", F.col("id") % 2)
    estimator = library.KMeans(seed=1)
    validator = CrossValidator(
        estimator=estimator,
        estimatorParamMaps=ParamGridBuilder().addGrid(estimator.k, [2, 3]).build(),
        evaluator=ClusteringEvaluator(),
        numFolds=2,
        foldCol="fold",
        parallelism=2,
    )

    assert len(validator.fit(frame).bestModel.clusterCenters()) == 3


@pytest.mark.connect
def test_a_stream_is_labelled(fitted, spark, points, tmp_path):
    source, sink = str(tmp_path / "source"), str(tmp_path / "sink")
    points.write.parquet(source)
    stream = fitted.transform(spark.readStream.schema(points.schema).parquet(source))

    writer = stream.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
    writer.trigger(availableNow=True).start(sink, "parquet").awaitTermination()

    assert column(spark.read.parquet(sink), "prediction") == expected_labels(fitted)
