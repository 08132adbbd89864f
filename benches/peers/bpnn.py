"""One step of gradient descent for all networks of a leave-one-out study at once, in PyTorch or JAX.

usage: python -m peers.bpnn torch|torch-compile|jax SECONDS
"""

import json
import sys
from typing import Any

import numpy as np

from peers.train_step import Steps, best_seconds, torch_step

FOLDS, REPEATS, INPUTS, HIDDEN, RATE = 32, 20, 28, 16, 0.035


def arrays() -> list[Any]:
    """Each network's rows and targets, then its two layers' weights and biases."""
    shapes = [(FOLDS - 1, INPUTS), (FOLDS - 1, 1), (INPUTS, HIDDEN), (1, HIDDEN), (HIDDEN, 1), (1, 1)]
    generator = np.random.default_rng(0)
    return [generator.uniform(-0.3, 0.3, (FOLDS * REPEATS, *shape)).astype(np.float32) for shape in shapes]


def torch_steps(compiled: bool) -> Steps:
    import torch

    x, y, *weights = map(torch.from_numpy, arrays())
    optimiser = torch.optim.SGD([array.requires_grad_() for array in weights], lr=RATE)

    def eager() -> torch.Tensor:
        values = x
        for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
            values = torch.baddbmm(bias, values, matrix).sigmoid()
        return (values - y).square().sum() / (FOLDS - 1)

    return torch_step(eager, optimiser, compiled)


def jax_steps() -> Steps:
    import jax

    steps = 50

    def loss(weights: list[Any], values: Any, y: Any) -> Any:
        for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
            values = jax.nn.sigmoid(values @ matrix + bias)
        return ((values - y) ** 2).sum() / (FOLDS - 1)

    def descend(x: Any, y: Any, *start: Any) -> Any:
        def step(_: int, weights: list[Any]) -> Any:
            return jax.tree.map(lambda array, slope: array - RATE * slope, weights, jax.grad(loss)(weights, x, y))

        return jax.lax.fori_loop(0, steps, step, list(start))

    compiled, given = jax.jit(descend), jax.device_put(arrays())
    return lambda: jax.block_until_ready(compiled(*given)), steps


def main() -> None:
    peer, seconds = sys.argv[1:]
    steps = jax_steps() if peer == "jax" else torch_steps(peer == "torch-compile")
    print(json.dumps({"seconds": best_seconds(steps, float(seconds))}))


if __name__ == "__main__":
    main()
