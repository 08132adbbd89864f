"""Time one optimiser step of a workload in PyTorch or Keras, on one thread.

usage: python -m peers.train_step torch|torch-compile|jax|tensorflow WORKLOAD SECONDS

Warm-up and compilation are not counted, and PyTorch is handed the same batch every time: both favour the peers.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from workloads import ALL, Workload

Steps = tuple[Callable[[], object], int]
"""A callable, and how many optimiser steps one call makes."""


def torch_step(eager: Callable[[], Any], optimiser: Any, compiled: bool) -> Steps:
    """One step down the loss that `eager` gives, on one thread."""
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    loss = torch.compile(eager) if compiled else eager

    def step() -> None:
        optimiser.zero_grad()
        torch.autograd.backward(loss())
        optimiser.step()

    return step, 1


def torch_steps(workload: Workload, compiled: bool) -> Steps:
    import torch

    from peers.torch_networks import network

    model = network(workload)
    x = torch.randn(workload.batch, workload.channels, workload.samples)
    y = torch.randint(workload.classes, (workload.batch,))
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-5, fused=True)

    def eager() -> torch.Tensor:
        return torch.nn.functional.cross_entropy(model(x), y)

    return torch_step(eager, optimiser, compiled)


def keras_steps(workload: Workload, backend: str) -> Steps:
    os.environ["KERAS_BACKEND"] = backend
    import keras
    import numpy as np

    from peers.keras_networks import network

    # Enough steps in a call to hide what `fit` spends on starting.
    steps = 1024 if workload.batch == 1 else 4 if workload.model == "msff-cnn" else 32
    model = network(workload)
    model.compile(
        keras.optimizers.Adam(1e-5),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        steps_per_execution=32 if workload.batch == 1 else 1,
    )
    generator = np.random.default_rng(0)
    x = generator.standard_normal((steps * workload.batch, workload.samples, workload.channels), dtype=np.float32)
    y = generator.integers(workload.classes, size=len(x))
    return lambda: model.fit(x, y, batch_size=workload.batch, verbose=0, shuffle=False), steps


def best_seconds(steps: Steps, seconds: float) -> float:
    """The fastest of five slices, so that a noisy machine does not flatter us."""
    call, steps_per_call = steps
    call()
    slices = []
    for _ in range(5):
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds / 5:
            call()
            calls += 1
        slices.append(elapsed / (calls * steps_per_call))
    return min(slices)


def main() -> None:
    peer, name, seconds = sys.argv[1:]
    workload = ALL[name]
    steps = torch_steps(workload, peer == "torch-compile") if peer.startswith("torch") else keras_steps(workload, peer)
    print(json.dumps({"seconds": best_seconds(steps, float(seconds))}))


if __name__ == "__main__":
    main()
