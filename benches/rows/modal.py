"""Modal identification on one core, against pyOMA2.

Ours is a whole `shmake run` with the records loaded before: it starts, reads and verifies them from the cache, finds
the modes unattended and writes its tables. The peer's time is its computation alone.
"""

import itertools
import json
import shutil
import time
from collections.abc import Iterator

import numpy as np

from harness import Bench, Comparison, Timing
from peers.modal import RATE, WORKLOADS, records

METHODS = {"efdd": {}, "ssi-cov": {"order": 40, "block_rows": 20}}


def measure(bench: Bench) -> Iterator[Comparison]:
    for (name, workload), (method, fields) in itertools.product(WORKLOADS.items(), METHODS.items()):
        if not bench.wants(f"{method}-{name}"):
            continue
        if not (bench.folder / name).exists():
            (bench.folder / name).mkdir()
            for number, record in enumerate(records(workload)):
                np.save(bench.folder / name / f"{number}.npy", record)
            # Only files that have been left alone for some seconds are not hashed again by the second run.
            time.sleep(3.1)
        stages = {
            "records": {"kind": "load", "files": f"{name}/*.npy", "rate": RATE},
            "modes": {"kind": "modal", "input": "records", "method": method, "band": workload.band, **fields},
        }
        (bench.folder / "modal.yaml").write_text(json.dumps({"stages": stages}))
        runs = []
        for _ in range(3):
            shutil.rmtree(bench.folder / "cache", ignore_errors=True)
            bench.shmake("run", "modal.yaml", "records")
            runs.append(bench.shmake("run", "modal.yaml").timing)
        best = min(runs, key=lambda timing: timing.seconds)
        found = np.array(
            [row["frequency"] for row in json.loads(bench.shmake("show", "modal.yaml", "modes", "--json").output)]
        )
        true = (np.abs(found[:, None] / workload.frequencies - 1).min(axis=1) < 0.01).sum()
        note = f"a record; found {true} of {workload.records * workload.modes} modes, and {len(found) - true} more"
        variants = {"pyOMA2": [], "pyOMA2 after decimating": ["decimate"]} if bench.with_peers else {}
        peers = {peer: bench.peer("modal", method, name, *more) for peer, more in variants.items()}
        yield Comparison(f"{method}-{name}", Timing(best.seconds / workload.records, best.peak_bytes), peers, 5, [note])
