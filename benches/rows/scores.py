"""The stages that make or take predictions and tables, on one core against pandas, SciPy and scikit-learn."""

from collections.abc import Iterator

import numpy as np

from harness import Bench, Comparison
from jobs import STUDY, Job, clear, compare, settle
from peers import jobs as peer
from rows.minirocket import CLASSES, vibration
from rows.signals import RECORDS

# records, samples, samples of a window, the split, rows that are embedded
SHAPES = {
    "small": (80, 2048, 256, {"kind": "split", "folds": 5, "validation": 0.2}, 300),
    "rows": (200, 16_000, 32, {"kind": "split", "folds": 5, "validation": 0.2}, 2000),
    "folds": (1000, 2048, 512, {"kind": "leave-one-out", "validation": 0.03}, 1000),
}
EXPORTS = ["windows.npz", "folds.parquet", "first.parquet", "second.parquet", "tracks.parquet", "whole.safetensors"]
TRAIN = {"kind": "train", "input": "windows", "split": "folds", "target": "state", "model": "channel-stats"}
HEALTHY = {"state": "s0"}


def jobs(embedded: int, files: list[str]) -> dict[str, Job]:
    one, both = ["first"], ["first", "second"]
    return {
        "train": Job(TRAIN, (peer.train,), ["windows", "folds"]),
        "embed": Job({"kind": "embed", "input": "windows", "rows": embedded}, (peer.embed, embedded), ["windows"]),
        "predict": Job(
            {"kind": "predict", "input": "windows", "model": "whole"}, (peer.predict,), ["windows", "whole"]
        ),
        "shmake predict": Job(["predict", "whole.safetensors", *files, "-o", "out/rows.parquet"], None, ["whole"]),
        "evaluate": Job({"kind": "evaluate", "input": one}, (peer.evaluate,), one),
        "pod": Job({"kind": "pod", "input": one, "healthy": "s0", "false_alarms": 0.1}, (peer.pod,), one),
        "compare": Job({"kind": "compare", "input": both}, (peer.compare,), both),
        "choose": Job({"kind": "choose", "input": both}, (peer.choose,), both),
        "ensemble": Job({"kind": "ensemble", "input": both}, (peer.ensemble,), both),
        "show --json": Job(["show", STUDY, "first", "--json"], (peer.table_as, "json"), one),
        "export .csv": Job(["export", STUDY, "first", "out/rows.csv"], (peer.table_as, "csv"), one),
        "report": Job(["report", STUDY, "first", "-o", "out/report.html"], None, one),
        "track": Job({"kind": "track", "input": "modes", "baseline": HEALTHY, "shift": 0.2}, None, ["modes"]),
        "detect": Job({"kind": "detect", "input": "tracks", "baseline": HEALTHY}, (peer.detect,), ["tracks"]),
    }


def measure(bench: Bench) -> Iterator[Comparison]:
    for shape, (count, samples, length, split, embedded) in SHAPES.items():
        files = [f"data/s{number % CLASSES}/{number}.npy" for number in range(count)]
        chosen, generator = jobs(embedded, files), np.random.default_rng(0)
        if not any(bench.wants(f"{name}, {shape}") for name in chosen):
            continue
        for number, file in enumerate(files + [f"past/s{number % CLASSES}/p{number}.npy" for number in range(8)]):
            (bench.folder / file).parent.mkdir(parents=True, exist_ok=True)
            np.save(bench.folder / file, vibration(number % CLASSES, 4, samples, generator))
        settle()
        stages = {
            "records": RECORDS,
            "windows": {"kind": "window", "input": "records", "length": length},
            "level": {"kind": "detrend", "input": "windows"},
            "folds": {**split, "input": "records", "stratify": "state"},
            "past": {**RECORDS, "files": "past/{state}/*.npy"},
            "cut": {"kind": "window", "input": "past", "length": length},
            "all": {"kind": "split", "input": "past", "test": 0},
            "first": {**TRAIN, "input": "level"},
            "scaled": {"kind": "normalize", "input": "windows", "method": "zscore"},
            "second": {**TRAIN, "input": "scaled"},
            "whole": {**TRAIN, "input": "cut", "split": "all"},
            "modes": {"kind": "modal", "input": "records", "method": "efdd"},
            "tracks": {"kind": "track", "input": "modes", "baseline": HEALTHY},
        }
        yield from compare(bench, shape, stages, chosen, EXPORTS)
        clear(bench)
