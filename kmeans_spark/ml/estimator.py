"""The Estimator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from threading import Thread
from typing import Any

import numpy as np
from pyspark import keyword_only
from pyspark.ml import Estimator
from pyspark.ml.param import Param
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import DataFrame

from kmeans_spark.core.arrays import Floats
from kmeans_spark.core.fit import fit
from kmeans_spark.core.geometry import DistanceFunction, geometry_for
from kmeans_spark.core.warm import warm_up
from kmeans_spark.errors import UsageError
from kmeans_spark.ml import frames
from kmeans_spark.ml.convert import Converter
from kmeans_spark.ml.method import method_of
from kmeans_spark.ml.model import KMeansModel
from kmeans_spark.ml.params import UNBOUNDED, KMeansParams, param, to_function
from kmeans_spark.ml.persistence import EstimatorReader, EstimatorWriter

InitFunction = Callable[[Floats, int, np.random.Generator], Floats]


def _to_centers(value: Any) -> list[list[float]]:
    """Lists, because Params are compared with == and saved as JSON."""
    try:
        rows = [row.toArray() if hasattr(row, "toArray") else row for row in value]
        centers = np.array(rows, np.float64)
    except ValueError as error:
        raise TypeError("Centers must be rows of numbers, all of one length") from error
    if centers.ndim != 2 or not centers.size:
        raise TypeError(f"Centers must have shape (k, features), not {centers.shape}")
    listed: list[list[float]] = centers.tolist()
    return listed


class KMeans(Estimator[KMeansModel], KMeansParams, MLWritable, MLReadable["KMeans"]):
    """k-means that runs to convergence and escapes local minima, with MLlib's interface.

    `explainParams()` describes each Param.
    """

    __module__ = "kmeans_spark"  # the name that saved metadata gives

    initialCenters: Param[list[list[float]]] = param(
        "initialCenters", _to_centers, "Centers to start from, whose order gives the cluster ids."
    )
    initFunction: Param[InitFunction] = param(
        "initFunction",
        to_function,
        "Your own start: a sample (n, d), k and a numpy Generator in, centers (k, d) out.",
    )

    _input_kwargs: dict[str, Any]

    @keyword_only
    def __init__(
        self,
        *,
        featuresCol: str = "features",
        predictionCol: str = "prediction",
        k: int = 2,
        initMode: str = "k-means||",
        initSteps: int = 2,
        tol: float = 0.0,
        maxIter: int = UNBOUNDED,
        seed: int | None = None,
        distanceMeasure: str = "euclidean",
        weightCol: str | None = None,
        solver: str = "auto",
        maxBlockSizeInMB: float = 0.0,
        intermediateStorageLevel: str = "MEMORY_AND_DISK",
        featuresCols: list[str] | None = None,
        distanceCol: str | None = None,
        initialCenters: Any = None,
        standardize: bool = False,
        refine: str = "auto",
        algorithm: str = "auto",
        driverBudget: float | None = None,
        distanceFunction: DistanceFunction | None = None,
        initFunction: InitFunction | None = None,
    ) -> None:
        super().__init__()
        self._update(**self._input_kwargs)

    def setParams(self, **values: Any) -> KMeans:
        """Takes the constructor's keywords."""
        if unknown := [name for name in values if not hasattr(self, name)]:
            raise TypeError(f"setParams() got an unexpected keyword argument {unknown[0]!r}")
        return self._update(**values)

    def setK(self, value: int) -> KMeans:
        return self._update(k=value)

    def setInitMode(self, value: str) -> KMeans:
        return self._update(initMode=value)

    def setInitSteps(self, value: int) -> KMeans:
        return self._update(initSteps=value)

    def setDistanceMeasure(self, value: str) -> KMeans:
        return self._update(distanceMeasure=value)

    def setMaxIter(self, value: int) -> KMeans:
        return self._update(maxIter=value)

    def setSeed(self, value: int) -> KMeans:
        return self._update(seed=value)

    def setTol(self, value: float) -> KMeans:
        return self._update(tol=value)

    def setSolver(self, value: str) -> KMeans:
        return self._update(solver=value)

    def setMaxBlockSizeInMB(self, value: float) -> KMeans:
        return self._update(maxBlockSizeInMB=value)

    def setIntermediateStorageLevel(self, value: str) -> KMeans:
        return self._update(intermediateStorageLevel=value)

    def setInitialCenters(self, value: Any) -> KMeans:
        return self._update(initialCenters=value)

    def setStandardize(self, value: bool) -> KMeans:
        return self._update(standardize=value)

    def setRefine(self, value: str) -> KMeans:
        return self._update(refine=value)

    def setAlgorithm(self, value: str) -> KMeans:
        return self._update(algorithm=value)

    def setDriverBudget(self, value: float) -> KMeans:
        return self._update(driverBudget=value)

    def setDistanceFunction(self, value: DistanceFunction | None) -> KMeans:
        return self._update(distanceFunction=value)

    def setInitFunction(self, value: InitFunction | None) -> KMeans:
        return self._update(initFunction=value)

    def getInitialCenters(self) -> list[list[float]]:
        return self.getOrDefault(self.initialCenters)

    def getInitFunction(self) -> InitFunction:
        return self.getOrDefault(self.initFunction)

    def write(self) -> MLWriter:
        return EstimatorWriter(self)

    @classmethod
    def read(cls) -> MLReader[KMeans]:
        return EstimatorReader(cls)

    def _fit(self, dataset: DataFrame) -> KMeansModel:
        method, start = method_of(self), self._start()
        if self.isSet(self.initialCenters) and not self.isSet(self.k):
            method = replace(method, k=None)
        distance = self._optional(self.distanceFunction)
        if distance and method.distance != "euclidean":
            raise UsageError(
                f"distanceFunction and distanceMeasure={method.distance!r} are both set.",
                "Leave out one.",
            )
        self._check_outputs(dataset.columns)
        converter = Converter(self._source(), geometry_for(method.distance))

        Thread(target=warm_up).start()  # the kernels load while Spark reads
        with frames.training_set(dataset, converter) as blocks:
            result = fit(blocks, method, start=start, distance=distance, allow_fewer=True)
        return KMeansModel._fitted(result, self, dataset)

    def _start(self) -> Floats | InitFunction | None:
        if not self.isSet(self.initialCenters):
            return self.getInitFunction() if self.isSet(self.initFunction) else None
        if self.isSet(self.initFunction):
            raise UsageError("initialCenters and initFunction are both set.", "Leave out one.")
        return np.array(self.getInitialCenters())
