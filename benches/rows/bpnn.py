"""A step of 640 small networks (32 folds, 20 repeats) on one core, against the same networks as one batch.

Ours is a whole run of 5,000 epochs, with its start, its predictions and its cache writes, over those epochs.
"""

import json
from collections.abc import Iterator

import numpy as np

from harness import Bench, Comparison, Timing, duration
from peers.bpnn import FOLDS, INPUTS, RATE, REPEATS

NAME, EPOCHS = "bpnn-640", 5000


def measure(bench: Bench) -> Iterator[Comparison]:
    if not bench.wants(NAME):
        return
    for size, row in enumerate(np.random.default_rng(0).uniform(-1, 1, (FOLDS, INPUTS))):
        np.save(bench.folder / f"{size}.npy", row)
    network = {"task": "regress", "target": "size", "model": "bpnn", "output": "sigmoid", "repeats": REPEATS}
    descent = {"optimizer": "sgd", "learning_rate": RATE, "batch": "all", "epochs": EPOCHS}
    stages = {
        "rows": {"kind": "load", "files": "{size}.npy", "rate": 1},
        "folds": {"kind": "leave-one-out", "input": "rows"},
        "network": {"kind": "train", "input": "rows", "split": "folds", **network, **descent},
    }
    (bench.folder / "bpnn.yaml").write_text(json.dumps({"stages": stages}))

    def step(simd: str) -> Timing:
        runs = (bench.shmake("run", "bpnn.yaml", "--force", env={"SHMAKE_SIMD": simd}).timing for _ in range(2))
        best = min(runs, key=lambda timing: timing.seconds)
        return Timing(best.seconds / EPOCHS, best.peak_bytes)

    ours, capped = step(""), step("avx2")
    names = ["torch", "torch-compile", "jax"] if bench.with_peers else []
    peers = {name: bench.peer("bpnn", name, str(bench.seconds)) for name in names}
    yield Comparison(NAME, ours, peers, 2, [f"on AVX2 {duration(capped.seconds)}"])
