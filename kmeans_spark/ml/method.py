"""From Params to the `Method` that the command line would have made."""

from typing import Any

from kmeans_spark.errors import UsageError
from kmeans_spark.ml.params import UNBOUNDED, KMeansParams
from kmeans_spark.options import STARTS, Method
from kmeans_spark.options.declaration import declared

_PARAM_OF = {
    "k": "k",
    "max_iter": "maxIter",
    "tol": "tol",
    "seed": "seed",
    "distance": "distanceMeasure",
    "standardize": "standardize",
    "refine": "refine",
    "algorithm": "algorithm",
    "driver_budget": "driverBudget",
}
_STARTS = {"k-means||": "auto", "k-means++": "kmeans++"} | {start: start for start in STARTS}


def method_of(params: KMeansParams) -> Method:
    """Each value is judged by its option's own rule, but under the Param's name."""
    if params.getK() < 1:
        raise UsageError(f"k must be at least 1; got {params.getK()}.")
    if params.getInitMode() not in _STARTS:
        raise UsageError(
            f"initMode must be one of {', '.join(_STARTS)}; got {params.getInitMode()!r}."
        )
    values: dict[str, Any] = {
        option.name: option.read(params.getOrDefault(name), name)
        for option in declared(Method)
        if (name := _PARAM_OF.get(option.name))
    }
    if values["max_iter"] == UNBOUNDED:
        values["max_iter"] = None
    return Method(init=_STARTS[params.getInitMode()], **values)
