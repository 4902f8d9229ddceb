"""Every option, declared once. Flags, TOML keys and the reference page come from here."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field
from typing import Any

from kmeans_spark.errors import UsageError
from kmeans_spark.options import kinds
from kmeans_spark.options.declaration import Checked, Option, declared, option

STARTS = ("auto", "kmeans++", "random", "uniform")
FIT = ("fit",)


@dataclass(frozen=True)
class Method(Checked):
    """How the clusters are found."""

    k: range | None = option(
        None,
        kinds.COUNTS,
        "The number of clusters, or a range to choose it from.",
        unset="required, unless --init PATH gives it",
    )
    init: str = option(
        "auto",
        kinds.text("|".join((*STARTS, "PATH"))),
        "The starting centroids. random picks rows; uniform draws within each column's range; "
        "PATH is a centroids file or an earlier output folder, whose cluster ids are kept.",
    )
    init_if_exists: str | None = option(
        None, kinds.PATH, "Start from PATH if it is there, and otherwise as --init says."
    )
    refine: str = option(
        "auto",
        kinds.one_of("off", "auto", "thorough"),
        "How hard split/merge searches for a lower SSE.",
    )
    algorithm: str = option(
        "auto",
        kinds.one_of("auto", "lloyd"),
        "lloyd makes one distributed pass for each iteration, as the textbook does; "
        "auto needs far fewer.",
    )
    max_iter: int | None = option(
        None,
        kinds.whole(0),
        "Stop after this many iterations on all rows, split/merge included.",
        unset="run until no assignment changes",
    )
    tol: float = option(
        0.0, kinds.amount("DISTANCE"), "Stop once no centroid moves farther than this in a pass."
    )
    time_limit: float | None = option(
        None,
        kinds.amount("SECONDS"),
        "Stop fitting after this long, and write the best result so far.",
    )
    seed: int = option(0, kinds.whole(), "The same input, options and seed give the same clusters.")
    distance: str = option(
        "euclidean",
        kinds.one_of("euclidean", "cosine", "haversine"),
        "haversine takes latitude and longitude in degrees, and gives km.",
    )
    standardize: bool = option(
        False,
        kinds.SWITCH,
        "Cluster z-scores, so that no column counts for more because of its units. "
        "Centroids are still written in the input's units.",
    )
    driver_budget: float = option(
        64.0,
        kinds.amount("MB"),
        "Memory for the rows that the driver holds. More means fewer passes.",
    )

    @property
    def driver_bytes(self) -> float:
        return self.driver_budget * 2**20

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.standardize and self.distance != "euclidean":
            raise UsageError(
                f"standardize works with the euclidean distance only; got {self.distance}.",
                "Leave out one of the two.",
            )
        if self.init not in STARTS and self.init_if_exists:
            raise UsageError(
                f"--init {self.init} and --init-if-exists both name a starting point.",
                f"Leave out one, or give --init one of {', '.join(STARTS)}.",
            )
        if self.init != "auto" and self.k and len(self.k) > 1:
            raise UsageError(
                f"A range of k makes its own starting centroids; got --init {self.init}.",
                "Leave out --init, or give a single k.",
            )


@dataclass(frozen=True)
class Reading(Checked):
    """How the input is read."""

    columns: str | None = option(
        None,
        kinds.COLUMNS,
        "The features, by name or 1-based position: age,income or 2-5,7.",
        unset="the numeric columns that are not identifiers",
    )
    exclude: str | None = option(None, kinds.COLUMNS, "Columns that are not features.")
    weight: str | None = option(
        None, kinds.COLUMN, "A column of row weights: 3 counts as three copies of the row."
    )
    delimiter: str | None = option(
        None,
        kinds.DELIMITER,
        "tab, comma, semicolon, pipe, space (runs of spaces), hive or a character.",
        unset="read from the input",
    )
    header: bool | None = option(
        None, kinds.SWITCH, "Whether the first line names the columns.", unset="read from the input"
    )
    quotes: bool = option(
        True,
        kinds.SWITCH,
        "Whether double quotes can enclose a cell. If not, they are always data, as in Hive.",
    )
    decimal: str | None = option(
        None, kinds.one_of("point", "comma"), "The decimal mark.", unset="read from the input"
    )
    encoding: str = option("utf-8", kinds.ENCODING, "The encoding of text input.")
    bad_rows: str = option(
        "fail",
        kinds.one_of("fail", "skip"),
        "What a row that cannot be clustered does: stop the job, or go to rejected/.",
    )
    max_bad_fraction: float = option(
        1.0,
        kinds.amount("FRACTION", most=1),
        "With --bad-rows skip, stop all the same if more than this share of the rows is bad.",
    )
    partitions: int | None = option(
        None,
        kinds.whole(1),
        "Spark partitions to read into. The clusters do not depend on it.",
        unset="from the input's size and the cores",
    )


@dataclass(frozen=True)
class Writing(Checked):
    """What is written."""

    keep: str | None = option(
        None, kinds.COLUMNS, "The input columns to write beside each row's cluster.", unset="all"
    )
    format: str | None = option(
        None,
        kinds.one_of("tsv", "parquet"),
        "The format of assignments/.",
        unset="parquet for Parquet input, else tsv",
    )
    assignments: bool = option(
        True, kinds.SWITCH, "Write each row with its cluster to assignments/."
    )
    prefix: str = option(
        "",
        kinds.PREFIX,
        "Put this before cluster, distance and sq_error, where the input has such a column.",
    )
    report: bool = option(
        False, kinds.SWITCH, "Write report.html, one page that shows the result.", commands=FIT
    )
    overwrite: bool = option(
        False,
        kinds.SWITCH,
        "Replace an earlier result in the output folder, once the new one is whole.",
    )


@dataclass(frozen=True)
class Running(Checked):
    """Where the job runs and what it says."""

    master: str | None = option(
        None,
        kinds.text("URL"),
        "The Spark master, such as local[4] or spark://HOST:7077.",
        unset="spark-submit's, or else all local cores",
    )
    status_file: str | None = option(
        None,
        kinds.text("URI"),
        "Record the exit code, cause and cure here as JSON, on failure too.",
    )
    verbose: bool = option(
        False,
        kinds.SWITCH,
        "Log the centroids of each iteration, and the stack trace of a failure.",
        short="-v",
    )


@dataclass(frozen=True)
class Options(Checked):
    """What to read and where to write."""

    command: str
    inputs: tuple[str, ...] = option(
        MISSING, kinds.PATHS, "Files, folders or globs: local, or any Hadoop URI.", unset="required"
    )
    out: str = option(MISSING, kinds.PATH, "The output folder.", unset="required", short="-o")
    model: str | None = option(
        None,
        kinds.PATH,
        "The output folder of a fit, or a model saved from Python.",
        unset="required",
        commands=("predict",),
    )
    method: Method = field(default_factory=Method)
    reading: Reading = field(default_factory=Reading)
    writing: Writing = field(default_factory=Writing)
    running: Running = field(default_factory=Running)


GROUPS = (Options, Method, Reading, Writing, Running)


def offered(command: str, group: type) -> list[Option]:
    """The options of a group that a command takes."""
    if group is Method and command not in FIT:
        return []
    return [each for each in declared(group) if command in each.commands]


def pick(group: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values that belong to a group."""
    return {each.name: values[each.name] for each in declared(group) if each.name in values}
