"""A DataFrame's features as plain columns that cross Arrow quickly, after checking their types."""

import re

from pyspark.errors import AnalysisException
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, DoubleType, FloatType, NumericType

from kmeans_spark.errors import UsageError
from kmeans_spark.ml.convert import DENSE_ROW, Source

_ELEMENT = re.compile(r"(.+)\[(\d+)\]")


def plain_columns(frame: DataFrame, source: Source) -> dict[str, Column]:
    """The arguments of `Converter.block`, by name and in its order."""
    finder = _Finder(frame)
    if isinstance(source.features, str):
        columns = _unpacked(source.features, *finder.find(source.features, "featuresCol"))
    elif whole := _whole_column(source.features, frame.columns):
        columns = _unpacked(whole, *finder.find(whole, "featuresCols"))
    else:
        numbers = [finder.number(name, "featuresCols") for name in source.features]
        columns = {"values": F.array(*numbers)}
    if source.weight:
        columns["weights"] = finder.number(source.weight, "weightCol")
    return columns


def stored_values() -> Column:
    """How many values a Vector stores, from its plain columns."""
    return F.size("values") / F.when(F.col("sizes") == DENSE_ROW, 1).otherwise(2)


def quoted(name: str) -> Column:
    """The column with this very name, dots and all."""
    return F.col(f"`{name.replace('`', '``')}`")


def _whole_column(names: tuple[str, ...], columns: list[str]) -> str | None:
    """`x` for x[0], x[1]..., which is how the command line names the elements of a column."""
    base = names[0].removesuffix("[0]")
    elements = tuple(f"{base}[{at}]" for at in range(len(names)))
    return base if names == elements and base in columns else None


def _unpacked(name: str, column: Column, kind: DataType) -> dict[str, Column]:
    if isinstance(kind, VectorUDT):
        vector = F.unwrap_udt(column)
        # Sent as it is, a dense Vector's null indices make Arrow's writer several times slower,
        # and even an empty second array costs a fifth. So indices follow the values in one array.
        size, values = vector["size"], vector["values"]
        packed = F.concat(values, vector["indices"].cast("array<double>"))
        return {
            "values": F.when(size.isNull(), values).otherwise(packed),
            "sizes": F.coalesce(size, F.lit(DENSE_ROW)),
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
        if (element := _ELEMENT.fullmatch(name)) and element[1] in self._kinds:
            column, kind = self.find(element[1], param)
            if isinstance(kind, VectorUDT):
                return F.get(vector_to_array(column), int(element[2])), DoubleType()
            if isinstance(kind, ArrayType):
                return F.get(column, int(element[2])), kind.elementType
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
