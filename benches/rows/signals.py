"""The stages that take signals, and their export, on one core against NumPy, SciPy, pandas and scikit-learn."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import Bench, Comparison
from jobs import STUDY, Job, clear, compare, settle
from peers import jobs as peer

# records, channels, samples
SHAPES = {"small": (20, 3, 4096), "tiny": (3000, 2, 100), "huge": (2, 3, 3_000_000), "wide": (8, 200, 10_000)}
RECORDS = {"kind": "load", "files": "data/{state}/*.npy", "rate": 100, "time_axis": "last"}
SENSORS, PIXELS = 21, 51


def record(seed: int, channels: int, samples: int) -> NDArray[np.float32]:
    """Noise, with a burst in the middle."""
    x = np.random.default_rng(seed).standard_normal((channels, samples), np.float32)
    x[:, samples // 2 :][:, :20] *= 8
    return x


def jobs(count: int, channels: int, samples: int) -> dict[str, Job]:
    def stage(kind: str, **fields: Any) -> dict[str, Any]:
        return {"kind": kind, "input": "records", **fields}

    row_wise = [
        stage("select", channels=["ch2", "ch1"]),
        stage("screen"),
        stage("detrend", method="linear"),
        stage("filter", low=5, high=20),
        stage("resample", rate=40),
        stage("trigger", before=4, after=samples // 4, threshold=0.5),
        stage("window", length=64, hop=32),
        stage("concat-channels"),
        stage("split-channels"),
        stage("augment-noise", levels=0.1),
        stage("augment", shift=8, scale=[0.8, 1.2]),
        stage("normalize", method="zscore", over="channel"),
    ]
    paths = list(itertools.combinations(range(1, SENSORS + 1), 2))[:channels]
    rapid = stage("rapid", input="differences", sensors={"radius": 1, "count": SENSORS}, paths=paths, pixels=PIXELS)
    folds = min(count, 4)
    return {
        **{it["kind"]: Job(it, (peer.row_wise, it["kind"])) for it in row_wise},
        "join": Job(stage("join", table="weather.csv", by="record"), (peer.join,)),
        "command": Job(stage("command", run=["cp", "{input}", "{output}"]), (peer.command,)),
        "split": Job(stage("split", folds=folds), (peer.split, folds)),
        "leave-one-out": Job(stage("leave-one-out"), (peer.split, None)),
        "sdc": Job(stage("sdc", baseline={"record": "s0/0.npy"}), (peer.sdc,)),
        "rapid": Job(rapid, (peer.rapid, SENSORS, PIXELS), ["differences"]),
        **{
            f"export .{extension}": Job(["export", STUDY, "records", f"out/all.{extension}"], (peer.export, extension))
            for extension in ["npz", "parquet", "csv"]
        },
    }


def measure(bench: Bench) -> Iterator[Comparison]:
    for shape, (count, channels, samples) in SHAPES.items():
        chosen = jobs(count, channels, samples)
        if not any(bench.wants(f"{name}, {shape}") for name in chosen):
            continue
        (bench.folder / "data/s0").mkdir(parents=True)
        for number in range(count):
            np.save(bench.folder / f"data/s0/{number}.npy", record(number, channels, samples))
        lines = (f"s0/{number}.npy,{number % 30}\n" for number in range(count))
        (bench.folder / "weather.csv").write_text("record,temperature\n" + "".join(lines))
        settle()
        # Its baseline differs from the timed stage's, so that one is no cached copy of the other.
        differences = {"kind": "sdc", "input": "records", "baseline": {"record": "s0/1.npy"}}
        yield from compare(bench, shape, {"records": RECORDS, "differences": differences}, chosen, ["differences.npz"])
        clear(bench)
