"""Generated tables for the benchmarks: Gaussian mixtures, rounded to four decimals."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv


@dataclass(frozen=True)
class Workload:
    """A mixture with normal centres, Dirichlet(1) weights and deviations from 0.5 to 1.5.

    With `latent`, the mixture has that many dimensions and is projected at random, with noise.
    """

    name: str
    rows: int
    columns: int
    k: int
    components: int
    spread: float
    latent: int | None = None
    seed: int = 0

    def chunks(self, size=250_000):
        rng = np.random.default_rng(self.seed)
        width = self.latent or self.columns
        centres = rng.normal(0, self.spread, (self.components, width))
        shares = rng.dirichlet(np.ones(self.components))
        deviations = rng.uniform(0.5, 1.5, self.components)
        projection = rng.normal(0, width**-0.5, (width, self.columns))
        for start in range(0, self.rows, size):
            source = rng.choice(self.components, min(size, self.rows - start), p=shares)
            noise = rng.normal(size=(len(source), width))
            points = centres[source] + deviations[source, None] * noise
            if self.latent:
                points = points @ projection + rng.normal(0, 0.3, (len(source), self.columns))
            yield points.round(4)

    def points(self):
        return np.concatenate(list(self.chunks()))

    def tables(self):
        names = [f"x{column}" for column in range(self.columns)]
        return (pa.table(list(chunk.T), names=names) for chunk in self.chunks())

    def scaled(self, times):
        return replace(self, rows=int(self.rows * times))

    def stored(self, folder: Path, ending: str, write) -> Path:
        """A copy in `folder`, which `write(tables, path)` makes on first use."""
        path = folder / f"{self.name}-{self.rows}x{self.columns}-{self.seed}{ending}"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial")
            write(self.tables(), partial)
            partial.rename(path)
        return path

    def tsv(self, folder: Path) -> Path:
        return self.stored(folder, ".tsv", write_text)


def write_text(tables, path, *, header=False, delimiter="\t", quoting="none", compression=None):
    layout = pyarrow.csv.WriteOptions(
        include_header=header, delimiter=delimiter, quoting_style=quoting, quoting_header=quoting
    )
    with pa.output_stream(path, compression) as file:
        for table in tables:
            pyarrow.csv.write_csv(table, file, layout)
            layout.include_header = False


GEO = Workload("geo", rows=5_000_000, columns=2, k=100, components=150, spread=25)
TAB = Workload("tab", rows=2_000_000, columns=16, k=50, components=60, spread=1.5)
EMB = Workload("emb", rows=200_000, columns=128, k=256, components=400, spread=1, latent=24)
WORKLOADS = {workload.name: workload for workload in (GEO, TAB, EMB)}

# For the options, the interfaces and growth. Nothing was tuned on it.
FRESH = Workload("fresh", rows=1_000_000, columns=10, k=30, components=36, spread=2, seed=7)
