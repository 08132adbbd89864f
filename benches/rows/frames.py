"""The frame solver: whole runs of `shmake run -j 1` on an empty cache. The OC4 rows need SHMAKE_SHARED."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from harness import Bench, Comparison, Timing

WAVES = [{"waves": {"height": 8, "period": 7.4}}, {"waves": {"height": 12.8, "period": 13, "direction": 90}}]
RECORD_LIMIT = Timing(2.0, 0)


def run(bench: Bench, structure: Mapping[str, object], simulation: Mapping[str, object] | None = None) -> Timing:
    """The median of five runs."""
    stages = {"frame": {"kind": "structure", **structure}}
    if simulation:
        stages["record"] = {"kind": "simulate-load", "input": "frame", **simulation}
    (bench.folder / "frame.yaml").write_text(json.dumps({"stages": stages}))
    timings = []
    for _ in range(5):
        shutil.rmtree(bench.folder / "cache", ignore_errors=True)
        timings.append(bench.shmake("run", "frame.yaml", "-j", "1").timing)
    return sorted(timings, key=lambda timing: timing.seconds)[2]


def errors(tables: Path, hertz: ArrayLike, values: ArrayLike) -> str:
    """The largest departures from the reference, which OpenSees computed with a step of 0.25 ms."""
    modes = np.loadtxt(tables / "frequencies.csv", delimiter=",", skiprows=1)[:, 1]
    signals = np.loadtxt(tables / "transient.csv", delimiter=",", skiprows=1)[:, 1:].T
    misfits = np.linalg.norm(np.subtract(values, signals), axis=1) / np.linalg.norm(signals, axis=1)
    return f"frequencies off by {np.abs(np.divide(hertz, modes) - 1).max():.4%}, transient by {misfits.max():.2%}"


def against_opensees(bench: Bench, work: str, tables: Path, frame: Mapping[str, object]) -> Comparison:
    blow = {"half-sine": {"at": "53x", "peak": 1e5, "length": 0.2}}
    simulation = {"load": blow, "sensors": ["23x", "23y", "21x"], "rate": 100, "duration": 5.01, "anti_alias": False}
    ours = run(bench, {"frame": frame, "damping": {"rayleigh": [0.25, 0.0003]}}, simulation)
    hertz = [row["frequency"] for row in json.loads(bench.shmake("show", "frame.yaml", "frame", "--json").output)]
    bench.shmake("export", "frame.yaml", "record", "ours.npz")
    notes = [f"shmake: {errors(tables, hertz, np.load(bench.folder / 'ours.npz')['values'][0, :, 1:])}"]
    peers = {}
    if bench.with_peers:
        peers["OpenSeesPy"] = bench.peer("frame_opensees", str(tables), "theirs.npz")
        notes.append(f"OpenSeesPy: {errors(tables, **np.load(bench.folder / 'theirs.npz'))}")
    return Comparison(work, ours, peers, 20, notes)


def measure(bench: Bench) -> Iterator[Comparison]:
    jackets: list[tuple[str, Mapping[str, object], list[str]]] = [
        ("three-pile jacket", {"jacket": {"piles": 3}}, ["*1z", "*2z", "*3z"])
    ]
    if shared := os.environ.get("SHMAKE_SHARED"):
        tables = Path(shared).resolve() / "reference/oc4-jacket"
        frame = {"beam": "euler"} | {name: str(tables / f"{name}.csv") for name in ("joints", "members", "sections")}
        jackets.append(("OC4 jacket", {"frame": frame, "water": {"depth": 45.5}}, ["2*z"]))
        if bench.wants(work := "OC4 jacket, 12 modes and 5 s of a transient"):
            yield against_opensees(bench, work, tables, frame)
    for name, structure, sensors in jackets:
        for rate in (1, 20):
            if bench.wants(work := f"{name}, 4,500 s under two seas at {rate} Hz"):
                ours = run(bench, structure, {"load": WAVES, "sensors": sensors, "rate": rate, "duration": 4500})
                yield Comparison(work, ours, {"the limit": RECORD_LIMIT}, 1)
    if bench.wants(work := "stern of 20,340 degrees of freedom, 100 modes"):
        yield Comparison(work, run(bench, {"stern": {"elements_per_member": 5}, "modes": 100}), {}, 1)
