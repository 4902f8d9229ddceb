"""Every option, declared once. Flags, TOML keys and the reference page come from here."""

from dataclasses import dataclass, field

STARTS = ("auto", "kmeans++", "random", "uniform")


@dataclass(frozen=True)
class Method:
    """How the clusters are found."""

    k: range | None = None
    init: str = "auto"
    init_if_exists: str | None = None
    refine: str = "auto"
    algorithm: str = "auto"
    max_iter: int | None = None
    tol: float = 0.0
    time_limit: float | None = None
    seed: int = 0
    distance: str = "euclidean"
    standardize: bool = False
    driver_budget: float = 64.0


@dataclass(frozen=True)
class Reading:
    """How the input is read."""

    columns: str | None = None
    exclude: str | None = None
    weight: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    bad_rows: str = "fail"
    max_bad_fraction: float = 1.0
    partitions: int | None = None


@dataclass(frozen=True)
class Writing:
    """What is written."""

    keep: str | None = None
    format: str | None = None
    assignments: bool = True
    prefix: str = ""
    report: bool = False
    overwrite: bool = False


@dataclass(frozen=True)
class Running:
    """Where the job runs and what it says."""

    master: str | None = None
    status_file: str | None = None
    verbose: bool = False


@dataclass(frozen=True)
class Options:
    """All that one command was asked to do."""

    command: str
    inputs: tuple[str, ...]
    out: str
    model: str | None = None
    method: Method = field(default_factory=Method)
    reading: Reading = field(default_factory=Reading)
    writing: Writing = field(default_factory=Writing)
    running: Running = field(default_factory=Running)
