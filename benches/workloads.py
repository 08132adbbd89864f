"""The networks and batches whose training steps are timed."""

from dataclasses import dataclass
from typing import Any

Layer = str | dict[str, Any]


@dataclass(frozen=True)
class Workload:
    model: str | list[Layer]
    """A preset's name, or layers as a study writes them."""
    batch: int
    channels: int
    samples: int
    classes: int
    steps: int = 16
    """Steps in one of shmake's epochs."""


def conv(filters: int, kernel: int, **more: int | str) -> Layer:
    return {"conv": {"filters": filters, "kernel": kernel, **more}}


def dilated(dilation: int) -> Layer:
    return {"residual": [conv(24, 3, dilation=dilation, padding="same"), "batch-norm", "relu"]}


def halving(filters: int) -> list[Layer]:
    return [conv(filters, 3, padding="same"), "batch-norm", "relu", {"max-pool": 2}]


PRESETS = {
    "caisson-b1": Workload("caisson-cnn", 1, 1, 5000, 8, steps=512),
    "caisson-b32": Workload("caisson-cnn", 32, 1, 5000, 8),
    "msff-b64": Workload("msff-cnn", 64, 1, 4096, 17, steps=8),
    "mscnn-mha-b16": Workload("mscnn-mha", 16, 18, 25, 7, steps=60),
}

# fmt: off
LAYER_LISTS = {
    "strided": Workload(
        [conv(16, 7, stride=2), "relu", conv(32, 5, stride=2), "relu", conv(64, 3, stride=2), "relu",
         "global-average-pool"],
        32, 3, 2048, 10),
    "dilated": Workload(
        [conv(24, 1), dilated(1), dilated(2), dilated(4), dilated(8), "global-max-pool"],
        16, 4, 1000, 5),
    "odd-sizes": Workload(
        [conv(7, 5), "sigmoid", {"average-pool": 3}, conv(13, 9, stride=3), "leaky-relu",
         {"max-pool": {"size": 3, "stride": 2, "padding": 1}}, "flatten", {"dense": 37}, "relu"],
        23, 5, 777, 3),
    "1-to-3-channels": Workload(
        [conv(1, 9), "relu", conv(2, 5), "relu", {"max-pool": 3}, conv(3, 11), "relu", {"max-pool": 5}, "flatten"],
        32, 1, 3001, 4),
    "long-first-kernel": Workload(
        [conv(16, 64, stride=16, padding=24), "batch-norm", "relu", {"max-pool": 2},
         *halving(32), *halving(64), *halving(64), "flatten", {"dense": 100}, "relu"],
        64, 1, 2048, 10),
    "128-channels": Workload(
        [*halving(128), *halving(128), "global-average-pool"],
        16, 128, 128, 6),
}
# fmt: on

ALL = PRESETS | LAYER_LISTS
