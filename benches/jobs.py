"""Whole jobs, from files to files, by shmake and by a function of peers/jobs.py."""

import json
import multiprocessing
import os
import resource
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from harness import Bench, Comparison, Timing

STUDY = "study.yaml"
MOST_TRIES = 5

Peer = tuple[Callable[..., object], *tuple[object, ...]]
"""A function, and its arguments. It writes into the folder `out`."""


@dataclass(frozen=True)
class Job:
    """A stage, or else the words of a command."""

    work: Mapping[str, Any] | Sequence[str]
    peer: Peer | None = None
    needs: Sequence[str] = field(default_factory=lambda: ["records"])
    """The stages that are in the cache before."""


def fastest(seconds: float, once: Callable[[], Timing]) -> Timing:
    """Of as many tries as begin within `seconds`, and mostly at least two: the first finds memory and imports cold."""
    tries = [once()]
    if tries[0].seconds < 3 * seconds:
        tries.append(once())
    while len(tries) < MOST_TRIES and sum(timing.seconds for timing in tries) < seconds:
        tries.append(once())
    return min(tries, key=lambda timing: timing.seconds)


def entries(folder: Path) -> set[str]:
    return {f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names}


def ours(bench: Bench, words: Sequence[str]) -> Timing:
    """What a try adds to the cache or to `out` is removed after it."""
    before = entries(bench.folder / "cache")

    def once() -> Timing:
        timing = bench.shmake(*words).timing
        for added in entries(bench.folder / "cache") - before:
            os.remove(added)
        shutil.rmtree(bench.folder / "out", ignore_errors=True)
        return timing

    return fastest(bench.seconds, once)


def in_child(bench: Bench, peer: Peer) -> Timing:
    os.chdir(bench.folder)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    threadpool_limits(1)

    def once() -> Timing:
        os.mkdir("out")
        start = time.perf_counter()
        peer[0](*peer[1:])
        seconds = time.perf_counter() - start
        shutil.rmtree("out")
        return Timing(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)

    return fastest(bench.seconds, once)


def compare(
    bench: Bench, shape: str, stages: Mapping[str, Any], jobs: Mapping[str, Job], exports: Sequence[str] = ()
) -> Iterator[Comparison]:
    """Times the jobs on a study of `stages`. `exports` are written for the peers, and named after their stages."""
    jobs = {name: job for name, job in jobs.items() if bench.wants(f"{name}, {shape}")}
    own = {name: job.work for name, job in jobs.items() if isinstance(job.work, Mapping)}
    (bench.folder / STUDY).write_text(json.dumps({"stages": {**stages, **own}}))
    ready: set[str] = set()
    for name, job in jobs.items():
        if not ready.issuperset(job.needs):
            bench.shmake("run", STUDY, *job.needs)
            for file in exports:
                if Path(file).stem in set(job.needs) - ready:
                    bench.shmake("export", STUDY, Path(file).stem, file)
            ready.update(job.needs)
        timing = ours(bench, ["run", STUDY, name] if isinstance(job.work, Mapping) else job.work)
        peers = {}
        if job.peer and bench.with_peers:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
                peers["Python"] = child.submit(in_child, bench, job.peer).result()
        yield Comparison(f"{name}, {shape}", timing, peers, 1)


def settle() -> None:
    """Only files that have been left alone for some seconds are not hashed again by later runs."""
    time.sleep(3.1)


def clear(bench: Bench) -> None:
    shutil.rmtree(bench.folder)
    bench.folder.mkdir()
