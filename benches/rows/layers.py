"""A training step of layer lists that are no preset on one core, against PyTorch."""

from collections.abc import Iterator

from harness import Bench, Comparison
from training import compare
from workloads import LAYER_LISTS


def measure(bench: Bench) -> Iterator[Comparison]:
    for name in filter(bench.wants, LAYER_LISTS):
        yield compare(bench, name, ["torch"], target=2)
