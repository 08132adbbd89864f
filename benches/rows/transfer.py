"""Push and pull of 1 GB against DVC, to the S3 server of `.ci/servers`, on two cores that the server shares.

Both are whole commands. Each tool moves the same bytes: DVC tracks a copy of the blobs that shmake made. shmake
also moves a record for each blob. The pull of DVC is `dvc fetch`, which like ours fills only the cache.
"""

import os
import shutil
import time
from collections.abc import Iterator

import numpy as np

from harness import Bench, Comparison, Timing

STUDY = "stages: {records: {kind: load, files: 'data/*.npy', rate: 1}}"
DVC = {"DVC_NO_ANALYTICS": "1"}


def with_dvc(bench: Bench, remote: str) -> list[Timing]:
    def dvc(*args: str) -> Timing:
        return bench.run(["dvc", "--quiet", *args], 2, {**DVC, "DVC_SITE_CACHE_DIR": str(bench.folder / "site")}).timing

    (bench.folder / "cache/v1/blobs").rename(bench.folder / "tracked")
    dvc("init", "--no-scm")
    dvc("config", "core.check_update", "false")
    dvc("config", "cache.type", "hardlink")
    dvc("remote", "add", "--default", "lab", remote)
    dvc("remote", "modify", "lab", "endpointurl", os.environ["AWS_ENDPOINT_URL"])
    dvc("add", "tracked")
    push = dvc("push")
    for folder in ["tracked", ".dvc/cache", "site"]:
        shutil.rmtree(bench.folder / folder)
    timings = [push, dvc("fetch")]
    assert sum(path.stat().st_size for path in (bench.folder / ".dvc/cache").rglob("*")) > 1e9
    shutil.rmtree(bench.folder / ".dvc")
    (bench.folder / "tracked.dvc").unlink()
    return timings


def measure(bench: Bench) -> Iterator[Comparison]:
    for files in (8, 10_000):
        work = f"1 GB in {files:,} blobs"
        if not bench.wants(work):
            continue
        if "SHMAKE_TEST_BUCKET" not in os.environ:
            print(f"| {work} | not timed: run this group through .ci/servers | | | | |")
            continue
        remote = f"s3://{os.environ['SHMAKE_TEST_BUCKET']}/{time.time_ns()}"
        (bench.folder / "study.yaml").write_text(STUDY)
        (bench.folder / "data").mkdir()
        generator = np.random.default_rng(files)
        for number in range(files):
            np.save(bench.folder / f"data/{number}.npy", generator.random(250_000_000 // files, dtype=np.float32))
        bench.shmake("run", "study.yaml", cores=2)
        shutil.rmtree(bench.folder / "data")

        push = bench.shmake("cache", "push", "--remote", f"{remote}/shmake", cores=2).timing
        shutil.rmtree(bench.folder / "cache")
        pull = bench.shmake("cache", "pull", "--remote", f"{remote}/shmake", cores=2).timing
        assert sum(path.is_file() for path in (bench.folder / "cache/v1/blobs").rglob("*")) == files
        theirs = with_dvc(bench, f"{remote}/dvc") if bench.with_peers else None
        shutil.rmtree(bench.folder / "cache")
        for at, (verb, ours) in enumerate([("push", push), ("pull", pull)]):
            yield Comparison(f"{verb}, {work}", ours, {"DVC": theirs[at]} if theirs else {}, 2)
