"""`sdc` against NumPy, on measured guided waves."""

import os
from pathlib import Path

import numpy as np

from study import Study

data = Path(os.environ["SHMAKE_SHARED"], "data/lamb-delamination").resolve()
study = Study()
for repeats in [1, 5]:
    baseline = {"label": "intact", "temperature_c": 20, "repeat": {"max": repeats}}
    records = {"kind": "load", "index": str(data / "index.csv"), "rate": 50e6}
    study.run({"records": records, "changes": {"kind": "sdc", "input": "records", "baseline": baseline}})
    found = study.arrays("changes")
    healthy = np.mean([np.load(data / f"intact_20C/rec{n + 1:02}.npy") for n in range(repeats)], 0, dtype=float)
    signals = [np.load(data / record).astype(float) for record in found["record"]]
    wanted = [[1 - np.corrcoef(healthy[:, at], signal[:, at])[0, 1] for at in range(2)] for signal in signals]
    assert len(wanted) == 80 - repeats
    print(f"off by {np.abs(found['values'][:, 0] - wanted).max():.1e} at most")
    np.testing.assert_allclose(found["values"][:, 0], wanted, rtol=1e-5, atol=0)
