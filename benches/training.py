"""Times a training step: ours through the command line, and the peers' in their own processes."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness import Bench, Comparison, Timing
from workloads import ALL

TRIES = 3
PEER_TIMEOUT = 100


def write_study(bench: Bench, name: str) -> Path:
    """A study that trains on `steps` whole batches of noise, and tests on one row a class."""
    workload, folder = ALL[name], bench.folder / name
    generator = np.random.default_rng(0)
    for side, rows in [("train", workload.steps * workload.batch), ("test", workload.classes)]:
        for row in range(rows):
            path = folder / side / str(row % workload.classes) / f"{row}.npy"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, generator.standard_normal((workload.channels, workload.samples), dtype=np.float32))
    network = {"model": workload.model, "batch": workload.batch, "learning_rate": 1e-5, "epochs": 1}
    stages = {
        "records": {"kind": "load", "files": "{side}/{state}/*.npy", "rate": 1, "time_axis": "last"},
        "folds": {"kind": "split", "input": "records", "test": {"side": "test"}},
        "network": {"kind": "train", "input": "records", "split": "folds", "target": "state", **network},
    }
    study = folder / "study.yaml"
    study.write_text(json.dumps({"stages": stages}))
    return study


class Trainer:
    """Runs of one workload's study. Each has a seed of its own, so that none finds its result cached."""

    def __init__(self, bench: Bench, name: str) -> None:
        self.bench, self.steps, self.study, self.runs = bench, ALL[name].steps, write_study(bench, name), 0
        self.train(1)
        epoch = max(self.train(5).seconds - self.train(1).seconds, 0.004) / 4
        self.more_epochs = max(round(bench.seconds / TRIES / epoch), 2)

    def train(self, epochs: int, cores: int = 1, simd: str = "") -> Timing:
        self.runs += 1
        settings = ["--set", f"network.epochs={epochs}", "--set", f"network.seed={self.runs}", "-j", str(cores)]
        return self.bench.shmake("run", self.study, *settings, cores=cores, env={"SHMAKE_SIMD": simd}).timing

    def step(self, cores: int = 1, simd: str = "") -> Timing:
        """The difference between a long and a short training, over the steps between them."""
        short, long = (
            min((self.train(epochs, cores, simd) for _ in range(TRIES)), key=lambda timing: timing.seconds)
            for epochs in (1, 1 + self.more_epochs)
        )
        return Timing((long.seconds - short.seconds) / (self.more_epochs * self.steps), long.peak_bytes)


def compare(bench: Bench, name: str, peers: Sequence[str], target: float) -> Comparison:
    trainer = Trainer(bench, name)
    ours, avx2 = trainer.step(), trainer.step(simd="avx2")
    notes, timings = [f"AVX2: {1e3 * avx2.seconds:.3g} ms"], {}
    for peer in peers if bench.with_peers else []:
        try:
            timings[peer] = bench.peer("train_step", peer, name, str(bench.seconds), timeout=PEER_TIMEOUT)
        except subprocess.TimeoutExpired:
            notes.append(f"{peer}: no answer in {PEER_TIMEOUT} s")
    return Comparison(name, ours, timings, target, notes)
