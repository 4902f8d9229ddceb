"""Each cluster as the page describes it: its figures, and the columns that set it apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kmeans_spark.report.sample import Profile
from kmeans_spark.report.wording import measured

MOST_TRAITS = 3
MOST_COLUMNS = 10
NOTABLE_Z = 0.5
_FULL_COLOUR_Z = 2.5


@dataclass(frozen=True)
class Trait:
    """A column in which a centroid stands out."""

    feature: str
    high: bool
    value: str
    overall: str


@dataclass(frozen=True)
class Cell:
    text: str
    shade: int  # from -100, far below the mean, to 100


@dataclass(frozen=True)
class Grid:
    """The centroids in the columns that separate the clusters best."""

    features: list[str]
    overall: list[str]
    rows: dict[int, list[Cell]]
    note: str


def traits(profile: Profile, features: Sequence[str], cluster: int) -> list[Trait]:
    z = profile.z[cluster]
    return [
        Trait(
            features[column],
            bool(z[column] > 0),
            measured(profile.centers[cluster, column], profile.spread[column]),
            measured(profile.mean[column], profile.spread[column]),
        )
        for column in np.argsort(-np.abs(z), kind="stable")[:MOST_TRAITS]
        if abs(z[column]) >= NOTABLE_Z
    ]


def grid(profile: Profile, features: Sequence[str], clusters: Sequence[int]) -> Grid:
    columns = np.sort(np.argsort(-profile.separation, kind="stable")[:MOST_COLUMNS])

    def cell(cluster: int, column: int) -> Cell:
        shade = np.clip(profile.z[cluster, column] / _FULL_COLOUR_Z, -1, 1)
        text = measured(profile.centers[cluster, column], profile.spread[column])
        return Cell(text, round(100 * shade))

    note = (
        f"The {len(columns)} of {len(features):,} features that separate the clusters best; "
        "clusters.tsv has them all."
    )
    return Grid(
        [features[column] for column in columns],
        [measured(profile.mean[column], profile.spread[column]) for column in columns],
        {cluster: [cell(cluster, column) for column in columns] for cluster in clusters},
        note if len(columns) < len(features) else "",
    )


def place(latitude: float, longitude: float) -> str:
    north, east = "S" if latitude < 0 else "N", "W" if longitude < 0 else "E"
    return f"{abs(latitude):.4f}° {north}, {abs(longitude):.4f}° {east}"
