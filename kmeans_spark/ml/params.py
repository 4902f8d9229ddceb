"""The Params that the Estimator and its Model share: MLlib's, then ours."""

from collections.abc import Callable
from typing import Any, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasDistanceMeasure,
    HasFeaturesCol,
    HasMaxBlockSizeInMB,
    HasMaxIter,
    HasPredictionCol,
    HasSeed,
    HasSolver,
    HasTol,
    HasWeightCol,
)

from kmeans_spark.core.geometry import DistanceFunction
from kmeans_spark.errors import UsageError
from kmeans_spark.io.reader.selection import named_like_longitude
from kmeans_spark.ml.convert import Source
from kmeans_spark.options import Method

P = TypeVar("P", bound="KMeansParams")

UNBOUNDED = 2**31 - 1  # the default maxIter, which MLlib's callers expect to be an int


def param(name: str, converter: Callable[[Any], Any], doc: str) -> "Param[Any]":
    return Param(Params._dummy(), name, doc, converter)


def to_function(value: Any) -> Any:
    if not callable(value):
        raise TypeError(f"Could not convert {value!r} to a function")
    return value


class KMeansParams(
    HasDistanceMeasure,
    HasFeaturesCol,
    HasMaxBlockSizeInMB,
    HasMaxIter,
    HasPredictionCol,
    HasSeed,
    HasSolver,
    HasTol,
    HasWeightCol,
):
    k: Param[int] = param("k", TypeConverters.toInt, "The number of clusters (>= 1).")
    distanceMeasure: Param[str] = param(
        "distanceMeasure",
        TypeConverters.toString,
        "euclidean, cosine, or haversine (latitude then longitude, in degrees).",
    )
    initMode: Param[str] = param(
        "initMode",
        TypeConverters.toString,
        "The starting centroids: k-means|| (the best start there is), kmeans++, random (rows) "
        "or uniform (within each column's range).",
    )
    initSteps: Param[int] = param("initSteps", TypeConverters.toInt, "MLlib's; has no effect.")
    solver: Param[str] = param("solver", TypeConverters.toString, "MLlib's; has no effect.")
    maxBlockSizeInMB: Param[float] = param(
        "maxBlockSizeInMB", TypeConverters.toFloat, "MLlib's; has no effect."
    )
    intermediateStorageLevel: Param[str] = param(
        "intermediateStorageLevel", TypeConverters.toString, "MLlib's; has no effect."
    )

    featuresCols: Param[list[str]] = param(
        "featuresCols", TypeConverters.toListString, "Numeric columns, in place of featuresCol."
    )
    distanceCol: Param[str] = param(
        "distanceCol", TypeConverters.toString, "A column for each row's distance to its centroid."
    )
    standardize: Param[bool] = param(
        "standardize", TypeConverters.toBoolean, "Cluster z-scores. Centers keep the input's units."
    )
    refine: Param[str] = param(
        "refine", TypeConverters.toString, "How hard split/merge searches: off, auto or thorough."
    )
    algorithm: Param[str] = param(
        "algorithm", TypeConverters.toString, "auto, or lloyd for one pass in each iteration."
    )
    driverBudget: Param[float] = param(
        "driverBudget", TypeConverters.toFloat, "MB for the rows that the driver holds."
    )
    distanceFunction: Param[DistanceFunction] = param(
        "distanceFunction",
        to_function,
        "Your own distance: points (n, d) and centroids (k, d) in, distances (n, k) out.",
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(
            k=2,
            initMode="k-means||",
            initSteps=2,
            solver="auto",
            maxBlockSizeInMB=0.0,
            intermediateStorageLevel="MEMORY_AND_DISK",
            maxIter=UNBOUNDED,
            tol=Method.tol,
            seed=Method.seed,
            distanceMeasure=Method.distance,
            standardize=Method.standardize,
            refine=Method.refine,
            algorithm=Method.algorithm,
            driverBudget=Method.driver_budget,
        )

    def getK(self) -> int:
        return self.getOrDefault(self.k)

    def getInitMode(self) -> str:
        return self.getOrDefault(self.initMode)

    def getInitSteps(self) -> int:
        return self.getOrDefault(self.initSteps)

    def getIntermediateStorageLevel(self) -> str:
        return self.getOrDefault(self.intermediateStorageLevel)

    def getFeaturesCols(self) -> list[str]:
        return self.getOrDefault(self.featuresCols)

    def getDistanceCol(self) -> str:
        return self.getOrDefault(self.distanceCol)

    def getStandardize(self) -> bool:
        return self.getOrDefault(self.standardize)

    def getRefine(self) -> str:
        return self.getOrDefault(self.refine)

    def getAlgorithm(self) -> str:
        return self.getOrDefault(self.algorithm)

    def getDriverBudget(self) -> float:
        return self.getOrDefault(self.driverBudget)

    def getDistanceFunction(self) -> DistanceFunction:
        return self.getOrDefault(self.distanceFunction)

    def setFeaturesCol(self: P, value: str) -> P:
        """Read one column of Vectors or arrays; this clears featuresCols."""
        return self._update(featuresCol=value, featuresCols=None)

    def setFeaturesCols(self: P, value: list[str]) -> P:
        """Read one numeric column for each feature; this clears featuresCol."""
        return self._update(featuresCols=value, featuresCol=None)

    def setPredictionCol(self: P, value: str) -> P:
        return self._update(predictionCol=value)

    def setDistanceCol(self: P, value: str | None) -> P:
        return self._update(distanceCol=value)

    def setWeightCol(self: P, value: str | None) -> P:
        return self._update(weightCol=value)

    def _update(self: P, **values: Any) -> P:
        """Set Params by name; None gives one its default back."""
        for name, value in values.items():
            if value is None:
                self.clear(self.getParam(name))
            else:
                self._set(**{name: value})
        return self

    def _optional(self, which: "Param[Any]") -> Any:
        return self.getOrDefault(which) if self.isDefined(which) else None

    def _source(self) -> Source:
        weight = self._optional(self.weightCol) or None
        if not self.isSet(self.featuresCols):
            return Source(self.getFeaturesCol(), weight)
        if self.isSet(self.featuresCol):
            raise UsageError("featuresCol and featuresCols are both set.", "Leave out one.")
        if not (names := self.getFeaturesCols()):
            raise UsageError("featuresCols must name at least one column; got [].")
        if self.getDistanceMeasure() == "haversine" and named_like_longitude(names[0]):
            raise UsageError(f"featuresCols must be latitude and then longitude; got {names}.")
        return Source(tuple(names), weight)

    def _check_outputs(self, taken: list[str]) -> None:
        """Refuse to replace a column. Spark matches names without regard to case."""
        seen = {name.lower() for name in taken}
        for output in (self.predictionCol, self.distanceCol):
            if name := self._optional(output):
                if name.lower() in seen:
                    raise UsageError(
                        f"Column {name} already exists.", f"Set {output.name} to another name."
                    )
                seen.add(name.lower())
