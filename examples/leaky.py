"""A service that remembers every request by mistake, and has one request that needs far too much memory."""

from __future__ import annotations

import numpy as np

audit_log: list[dict[str, object]] = []


def nearest_neighbours(points: np.ndarray) -> np.ndarray:
    differences = points[:, None, :] - points[None, :, :]
    distances: np.ndarray = np.einsum("ijk,ijk->ij", differences, differences)
    return distances.argsort(axis=1)[:, 1].copy()


def remember(number: int, points: np.ndarray) -> None:
    audit_log.append({"request": number, "points": points.tolist()})


def handle(number: int, points: np.ndarray) -> int:
    remember(number, points)
    return int(nearest_neighbours(points).sum())


if __name__ == "__main__":
    random = np.random.default_rng(0)
    sizes = [2500 if number == 1500 else 120 for number in range(5000)]
    print(sum(handle(number, random.random((size, 8))) for number, size in enumerate(sizes)))
