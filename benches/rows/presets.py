"""A training step of each preset on one core, against the fastest framework."""

from collections.abc import Iterator

from harness import Bench, Comparison
from training import compare
from workloads import PRESETS


def measure(bench: Bench) -> Iterator[Comparison]:
    for name in filter(bench.wants, PRESETS):
        yield compare(bench, name, ["torch", "torch-compile", "jax", "tensorflow"], target=4)
