"""MiniRocket with ridge on one core, fitted on half the rows and applied to the other half, against aeon.

Ours is a whole `shmake run` with the records loaded and split before: it starts, reads them from the cache, and
writes the model and the predictions to it. The peer's time is `fit` and `predict` on arrays in memory.
"""

import json
import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from harness import Bench, Comparison, Timing, duration

# rows, channels, samples
WORKLOADS = {
    "tiny": (80, 2, 60),
    "short": (400, 1, 128),
    "windows": (800, 6, 512),
    "long": (200, 3, 5000),
    "many": (4000, 2, 200),
}
CLASSES = 4

STUDY = """
stages:
  records: {{kind: load, files: "{name}/{{side}}/{{state}}/*.npy", rate: 1, time_axis: last}}
  folds:   {{kind: split, input: records, test: {{side: test}}}}
  rocket:  {{kind: train, input: records, split: folds, target: state, model: minirocket}}
"""


def vibration(state: int, channels: int, samples: int, generator: np.random.Generator) -> NDArray[np.float32]:
    """Three modes under white noise, with sensor noise. Each state lowers their frequencies a little more."""
    lines = np.fft.rfftfreq(samples)
    modes = np.array([0.03, 0.09, 0.2])[:, None] * (1 - 0.04 * state)
    gains = 0.1 / (1 - (lines / modes) ** 2 + 0.06j * lines / modes)
    responses = np.fft.irfft(gains * np.fft.rfft(generator.standard_normal((3, samples))), samples)
    shapes = np.sin(np.outer(np.arange(1, channels + 1), [0.5, 1.3, 2.2]))
    values: NDArray[np.float64] = shapes @ responses + 0.2 * generator.standard_normal((channels, samples))
    return values.astype(np.float32)


def fastest(bench: Bench, simd: str) -> Timing:
    runs = (bench.shmake("run", "rocket.yaml", "rocket", "--force", env={"SHMAKE_SIMD": simd}) for _ in range(3))
    return min((run.timing for run in runs), key=lambda timing: timing.seconds)


def measure(bench: Bench) -> Iterator[Comparison]:
    for name, (count, channels, samples) in WORKLOADS.items():
        if not bench.wants(f"minirocket-{name}"):
            continue
        generator = np.random.default_rng(0)
        for number in range(count):
            folder = bench.folder / name / ("train" if number < count // 2 else "test") / str(number % CLASSES)
            folder.mkdir(parents=True, exist_ok=True)
            np.save(folder / f"{number}.npy", vibration(number % CLASSES, channels, samples, generator))
        (bench.folder / "rocket.yaml").write_text(STUDY.format(name=name))
        # Only files that have been left alone for some seconds are not hashed again by later runs.
        time.sleep(3.1)
        bench.shmake("run", "rocket.yaml", "folds")

        ours, capped = fastest(bench, ""), fastest(bench, "avx2")
        rows = json.loads(bench.shmake("show", "rocket.yaml", "rocket", "--json").output)
        notes = [
            f"on AVX2 {duration(capped.seconds)}",
            f"accuracy {np.mean([r['predicted'] == r['actual'] for r in rows]):.3f}",
        ]
        peers = {}
        if bench.with_peers:
            finished = bench.python("minirocket", name)
            result = json.loads(finished.output.splitlines()[-1])
            peers["aeon"] = Timing(result["seconds"], finished.timing.peak_bytes)
            notes.append(f"aeon's {result['accuracy']:.3f}")
        yield Comparison(f"minirocket-{name}", ours, peers, 2, notes)
