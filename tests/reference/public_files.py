"""The public test files of each format's usual reader load with the values that it gives."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.io

from study import Study

study, SHARED = Study(), Path(os.environ["SHMAKE_SHARED"])
loaded, refused = set(), set()


def files(folder):
    expected = json.loads((SHARED / "formats" / folder / "expected.json").read_text())["files"]
    return [(SHARED / "formats" / folder / name, facts) for name, facts in expected.items()]


def check(path, expected, hertz, zero=0, full=1, **fields):
    """`expected` holds each channel's count, first values and sums."""
    study.run({"records": {"kind": "load", "files": str(path), **fields}})
    found = study.arrays("records")
    assert len(found["values"][0]) == len(expected), path
    np.testing.assert_allclose(1 / found["axis"][1], hertz, rtol=1e-9, err_msg=str(path))
    for values, channel in zip(found["values"][0].astype(float) * full + zero, expected, strict=True):
        assert len(values) == channel["samples"], path
        np.testing.assert_allclose(values[:5], channel["first"], rtol=1e-6, atol=1e-30, err_msg=str(path))
        sums = [channel["sum"], channel["abs_sum"]]
        np.testing.assert_allclose([values.sum(), abs(values).sum()], sums, atol=1e-7 * sums[1], err_msg=str(path))
    loaded.add(path)
    return found


def refuse(path, words, **fields):
    (study.folder / "study.yaml").write_text(
        json.dumps({"stages": {"a": {"kind": "load", "files": str(path), **fields}}})
    )
    done = subprocess.run([sys.argv[1], "run", "study.yaml"], cwd=study.folder, capture_output=True, text=True)
    assert done.returncode == 1 and words in done.stderr, (path, done.stderr)
    refused.add(path)


for path, facts in files("text"):
    rate = facts["sampling_rate_hz"]
    check(path, [column for column in facts["columns"] if "sum" in column], rate or 50, rate=None if rate else 50)

for path, facts in files("wav"):
    kind = np.dtype(facts["dtype"])
    full = 1 if kind.kind == "f" else 2 ** (8 * kind.itemsize - 1)
    check(path, facts["channels"], facts["sampling_rate_hz"], 128 * (kind.kind == "u"), full)

for path, facts in files("tdms"):
    groups = {channel["group"] for channel in facts["channels"]}
    for group in groups:
        channels = [channel for channel in facts["channels"] if channel["group"] == group]
        found = check(path, channels, channels[0]["sampling_rate_hz"], variables=[f"{group}/*"] * (len(groups) > 1))
        assert list(found["channels"]) == [channel["name"] for channel in channels]
        assert list(found["units"]) == [channel["unit"] or "" for channel in channels]

for path, facts in files("uff"):
    function = facts["channels"][0]["func_type"] if facts["channels"] else None
    if function == 1:
        found = check(path, facts["channels"], facts["channels"][0]["sampling_rate_hz"])
        assert found["units"][0] == facts["channels"][0]["ordinate_axis_units_lab"]
    else:
        refuse(path, {4: "frequency response function", 9: "power spectral density", None: "nodes"}[function])

for path, facts in files("lvm"):
    (segment,) = facts["segments"]
    named = zip(segment["column_names"], segment["columns"], strict=False)
    channels = [column for name, column in named if name != "X_Value" and not column.get("non_finite")]
    if path.name == "with_comments.lvm":
        refuse(path, "with_comments.lvm:31: there is a gap in time")
        check(path, channels, 1, rate=1, ignore_time=True)
    else:
        check(path, channels, 1 / segment["delta_x"][0])


def arrays(name, facts):
    """The variables below one entry of `expected.json`, by the names that shmake gives them."""
    if not isinstance(facts, dict):
        return
    if isinstance(facts.get("struct"), dict):
        for field, inner in facts["struct"].items():
            yield from arrays(f"{name}.{field}", inner)
    elif "struct_array" in facts:
        for number, fields in enumerate(facts["struct_array"], 1):
            yield from arrays(f"{name}({number})" if len(facts["struct_array"]) > 1 else name, {"struct": fields})
    elif "dtype" in facts and "complex" not in facts["dtype"] and "sparse" not in str(facts):
        yield name, facts


OLD = SHARED / "formats/mat73/testhdf5_7.4_GLNX86.mat"
refuse(OLD, "`testdouble`: its numbers are stored in a layout of HDF5 1.6.2 or older", rate=12)
for folder in ["npy", "mat5", "mat73"]:
    for path, facts in (file for file in files(folder) if file[0] != OLD):
        for top, entry in (facts.get("variables") or facts.get("arrays") or {"": facts}).items():
            for name, array in arrays(top, entry):
                shape, columns = (
                    array["shape"],
                    array.get("columns") or [next(v for v in array.values() if isinstance(v, dict))],
                )
                if len(shape) > 2 or max(shape, default=0) < 2 or 0 in shape or any("non_finite" in c for c in columns):
                    continue
                if "columns" in array and shape[0] < 2:
                    continue
                names = [f"c{number}" for number in range(len(columns))]
                axis = "first" if "columns" in array else None
                check(path, columns, 12, variables=[name] * bool(name), channels=names, time_axis=axis, rate=12)
        if path not in loaded:
            done = subprocess.run([sys.argv[1], "inspect", path], capture_output=True, text=True)
            assert (
                done.returncode == 0 or "holds no record in time, but" in done.stderr or "three axes" in done.stderr
            ), done
            assert all(name in done.stdout for name in facts["variables"]), done
            refused.add(path)

path = SHARED / "data/lamb-delamination/DataA0.mat"
study.run({"records": {"kind": "load", "files": str(path), "variables": "A0*", "rate": 5e7}})
found, expected = study.arrays("records"), scipy.io.loadmat(path)
np.testing.assert_array_equal(found["values"][0], np.float32([expected[name][0] for name in found["channels"]]))
assert len(found["channels"]) == 4
print(f"{len(loaded)} files load as expected, and {len(refused - loaded)} say what they hold")
