"""Frequency domain decomposition as batched NumPy and SciPy in single precision. Prints the seconds for a record."""

import json
import sys
import time

import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

# records, channels, samples, segment, nfft
WORKLOADS = {
    "impacts": (200, 5, 1000, 500, 4096),
    "ambient": (4, 30, 262_144, 2048, 2048),
    "odd": (20, 11, 30_011, 777, 777),
}


def records(workload: str) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(WORKLOADS[workload][:3], dtype=np.float32)


def first_singular_values(record: NDArray[np.float32], segment: int, nfft: int) -> NDArray[np.floating]:
    """`record` is [channel, sample]. Hann window, half overlap, mean removed, unscaled."""
    pieces = np.lib.stride_tricks.sliding_window_view(record, segment, axis=1)[:, :: segment - segment // 2]
    pieces = (pieces - pieces.mean(2, keepdims=True)) * signal.get_window("hann", segment).astype(np.float32)
    spectra = np.ascontiguousarray(fft.rfft(pieces, nfft).transpose(2, 0, 1))
    adjoint = spectra.conj().transpose(0, 2, 1)
    # Both products have the same non-zero eigenvalues; take the smaller one.
    gram = spectra @ adjoint if spectra.shape[1] <= spectra.shape[2] else adjoint @ spectra
    return np.linalg.eigvalsh(gram)[:, -1]


def main() -> None:
    data, (segment, nfft) = records(sys.argv[1]), WORKLOADS[sys.argv[1]][3:]
    times = []
    for _ in range(3):
        start = time.perf_counter()
        for record in data:
            first_singular_values(record, segment, nfft)
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times) / len(data)}))


if __name__ == "__main__":
    main()
