"""Times a training step: ours through the command line, and the peers' in their own processes."""

import functools
import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import HERE, Bench, Comparison, Env, Timing, duration
from workloads import ALL

TRIES = 5
PEER_TIMEOUT = 100
TORCH_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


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


@dataclass(frozen=True)
class Setup:
    cores: int = 1
    simd: str = ""
    """A cap on the instruction set."""


BEST, AVX2 = Setup(), Setup(simd="avx2")


class Trainer:
    """Runs of one workload's study. Each has a seed of its own, so that none finds its result cached."""

    def __init__(self, bench: Bench, name: str) -> None:
        self.bench, self.steps, self.study, self.runs = bench, ALL[name].steps, write_study(bench, name), 0
        self.train(1)
        epoch = max(self.train(5).seconds - self.train(1).seconds, 0.004) / 4
        self.more_epochs = max(round(bench.seconds / TRIES / epoch), 2)

    def train(self, epochs: int, setup: Setup = BEST) -> Timing:
        self.runs += 1
        cores, simd = setup.cores, setup.simd
        settings = ["--set", f"network.epochs={epochs}", "--set", f"network.seed={self.runs}", "-j", str(cores)]
        return self.bench.shmake("run", self.study, *settings, cores=cores, env={"SHMAKE_SIMD": simd}).timing

    def time_steps(self, *setups: Setup) -> list[Timing]:
        """For each setup, the difference between a long and a short training, over the steps between them.
        The runs take turns, so that a slow spell of the machine does not fall on one of them."""
        runs = [(epochs, setup) for setup in setups for epochs in (1, 1 + self.more_epochs)]
        tries = [[self.train(*run) for run in runs] for _ in range(TRIES)]
        best = [min(timings, key=lambda timing: timing.seconds) for timings in zip(*tries, strict=True)]
        return [
            Timing((long.seconds - short.seconds) / (self.more_epochs * self.steps), long.peak_bytes)
            for short, long in zip(best[::2], best[1::2], strict=True)
        ]


@functools.cache
def peak(bench: Bench, *flags: str) -> float:
    """Multiply-adds a second of one core, with the instructions that the compiler's `flags` allow."""
    bench.run(["cc", "-O2", "-ffp-contract=fast", *flags, HERE / "peak.c", "-o", "peak"])
    return float(bench.run([bench.folder / "peak"]).output)


def compare(bench: Bench, name: str, peers: Sequence[str], target: float) -> Comparison:
    trainer, operations = Trainer(bench, name), int(bench.python("operations", name).output)
    notes: list[str] = []

    def share(ours: Timing, *flags: str) -> str:
        rate = peak(bench, *flags)
        return f"{100 * operations / ours.seconds / rate:.0f} % of {rate / 1e9:.0f} G/s"

    def time_peer(peer: str, env: Env = None) -> dict[str, Timing]:
        try:
            args = [peer, name, str(bench.seconds)]
            return {peer: bench.peer("train_step", *args, env=env, timeout=PEER_TIMEOUT)} if bench.with_peers else {}
        except subprocess.TimeoutExpired:
            notes.append(f"{peer}: no answer in {PEER_TIMEOUT} s")
            return {}

    has_avx512 = "avx512f" in Path("/proc/cpuinfo").read_text()
    ours, *others = trainer.time_steps(BEST, AVX2) if has_avx512 else trainer.time_steps(BEST)
    notes.append(share(ours, "-march=native"))
    for capped in others:
        beside = "".join(f" against {duration(it.seconds)} for torch" for it in time_peer("torch", TORCH_AVX2).values())
        notes.append(f"on AVX2 {duration(capped.seconds)} ({share(capped, '-mavx2', '-mfma')}){beside}")
    timings = {peer: timing for each in peers for peer, timing in time_peer(each).items()}
    return Comparison(name, ours, timings, target, notes)
