"""Parquet as a source. Its files are matched by column name, and rows stand in for lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import Column as Expression
from pyspark.sql import DataFrame, SparkSession, types
from pyspark.sql import functions as sql

from kmeans_spark.core.arrays import Floats, Ints, Mask
from kmeans_spark.core.geometry import Fault
from kmeans_spark.errors import DataError
from kmeans_spark.io.reader import arrow
from kmeans_spark.io.reader.kinds import Column, Kind, numeric_column
from kmeans_spark.io.reader.ledger import Numbering
from kmeans_spark.io.reader.listing import InputFile
from kmeans_spark.io.reader.names import unique_names
from kmeans_spark.io.reader.rows import Piece, Rows, Screen, bad_rows
from kmeans_spark.io.reader.scan import Plan
from kmeans_spark.io.reader.selection import Selection
from kmeans_spark.io.reader.sniffing import MAX_COLUMNS
from kmeans_spark.io.reader.source import Form, Parser

MAGIC = b"PAR1"
_SAMPLE_ROWS = 1000
_SWELL = 2
_CELL_BYTES = 16  # a guess, for the size of batches


@dataclass(frozen=True)
class Parquet:
    frame: DataFrame  # with its columns renamed by position, since names may hold anything
    columns: tuple[Column, ...]
    plan: Plan

    def __str__(self) -> str:
        return f"Parquet, {len(self.columns)} column{'s' * (len(self.columns) > 1)}"

    def read(self, selection: Selection, screen: Screen, form: Form) -> tuple[RDD[Piece], Parser]:
        fields = self.frame.schema.fields
        kept = () if form is Form.NONE else selection.kept
        wanted = [_numbers(fields[at]) for at in selection.numeric]
        wanted += [sql.col(f"c{at}") if form is Form.TYPED else _text(fields[at]) for at in kept]
        frame = self.frame.select([column.alias(f"v{at}") for at, column in enumerate(wanted)])
        cells = sum(self.columns[at].length for at in (*selection.numeric, *kept))
        numeric = tuple(self.columns[at] for at in selection.numeric)
        parser = ParquetParser(screen, numeric, with_text=form is Form.TEXT)
        return self.plan.pieces(frame, cells * _CELL_BYTES), parser

    def in_order(self, pieces: RDD[Piece]) -> RDD[Piece]:
        return self.plan.in_order(pieces)

    def types(self, selection: Selection) -> list[types.DataType]:
        return [self.frame.schema.fields[at].dataType for at in selection.kept]

    def audit(self, numbering: Numbering) -> None:
        """Parquet's own footers and page headers show a file that is cut short."""


@dataclass(frozen=True)
class ParquetCells:
    batch: pa.RecordBatch

    def tsv(self) -> pa.Array:
        return pc.binary_join_element_wise(*map(arrow.tsv_cells, self.batch.columns), "\t")

    def columns(self) -> list[pa.Array]:
        return list(self.batch.columns)

    def texts(self, row: int) -> list[str]:
        cells = (column[row] for column in self.batch.columns)
        return [str(cell) if cell.is_valid else "" for cell in cells]


@dataclass(frozen=True)
class ParquetParser:
    """A batch holds the numeric columns, and then the kept ones."""

    screen: Screen
    numeric: tuple[Column, ...]
    with_text: bool

    def __call__(self, piece: Piece) -> Rows:
        arrays = piece.batch.columns[: len(self.numeric)]
        kept = piece.batch.select(range(len(arrays), piece.batch.num_columns))
        fits, refused = self._whole_arrays(arrays)
        at = np.flatnonzero(fits)
        flat = [_flat(array.take(at) if refused else array) for array in arrays]
        parts = [
            np.asarray(values).reshape(len(at), column.length)
            for values, column in zip(flat, self.numeric, strict=True)
        ]
        block, good, faulty = self.screen(parts, partial(self._explain, flat))
        refused += [(at[rows], reasons) for rows, reasons in faulty]

        def text_of(rows: Ints) -> pa.Array:
            return (
                ParquetCells(kept.take(rows)).tsv() if self.with_text else pa.repeat("", len(rows))
            )

        cells = ParquetCells(kept.take(at[good]) if refused else kept)
        return Rows(block, at[good], cells, bad_rows(refused, text_of))

    def _whole_arrays(self, arrays: list[pa.Array]) -> tuple[Mask, list[tuple[Ints, pa.Array]]]:
        fits, refused = np.ones(len(arrays[0]), np.bool_), []
        for array, column in zip(arrays, self.numeric, strict=True):
            if column.kind is not Kind.ARRAY:
                continue
            lengths = pc.list_value_length(array)
            wrong = np.flatnonzero(fits & (np.asarray(lengths.fill_null(-1)) != column.length))
            if len(wrong):
                found = lengths.take(wrong).cast(pa.string()).fill_null("none")
                start = f"column {column.name}: ragged row: expected {column.length} values, found "
                refused.append((wrong, pc.binary_join_element_wise(start, found, "")))
                fits[wrong] = False
        return fits, refused

    def _explain(self, flat: list[pa.Array], fault: Fault, rows: Ints) -> pa.Array:
        if fault.column is None:
            return pa.repeat(fault.reason, len(rows))
        ends = np.cumsum([column.length for column in self.numeric])
        position = fault.column % ends[-1]
        owner = int(np.searchsorted(ends, position, side="right"))
        values = flat[owner].take((rows + 1) * self.numeric[owner].length + position - ends[owner])
        shown = pc.binary_join_element_wise(f"{fault.reason}: '", values.cast(pa.string()), "'", "")
        label = self.screen.labels[position]
        return pc.binary_join_element_wise(label, shown.fill_null("empty cell"), ": ")


def open_parquet(spark: SparkSession, files: Sequence[InputFile], wanted: int | None) -> Parquet:
    plan = Plan.of(files, spark.sparkContext.defaultParallelism, wanted, _SWELL)
    # Without merging, a column that only some files have would be dropped without a word.
    frame = plan.read(spark, "parquet", mergeSchema="true")
    titles = frame.columns
    frame = frame.toDF(*(f"c{at}" for at in range(len(titles))))
    for key in _folder_keys(files, titles):
        value = sql.regexp_extract(sql.input_file_name(), f".*/{key}=([^/]*)/", 1)
        # The URI is percent-encoded, and so was the value in the folder's name.
        for _ in range(2):
            value = sql.regexp_replace(value, r"%(?!\p{XDigit}{2})", "%25")
            value = sql.url_decode(sql.regexp_replace(value, r"\+", "%2B"))
        frame, titles = frame.withColumn(f"c{len(titles)}", value), [*titles, key]
    return Parquet(frame, _columns(frame, titles), plan)


def _folder_keys(files: Sequence[InputFile], titles: Sequence[str]) -> list[str]:
    """The keys of `date=.../` folders inside the input, which Spark keeps out of the files."""
    below = (file.path[len(file.root) :] for file in files if file.root)
    keys = dict.fromkeys(key for path in below for key in re.findall(r"/(\w+)=[^/]*(?=/)", path))
    return [key for key in keys if key.casefold() not in map(str.casefold, titles)]


def _columns(frame: DataFrame, titles: Sequence[str]) -> tuple[Column, ...]:
    fields = frame.schema.fields
    kinds = [_kind(field.dataType) for field in fields]
    sample = frame.select(list(map(_probe, fields, kinds))).head(_SAMPLE_ROWS)
    if not sample:
        raise DataError("The input is empty: its Parquet files have no rows.")
    probes: Floats = np.array(sample, np.float64).T
    columns = []
    for name, title, field, kind, probe in zip(
        unique_names(titles), titles, fields, kinds, probes, strict=True
    ):
        if kind is Kind.NUMBER:
            whole = isinstance(field.dataType, types.IntegralType)
            columns.append(numeric_column(name, title, probe, whole))
        elif kind is Kind.ARRAY:
            columns.append(Column(name, kind, title, length=_usual_length(name, probe)))
        else:
            columns.append(Column(name, kind, title, example=field.dataType.simpleString()))
    return tuple(columns)


def _usual_length(name: str, lengths: Floats) -> int:
    found, counts = np.unique(lengths[lengths > 0], return_counts=True)
    length = int(found[counts.argmax()]) if len(found) else 0
    if length > MAX_COLUMNS:
        raise DataError(
            f"An array may have at most {MAX_COLUMNS:,} values; those in {name} have {length:,}.",
            "For wide sparse vectors, use kmeans_spark.KMeans.",
        )
    return length


def _is_vector(kind: types.DataType) -> bool:
    return isinstance(kind, types.UserDefinedType) and kind.simpleString() == "vector"


def _kind(kind: types.DataType) -> Kind:
    if isinstance(kind, types.NumericType):
        return Kind.NUMBER
    is_array = isinstance(kind, types.ArrayType) and isinstance(kind.elementType, types.NumericType)
    return Kind.ARRAY if is_array or _is_vector(kind) else Kind.OTHER


def _probe(field: types.StructField, kind: Kind) -> Expression:
    """A number's value, or an array's length."""
    column = sql.col(field.name)
    if _is_vector(field.dataType):
        parts = sql.unwrap_udt(column)
        return sql.coalesce(parts["size"], sql.size(parts["values"]))
    if kind is Kind.OTHER:
        return sql.lit(0)
    return sql.size(column) if kind is Kind.ARRAY else column.cast("double")


def _numbers(field: types.StructField) -> Expression:
    """As doubles or an array of them, but floats stay floats."""
    column, kind = sql.col(field.name), field.dataType
    if _is_vector(kind):
        from pyspark.ml.functions import vector_to_array  # slow to import, and seldom needed

        return sql.when(column.isNotNull(), vector_to_array(column))
    if isinstance(kind, types.ArrayType):
        return column if kind.elementType == types.FloatType() else column.cast("array<double>")
    return column if kind == types.FloatType() else column.cast("double")


def _text(field: types.StructField) -> Expression:
    if field.dataType == types.BinaryType():
        return sql.hex(field.name)
    return sql.col(field.name).cast("string")


def _flat(array: pa.Array) -> pa.Array:
    return array.flatten() if pa.types.is_list(array.type) else array
