"""Frequency domain decomposition on one core, against batched NumPy.

Ours is a whole `shmake run` with the records loaded before: it starts, reads and verifies them from the
cache, and writes the spectra to it. The peer's time is its computation alone.
"""

import shutil
import time
from collections.abc import Iterator

import numpy as np

from harness import Bench, Comparison, Timing
from peers.fdd import WORKLOADS, records

STUDY = """
stages:
  records: {{kind: load, files: {name}/*.npy, rate: 1000}}
  spectra: {{kind: fdd, input: records, segment: {segment}, nfft: {nfft}}}
"""


def measure(bench: Bench) -> Iterator[Comparison]:
    for name, (count, _, _, segment, nfft) in WORKLOADS.items():
        if not bench.wants(f"fdd-{name}"):
            continue
        (bench.folder / name).mkdir()
        for number, record in enumerate(records(name)):
            np.save(bench.folder / name / f"{number}.npy", record)
        (bench.folder / "fdd.yaml").write_text(STUDY.format(name=name, segment=segment, nfft=nfft))
        # Only files that have been left alone for some seconds are not hashed again by the second run.
        time.sleep(3.1)
        loads, spectra = [], []
        for _ in range(5):
            shutil.rmtree(bench.folder / "cache", ignore_errors=True)
            loads.append(bench.shmake("run", "fdd.yaml", "records").timing.seconds)
            spectra.append(bench.shmake("run", "fdd.yaml").timing)
        best = min(spectra, key=lambda timing: timing.seconds)
        peers = {"numpy": bench.peer("fdd", name)} if bench.with_peers else {}
        note = f"a record; loading it takes {1e3 * min(loads) / count:.2g} ms more"
        yield Comparison(f"fdd-{name}", Timing(best.seconds / count, best.peak_bytes), peers, 2, [note])
