"""The row of totals that a spreadsheet may end with, which would be a cluster of its own."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from kmeans_spark.core.arrays import Floats

_LABEL = re.compile(r"\b(totals?|totale|totaal|sum|summe|somme|suma|gesamt)\b", re.IGNORECASE)
_COLUMNS = 8  # the first few features tell, and keep this small


@dataclass(frozen=True)
class Footer:
    """The last of some rows, and the sums of them all."""

    text: str  # empty unless the last row is labelled as a total
    last: Floats
    sums: Floats

    @classmethod
    def of(cls, points: Floats, last_line: str) -> Footer:
        told = points[:, :_COLUMNS]
        text = last_line[:80] if _LABEL.search(last_line) else ""
        return cls(text, told[-1].copy(), np.einsum("ij->j", told))

    def after(self, earlier: Footer | None) -> Footer:
        return Footer(self.text, self.last, self.sums + earlier.sums) if earlier else self

    @property
    def is_totals(self) -> bool:
        adds_up = np.isclose(self.sums - self.last, self.last, rtol=1e-3, atol=0) & (self.last != 0)
        return bool(self.text) and bool(adds_up.any())
