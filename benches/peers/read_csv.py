"""Text records read into single-precision arrays by pandas. Prints the seconds for all files of a folder."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def main() -> None:
    folder, engine, options = Path(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
    times = []
    for _ in range(3):
        start = time.perf_counter()
        for path in sorted(folder.iterdir()):
            pd.read_csv(path, engine=engine, **options).select_dtypes("number").to_numpy(np.float32)
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times)}))


if __name__ == "__main__":
    main()
