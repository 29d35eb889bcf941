"""A small training loop with two loader threads. One step in forty also writes a checkpoint."""

from __future__ import annotations

import json
import queue
import threading
import time
import zlib

import numpy as np
from numpy.typing import NDArray
from plait import nvtx

Matrix = NDArray[np.float64]
STEPS, ROWS, WIDTH = 120, 600, 400

batches: queue.Queue[Matrix] = queue.Queue(2)
history: list[Matrix] = []


def parse(text: str) -> list[float]:
    return [float(word) for word in text.split()]


def load() -> None:
    random = np.random.default_rng()
    for _ in range(STEPS // 2):
        with nvtx.annotate("load batch"):
            time.sleep(0.03)  # a slow disk
            scale = sum(parse("0.5 " * 100_000)) / 50_000
            batch = scale * random.standard_normal((ROWS, WIDTH))
        batches.put(batch)


@nvtx.annotate("forward")
def forward(batch: Matrix, weights: Matrix) -> Matrix:
    return np.tanh(batch @ weights)


@nvtx.annotate("backward")
def backward(batch: Matrix, output: Matrix) -> Matrix:
    error = (output - batch) * (1 - output**2)
    history.append(error[:100].copy())
    return batch.T @ error


@nvtx.annotate("checkpoint")
def checkpoint(weights: Matrix) -> int:
    return len(zlib.compress(json.dumps(weights.tolist()).encode(), 1))


def train() -> None:
    weights = np.zeros((WIDTH, WIDTH))
    for step in range(STEPS):
        with nvtx.annotate("step", payload=step):
            batch = batches.get()
            weights -= 1e-4 * backward(batch, forward(batch, weights))
            if step % 40 == 30:
                checkpoint(weights)


if __name__ == "__main__":
    for number in range(2):
        threading.Thread(target=load, name=f"loader-{number}").start()
    train()
