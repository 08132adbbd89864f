"""The signal stages against SciPy, through NPY files in and NPZ and Parquet files out."""

import os

import numpy as np
from scipy import signal, stats

from study import Study

RATE = 200.0


def singular_values(x, segment, overlap=0.5, window="hann", nfft=None, singular_values=1):
    if window == "exponential":
        window = signal.windows.exponential(segment, center=0, tau=segment / np.log(100), sym=False)
    x = x.astype(np.float64)
    options = {"window": window, "nperseg": segment, "noverlap": int(overlap * segment), "nfft": nfft}
    frequencies, density = signal.csd(x[:, None], x[None, :], RATE, **options)
    return frequencies, np.linalg.svd(density.transpose(2, 0, 1), compute_uv=False).T[:singular_values]


def resonances(generator, channels, samples):
    """Three lightly damped modes seen by every channel, over a little noise and an offset."""
    modes = [signal.lfilter(*signal.iirpeak(f, 30, RATE), generator.standard_normal(samples)) for f in (7, 31, 80)]
    mixed = generator.standard_normal((channels, 3)) @ np.array(modes)
    return (mixed + 0.01 * generator.standard_normal((channels, samples)) + 9.81).astype(np.float32)


def check_fdd(generator):
    mixed_units = resonances(generator, 3, 4000) * np.array([[1], [1e-2], [1e-4]], dtype=np.float32)
    cases = [
        (resonances(generator, 5, 1000), {"segment": 500, "nfft": 4096, "window": "boxcar"}),
        (resonances(generator, 5, 1000), {"segment": 333, "window": "exponential", "singular_values": 2}),
        (resonances(generator, 1, 777), {"segment": 101, "overlap": 0}),
        (resonances(generator, 2, 3000), {"segment": 64, "nfft": 97, "overlap": 0.75, "singular_values": 2}),
        (resonances(generator, 30, 20000), {"segment": 256}),
        (resonances(generator, 31, 20000), {"segment": 128, "singular_values": 31}),
        (resonances(generator, 70, 2000), {"segment": 200, "singular_values": 5}),
        (generator.standard_normal((12, 5000), dtype=np.float32), {"segment": 50}),
        (mixed_units, {"segment": 128, "singular_values": 3}),
    ]
    worst = 0.0
    for x, fields in cases:
        study = Study()
        np.save(study.folder / "x.npy", x)
        records = {"kind": "load", "files": "x.npy", "rate": RATE}
        study.run({"records": records, "spectra": {"kind": "fdd", "input": "records", **fields}})
        ours = study.arrays("spectra")
        frequencies, expected = singular_values(x, **fields)
        np.testing.assert_allclose(ours["axis"], frequencies)
        # Without its mean, a segment under a boxcar has nothing at 0 Hz but rounding.
        first = int(fields.get("window") == "boxcar")
        assert ours["values"][0, 0, :first].sum() < 1e-12 * expected.max()
        np.testing.assert_allclose(ours["values"][0, :, first:], expected[:, first:], rtol=1e-3, err_msg=str(fields))
        worst = max(worst, np.abs(ours["values"][0, :, first:] / expected[:, first:] - 1).max())
    print(f"fdd: the largest relative error at any line is {worst:.1e}")


def check_the_rest(generator):
    x = resonances(generator, 3, 500) + np.linspace(0, 5, 500, dtype=np.float32)
    study = Study()
    np.save(study.folder / "x.npy", np.asfortranarray(x.T).astype(">f8"))
    study.run(
        {
            "records": {"kind": "load", "files": "x.npy", "rate": RATE},
            "straight": {"kind": "detrend", "input": "records", "method": "linear"},
            "scaled": {"kind": "normalize", "input": "records", "method": "zscore", "over": "channel"},
            "windows": {"kind": "window", "input": "records", "length": 64, "hop": 50},
            "joined": {"kind": "concat-channels", "input": "windows"},
        }
    )
    np.testing.assert_allclose(study.arrays("straight")["values"][0], signal.detrend(x.astype(float)), atol=1e-6)
    np.testing.assert_allclose(study.arrays("scaled")["values"][0], stats.zscore(x.astype(float), axis=1), atol=1e-6)
    windows = np.lib.stride_tricks.sliding_window_view(x, 64, axis=1)[:, ::50].transpose(1, 0, 2)
    joined = study.arrays("joined")
    np.testing.assert_array_equal(joined["values"], windows.reshape(-1, 1, 192))
    np.testing.assert_array_equal(joined["start"], 50 * np.arange(9))
    np.testing.assert_array_equal([np.stack(row) for row in study.table("windows")["values"]], windows)


for os.environ["SHMAKE_SIMD"] in ["", "baseline"]:
    check_fdd(np.random.default_rng(0))
check_the_rest(np.random.default_rng(1))
