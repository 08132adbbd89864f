"""2 GB in 256 records through each row-wise stage, on one core and in under 500 MB. It needs 8 GB of disk."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness import Bench, Comparison
from jobs import Job, compare, settle
from peers.jobs import ROW_WISE
from rows.signals import RECORDS, jobs, record

SHAPE = count, channels, samples = 256, 8, 250_000
LIMIT = 500e6


def measure(bench: Bench) -> Iterator[Comparison]:
    chosen = {name: Job(job.work) for name, job in jobs(*SHAPE).items() if name in ROW_WISE}
    chosen["fdd"] = Job({"kind": "fdd", "input": "records", "segment": 1024})
    chosen = {"load": Job(RECORDS, needs=[]), **chosen}
    if not any(bench.wants(f"{name}, 2 GB") for name in chosen):
        return
    first = bench.folder / "data/s0/0.npy"
    first.parent.mkdir(parents=True)
    np.save(first, record(0, channels, samples))
    for number in range(1, count):
        os.link(first, first.with_stem(str(number)))
    settle()
    for row in compare(bench, "2 GB", {"records": RECORDS}, chosen):
        yield replace(row, keeps_limit=row.ours.peak_bytes < LIMIT)
