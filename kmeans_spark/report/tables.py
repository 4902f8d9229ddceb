"""The summary's tables and verdicts as text, shared by the terminal and the page."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kmeans_spark.report.wording import count, counted, figure, score, share, share_change

if TYPE_CHECKING:
    from kmeans_spark.workflows.summary import Summary

_UNITS = {"haversine": " (km)", "cosine": " (1 - cos)"}
_LIMITS = {"max_iter": "--max-iter", "tol": "--tol", "time_limit": "--time-limit"}


@dataclass(frozen=True)
class Table:
    """Rows of cells by their first column, which is a cluster id or a value of k."""

    heading: tuple[str, ...]
    rows: Mapping[int, tuple[str, ...]]
    note: str = ""


def headline(summary: Summary) -> str:
    clusters, rows = counted(summary["k"], "cluster"), counted(summary["rows"], "row")
    return f"{clusters} in {rows}" if summary["command"] == "fit" else f"{rows} into {clusters}"


def ending(summary: Summary) -> str:
    """How the fit ended."""
    passes = counted(summary["passes"], "pass", "passes")
    limit = _LIMITS.get(summary["stopped_by"])
    if summary["converged"]:
        cut_short = f" {limit} cut split/merge short." if limit else ""
        return f"Converged in {passes} over the data.{cut_short}"
    if limit:
        return f"Not converged: {limit} stopped the fit after {passes} over the data."
    return f"Not converged: an earlier state came round again after {passes} over the data."


def scores(summary: Summary) -> str:
    """Empty where they are undefined, as for a single cluster."""
    found = summary["scores"]
    if found["silhouette"] is None:
        return ""
    return (
        f"Silhouette {score(found['silhouette'])}, "
        f"Davies-Bouldin {score(found['davies_bouldin'])}, "
        f"Calinski-Harabasz {figure(found['calinski_harabasz'])}"
        f"{' (from a sample)' if found['sampled'] else ''}."
    )


def verdict(choice: Summary) -> str:
    """Why this k."""
    chosen = f"k = {choice['k']} was chosen by the {choice['rule']}."
    return chosen if choice["clear"] else f"The data has no clear k in this range. {chosen}"


def of_choice(choice: Summary, most: int) -> Table:
    nearest = sorted(choice["table"], key=lambda row: abs(row["k"] - choice["k"]))[:most]
    rows = {
        row["k"]: (
            figure(row["sse"], 6),
            score(row["silhouette"]),
            score(row["davies_bouldin"]),
            figure(row["calinski_harabasz"]),
        )
        for row in sorted(nearest, key=lambda row: row["k"])
    }
    sampled = any(row["sampled"] for row in choice["table"])
    note = "These figures are estimates from a sample of the rows." if sampled else ""
    if len(choice["table"]) > most:
        note += f" The {most} values of k nearest the choice; summary.json has them all."
    heading = ("k", "SSE", "Silhouette", "Davies-Bouldin", "Calinski-Harabasz")
    return Table(heading, rows, note.strip())


def of_clusters(summary: Summary, most: int) -> Table:
    shown = largest(summary["clusters"], "size", most)
    rows = {
        each["cluster"]: (count(each["size"]), share(each["share"]), figure(each["sse"]))
        for each in shown
    }
    heading = ("Cluster", "Rows", _share_name(summary), "SSE")
    return Table(heading, rows, _left_out(summary, most, "are largest", "clusters.tsv"))


def of_drift(summary: Summary, most: int) -> Table:
    rounding = 1e-12 * summary["mean_sq_error"] ** 0.5  # as left by converting to z-scores and back
    rows = {
        each["cluster"]: (
            figure(each["moved"] if each["moved"] > rounding else 0, 3),
            share(each["share_before"]),
            share(each["share_after"]),
            share_change(each["share_before"], each["share_after"]),
        )
        for each in largest(summary["drift"], "moved", most)
    }
    heading = ("Cluster", f"Moved{unit(summary)}", "Share before", "Share now", "Change")
    return Table(heading, rows, _left_out(summary, most, "moved most", "summary.json"))


def of_prediction(summary: Summary, most: int) -> Table:
    """New rows beside the training rows, where the model has their figures."""
    if not summary["training"]:
        return of_clusters(summary, most)
    rows = {}
    for now in largest(summary["clusters"], "size", most):
        trained = summary["training"]["clusters"][now["cluster"]]
        rows[now["cluster"]] = (
            count(now["size"]),
            share(now["share"]),
            share(trained["share"]),
            figure(now["mean_sq_error"]),
            figure(trained["mean_sq_error"]),
        )
    heading = (
        "Cluster",
        "Rows",
        _share_name(summary),
        "In training",
        "Mean sq. error",
        "In training",
    )
    return Table(heading, rows, _left_out(summary, most, "are largest", "summary.json"))


def largest(records: list[Summary], key: str, most: int) -> list[Summary]:
    """The `most` records with the largest `key`, in order of cluster id."""
    top = sorted(records, key=lambda record: record[key], reverse=True)[:most]
    return sorted(top, key=lambda record: record["cluster"])


def unit(summary: Summary) -> str:
    standardized = summary["options"]["method"]["standardize"]
    return " (z-scores)" if standardized else _UNITS.get(summary["distance"], "")


def _share_name(summary: Summary) -> str:
    return "Share of weight" if summary["options"]["reading"]["weight"] else "Share"


def _left_out(summary: Summary, most: int, why: str, file: str) -> str:
    k = summary["k"]
    return f"The {most} clusters that {why}, of {k:,}; {file} has them all." if k > most else ""
