"""aeon's MiniRocket classifier with its defaults. Prints its accuracy, and the seconds to fit and to predict.

Usage: python -m peers.minirocket FOLDER, where FOLDER holds train/CLASS/*.npy and test/CLASS/*.npy.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from numpy.typing import NDArray


def rows(folder: Path) -> tuple[NDArray[np.float32], NDArray[np.str_]]:
    files = sorted(folder.glob("*/*.npy"))
    return np.stack([np.load(file) for file in files]), np.array([file.parent.name for file in files])


def main() -> None:
    (x, y), (unseen, actual) = (rows(Path(sys.argv[1], role)) for role in ("train", "test"))
    times = []
    # numba compiles during the first round, which is therefore never the fastest.
    for _ in range(2):
        start = time.perf_counter()
        predicted = MiniRocketClassifier(n_jobs=1, random_state=0).fit(x, y).predict(unseen)
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times), "accuracy": float(np.mean(predicted == actual))}))


if __name__ == "__main__":
    main()
