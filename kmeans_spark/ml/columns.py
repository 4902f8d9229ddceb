"""A DataFrame's features as plain columns that cross Arrow quickly, after checking their types."""

from pyspark.errors import AnalysisException
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, FloatType, NumericType

from kmeans_spark.errors import UsageError
from kmeans_spark.ml.convert import DENSE_ROW, Source


def plain_columns(frame: DataFrame, source: Source) -> dict[str, Column]:
    """The arguments of `Converter.block`, by name and in its order."""
    finder = _Finder(frame)
    if isinstance(source.features, str):
        columns = _unpacked(source.features, *finder.find(source.features, "featuresCol"))
    else:
        numbers = [finder.number(name, "featuresCols") for name in source.features]
        columns = {"values": F.array(*numbers)}
    if source.weight:
        columns["weights"] = finder.number(source.weight, "weightCol")
    return columns


def quoted(name: str) -> Column:
    """The column with this very name, dots and all."""
    return F.col(f"`{name.replace('`', '``')}`")


def _unpacked(name: str, column: Column, kind: DataType) -> dict[str, Column]:
    if isinstance(kind, VectorUDT):
        vector = F.unwrap_udt(column)
        # Arrow's writer is several times slower on the nulls that a dense Vector has in these two.
        return {
            "values": vector["values"],
            "sizes": F.coalesce(vector["size"], F.lit(DENSE_ROW)),
            "indices": F.coalesce(vector["indices"], F.array().cast("array<int>")),
        }
    if isinstance(kind, ArrayType) and isinstance(kind.elementType, NumericType):
        single = isinstance(kind.elementType, FloatType)
        return {"values": column if single else column.cast("array<double>")}
    raise UsageError(
        f"featuresCol {name!r} must hold pyspark.ml Vectors or arrays of numbers; "
        f"got {kind.simpleString()}.",
        "For plain numeric columns, use featuresCols.",
    )


class _Finder:
    def __init__(self, frame: DataFrame) -> None:
        self._frame = frame
        self._kinds = {field.name: field.dataType for field in frame.schema}

    def find(self, name: str, param: str) -> tuple[Column, DataType]:
        """The column with exactly this name, or else whatever Spark makes of the name."""
        if name in self._kinds:
            return quoted(name), self._kinds[name]
        try:
            return F.col(name), self._frame.select(name).schema[0].dataType
        except AnalysisException:
            raise UsageError(
                f"{param} names {name!r}, which is not a column.",
                f"The columns are {', '.join(self._kinds)}.",
            ) from None

    def number(self, name: str, param: str) -> Column:
        column, kind = self.find(name, param)
        if not isinstance(kind, NumericType):
            raise UsageError(
                f"{param} {name!r} must be numeric; got {kind.simpleString()}.",
                "Cast it to double first.",
            )
        return column.cast("double")
