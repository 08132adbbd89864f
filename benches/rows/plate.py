"""One burst in a plate on one core, against the same scheme in NumPy. Ours is a whole `shmake run`."""

import json
from collections.abc import Iterator

import numpy as np

from harness import Bench, Comparison, duration
from peers.plate import FREQUENCY, SENSORS, THICKNESS, WORKLOADS


def measure(bench: Bench) -> Iterator[Comparison]:
    for name, job in WORKLOADS.items():
        if not bench.wants(f"plate-{name}"):
            continue
        waves = {"kind": "simulate-lamb", "plate": {"size": job.size, "thickness": THICKNESS}, "sensors": SENSORS}
        timing = {"burst": {"frequency": FREQUENCY}, "rate": job.rate, "duration": job.samples / job.rate}
        stage = {**waves, **timing, "modes": job.mode, "grid": job.grid}
        (bench.folder / "plate.yaml").write_text(json.dumps({"stages": {"waves": stage}}))
        capped, *runs = (
            bench.shmake("run", "plate.yaml", "--force", env={"SHMAKE_SIMD": simd}).timing for simd in ["avx2", "", ""]
        )
        notes, peers = [f"on AVX2 {duration(capped.seconds)}"], {}
        if bench.with_peers:
            peers["numpy"] = bench.peer("plate", name, "theirs.npy")
            bench.shmake("export", "plate.yaml", "waves", "ours.npz")
            ours, theirs = np.load(bench.folder / "ours.npz")["values"][0, 0], np.load(bench.folder / "theirs.npy")
            notes.append(f"the signals differ by {np.linalg.norm(ours - theirs) / np.linalg.norm(theirs):.0e}")
        yield Comparison(f"plate-{name}", min(runs, key=lambda timing: timing.seconds), peers, 5, notes)
