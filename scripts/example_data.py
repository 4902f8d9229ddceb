"""Generates examples/customers.tsv: made-up customers of an online grocer, of five kinds.

Usage: python scripts/example_data.py > examples/customers.tsv
"""

import sys

import numpy as np
import pandas as pd

CITIES = ("Lisbon", "Porto", "Madrid", "Málaga", "Lyon", "Köln", "Den Haag", "Kraków")
AMOUNTS = {"orders_per_month": 1, "basket_eur": 2, "days_since_order": 0}  # with their decimals
SHARES = ("fresh_share", "discount_share", "evening_share")

# For each kind: its customers, then its typical amounts and shares.
KINDS = {
    "weekly family shop": (620, (4.3, 128, 8), (0.42, 0.14, 0.28)),
    "evening top-up": (480, (11.0, 24, 4), (0.22, 0.08, 0.78)),
    "bargain hunter": (390, (3.0, 62, 14), (0.17, 0.58, 0.36)),
    "keen cook": (290, (7.5, 66, 5), (0.79, 0.07, 0.47)),
    "lapsed": (220, (0.8, 47, 96), (0.31, 0.27, 0.44)),
}


def customers() -> pd.DataFrame:
    random = np.random.RandomState(7)  # NumPy keeps this generator's stream fixed for good
    table = pd.concat([_kind(random, *kind) for kind in KINDS.values()], ignore_index=True)
    table = table.iloc[random.permutation(len(table))]
    table.insert(0, "customer_id", np.sort(random.choice(90_000, len(table), False)) + 10_000)
    table.insert(1, "city", random.choice(CITIES, len(table)))
    return table.astype({"days_since_order": int})


def _kind(
    random: np.random.RandomState, rows: int, amounts: tuple[float, ...], shares: tuple[float, ...]
) -> pd.DataFrame:
    columns = {}
    for (name, decimals), typical in zip(AMOUNTS.items(), amounts, strict=True):
        columns[name] = (typical * random.lognormal(0, 0.2, rows)).round(decimals)
    for name, typical in zip(SHARES, shares, strict=True):
        columns[name] = random.beta(30 * typical, 30 * (1 - typical), rows).round(2)
    return pd.DataFrame(columns)


def as_text() -> str:
    return customers().to_csv(sep="\t", index=False, lineterminator="\n")


if __name__ == "__main__":
    sys.stdout.buffer.write(as_text().encode())
