"""Loading text on one core against pandas, and the cost of one more file in an archive.

Ours is a whole `shmake run` with an empty cache: it starts, hashes and parses the files, checks their times and
writes the records to the cache. The peer's time is its parsing alone.
"""

import json
import shutil
import time
from collections.abc import Iterator

import numpy as np

from harness import Bench, Comparison

# files, rows, channels, the format of a number, separator, decimal mark, whether times have dates
WORKLOADS = {
    "long": (1, 1_000_000, 8, "%.6f", ",", ".", False),
    "full-precision": (4, 100_000, 6, "%.17g", ",", ".", False),
    "counts": (4, 200_000, 12, "%d", "\t", ".", False),
    "decimal-commas": (8, 100_000, 6, "%.5e", ";", ",", False),
    "dates": (8, 100_000, 4, "%.6g", ",", ".", True),
    "short": (400, 2_500, 6, "%.4f", ",", ".", False),
}
ARCHIVE = 2000
ARCHIVE_STUDY = """
stages:
  records: {kind: load, files: archive/*.csv}
  centred: {kind: detrend, input: records}
  spectra: {kind: fdd, input: centred, segment: 256}
  modes:   {kind: modal, input: centred, method: fdd}
"""


def text(seed: int, rows: int, channels: int, number: str, separator: str, decimal: str, dates: bool) -> str:
    values = np.random.default_rng(seed).standard_normal((rows, channels)) * (3000 if number == "%d" else 1)
    stamps = np.datetime64("2024-01-31T14:30") + np.arange(rows) * np.timedelta64(5, "ms")
    times = np.datetime_as_string(stamps).tolist() if dates else [f"{row / 200:.3f}" for row in range(rows)]
    form = separator.join(["%s"] + [number] * channels) + "\n"
    body = "".join(form % (at, *row) for at, row in zip(times, values.tolist(), strict=True))
    return separator.join(["time"] + [f"a{at}" for at in range(channels)]) + "\n" + body.replace(".", decimal)


def archive(bench: Bench) -> Comparison:
    (bench.folder / "archive").mkdir()
    (bench.folder / "archive.yaml").write_text(ARCHIVE_STUDY)

    def add(number: int) -> None:
        (bench.folder / f"archive/{number}.csv").write_text(text(number, 2048, 3, "%.4f", ",", ".", False))

    for number in range(ARCHIVE):
        add(number)
    # Only files that have been left alone for some seconds are not hashed again by the next run.
    time.sleep(3.1)
    first, more = bench.shmake("run", "archive.yaml").timing, []
    for number in range(ARCHIVE, ARCHIVE + 3):
        add(number)
        finished = bench.shmake("run", "archive.yaml", "--json")
        assert all(task["records"] == {"ran": 1, "cached": number} for task in json.loads(finished.output)["tasks"])
        more.append(finished.timing)
    slowest = max(more, key=lambda timing: timing.seconds)
    return Comparison("load-one-more", slowest, {}, 1, [f"the first {ARCHIVE} take {first.seconds:.1f} s"])


def measure(bench: Bench) -> Iterator[Comparison]:
    for name, (files, rows, channels, number, separator, decimal, dates) in WORKLOADS.items():
        if not bench.wants(f"load-{name}"):
            continue
        (bench.folder / name).mkdir()
        for at in range(files):
            (bench.folder / name / f"{at}.csv").write_text(text(at, rows, channels, number, separator, decimal, dates))
        (bench.folder / "load.yaml").write_text(f"stages: {{records: {{kind: load, files: {name}/*.csv}}}}")
        ours = []
        for _ in range(3):
            shutil.rmtree(bench.folder / "cache", ignore_errors=True)
            ours.append(bench.shmake("run", "load.yaml").timing)
        options = json.dumps({"sep": separator, "decimal": decimal, "parse_dates": ["time"] if dates else False})
        engines = ["c", "pyarrow"] if bench.with_peers else []
        peers = {f"pandas, {engine}": bench.peer("read_csv", name, engine, options) for engine in engines}
        size = sum(path.stat().st_size for path in (bench.folder / name).iterdir())
        yield Comparison(f"load-{name}", min(ours, key=lambda it: it.seconds), peers, 2, [f"{size / 1e6:.0f} MB"])
        shutil.rmtree(bench.folder / name)
    if bench.wants("load-one-more"):
        yield archive(bench)
