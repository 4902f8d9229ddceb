"""What a fit tells about its training rows."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame

from kmeans_spark.ml.columns import quoted

if TYPE_CHECKING:
    from kmeans_spark.ml.model import KMeansModel


@dataclass(frozen=True, eq=False)
class KMeansSummary:
    """MLlib's summary and a little more. Every figure describes the model's own centers."""

    k: int
    trainingCost: float
    clusterSizes: list[int]
    clusterCosts: list[float]
    numIter: int
    numPasses: int
    converged: bool
    stoppedBy: str | None
    _model: KMeansModel = field(repr=False)
    _training: DataFrame = field(repr=False)

    @property
    def featuresCol(self) -> str:
        return self._model.getFeaturesCol()

    @property
    def predictionCol(self) -> str:
        return self._model.getPredictionCol()

    @cached_property
    def predictions(self) -> DataFrame:
        """The training rows, transformed."""
        return self._model.transform(self._training)

    @property
    def cluster(self) -> DataFrame:
        """Only the prediction column of `predictions`."""
        return self.predictions.select(quoted(self.predictionCol))
