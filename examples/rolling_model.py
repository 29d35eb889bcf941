"""Fit a small model to made-up sensor readings: some NumPy, some pandas, and one slow Python loop."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]


def load(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    return pd.DataFrame({"sensor": random.integers(0, 500, rows), "reading": random.normal(size=rows)})


def smooth(readings: list[float]) -> list[float]:
    level, levels = 0.0, []
    for reading in readings:
        level = 0.9 * level + 0.1 * reading
        levels.append(level)
    return levels


def features(table: pd.DataFrame) -> Array:
    table = table.sort_values(["sensor", "reading"])
    table["median"] = table.groupby("sensor")["reading"].transform("median")
    table["smooth"] = smooth(table["reading"].tolist())
    return np.asarray(table[["reading", "median", "smooth"]], dtype=np.float64).reshape(-1, 1500)


def fit(x: Array, steps: int) -> float:
    weights = np.eye(x.shape[1])
    for _ in range(steps):
        error = x @ weights - np.tanh(x)
        weights -= 1e-6 * (x.T @ error)
    return float(np.mean(error**2))


def main() -> None:
    for epoch in range(3):
        loss = fit(features(load(1_000_000)), steps=2)
        print(f"epoch {epoch}: loss {loss:.4f}")


if __name__ == "__main__":
    main()
