"""`filter` and `resample` against SciPy, and `join` against pandas."""

from fractions import Fraction

import numpy as np
import pandas as pd
from scipy import signal

from study import Study

RATE = 200


def check_filters(generator):
    x = (generator.standard_normal((5, 3001)).cumsum(axis=1) / 30 + 9.81).astype(np.float32)
    x += generator.standard_normal(x.shape, dtype=np.float32)
    exact, cases = x.astype(float), []
    kinds = {
        "lowpass": [{"high": 0.5}, {"high": 95}],
        "highpass": [{"low": 0.1}, {"low": 60}],
        "bandpass": [{"low": 1, "high": 4}, {"low": 0.5, "high": 90}],
        "bandstop": [{"low": 49, "high": 51, "stop": True}, {"low": 2, "high": 80, "stop": True}],
    }
    for kind, fields, order in [(k, f, order) for k in kinds for f in kinds[k] for order in (1, 2, 4, 5, 10)]:
        edges = np.squeeze([fields[edge] for edge in ("low", "high") if edge in fields])
        sections = signal.butter(order, edges, kind, fs=RATE, output="sos")
        cases.append(({"kind": "filter", "order": order, **fields}, signal.sosfiltfilt(sections, exact), RATE))
    for rate in ["0.5", "20", "64", "199.9", "200", "333", "1000"]:
        up, down = (Fraction(rate) / RATE).as_integer_ratio()
        expected = signal.resample_poly(exact, up, down, axis=1, padtype="mean")
        cases.append(({"kind": "resample", "rate": float(rate)}, expected, float(rate)))

    study, worst = Study(), {}
    np.save(study.folder / "x.npy", x)
    stages = {f"s{at}": {"input": "records", **case[0]} for at, case in enumerate(cases)}
    study.run({"records": {"kind": "load", "files": "x.npy", "rate": RATE}, **stages})
    for name, (fields, expected, rate) in zip(stages, cases, strict=True):
        ours = study.arrays(name)
        error = np.abs(ours["values"][0] - expected).max() / np.abs(expected).max()
        assert error < 1e-6, (fields, error)
        np.testing.assert_allclose(ours["axis"], np.arange(expected.shape[1]) / rate)
        assert (ours["start"][0], ours["end"][0]) == (0, 3001)
        worst[fields["kind"]] = max(error, worst.get(fields["kind"], 0))
    print("the largest errors, as shares of the peak:", ", ".join(f"{kind} {e:.1e}" for kind, e in worst.items()))


def check_join(generator):
    def visits(count, step):
        times = pd.Timestamp("2024-02-28") + pd.to_timedelta(step * generator.permutation(count * 2)[:count], "min")
        return pd.DataFrame({"site": generator.choice(["a", "b", "c"], count), "time": times})

    study, rows, weather = Study(), visits(200, 10), visits(100, 20).assign(heat=generator.normal(size=100))
    rows["file"] = [f"{at}.npy" for at in range(len(rows))]
    for name in rows.file:
        np.save(study.folder / name, np.zeros((4, 1)))
    sites = pd.DataFrame({"site": ["b", "a"], "heat": [1.5, -2.0]})
    rows.to_csv(study.folder / "index.csv", index=False)
    sites.to_csv(study.folder / "sites.csv", index=False)
    weather.to_csv(study.folder / "weather.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")

    def nearest(**options):
        left, right = rows.sort_values("time"), weather.sort_values("time")
        return pd.merge_asof(left, right, on="time", direction="nearest", tolerance=pd.Timedelta("1h"), **options)

    timed = {"table": "weather.csv", "nearest": "time", "within": 3600}
    cases = {
        "key": ({"table": "sites.csv", "by": "site"}, rows.merge(sites, how="left", on="site")),
        "time": ({**timed, "columns": "heat"}, nearest()),
        "both": ({**timed, "by": "site"}, nearest(by="site")),
    }
    stages = {name: {"kind": "join", "input": "rows", "unmatched": "empty", **case[0]} for name, case in cases.items()}
    study.run({"rows": {"kind": "load", "index": "index.csv", "rate": 1}, **stages})
    for name, (_, expected) in cases.items():
        ours = study.table(name).set_index("record").heat.astype(float)
        np.testing.assert_array_equal(ours[expected.file], expected.heat, err_msg=name)
        assert 0 < expected.heat.isna().sum() < len(rows)


check_filters(np.random.default_rng(0))
check_join(np.random.default_rng(1))
