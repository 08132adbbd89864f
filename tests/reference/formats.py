"""One record, written by each format's usual Python library in many ways, must load as it was."""

import datetime
import wave

import h5py
import hdf5storage
import nptdms
import numpy as np
import openpyxl
import pandas as pd
import pyuff
import scipy.io

from study import Study

study = Study()
RATE, SAMPLES, START = 200, 300, datetime.datetime(2024, 1, 31, 14, 30, 5)
random = np.random.default_rng(0)
# Multiples of 1/128, which every format holds exactly.
X = random.integers(-127, 128, (3, SAMPLES)) / 128
TIME = np.arange(SAMPLES) / RATE
STAMPS = pd.Timestamp(START) + pd.to_timedelta(TIME, unit="s").round("us")
NAMES = ["north", "east", "up"]
NAMED = dict(zip(NAMES, X, strict=True))
UNNAMED = ["ch1", "ch2", "ch3"]
checked = 0


def at(name):
    return study.folder / name


def check(name, names=NAMES, values=X[None], unit="", columns=None, **fields):
    global checked
    study.run({"records": {"kind": "load", "files": name, **fields}})
    found = study.arrays("records")
    np.testing.assert_array_equal(found["values"], values.astype(np.float32), err_msg=name)
    np.testing.assert_allclose(found["axis"], TIME, err_msg=name)
    assert list(found["channels"]) == names, (name, found["channels"])
    assert list(found["units"]) == [unit] * len(names), (name, found["units"])
    if fields.get("start_time"):
        columns = {"start_time": [START.isoformat()]}
    for column, expected in (columns or {}).items():
        assert list(found[column]) == [str(cell) for cell in expected], (name, column, found[column])
    checked += 1


def save_73(name, variables):
    hdf5storage.savemat(str(at(name)), variables, store_python_metadata=False, truncate_existing=True)


def save_hdf5(name, variables):
    with h5py.File(at(name), "w") as file:
        for key, value in variables.items():
            text = np.asarray(value).dtype.kind == "U"
            file[key] = np.asarray(value, dtype=h5py.string_dtype()) if text else value


def cells(variables):
    return {key: np.array(value, object) if isinstance(value, list) else value for key, value in variables.items()}


WORKSPACES = {
    "a.npz": lambda name, variables: np.savez(at(name), **variables),
    "b.npz": lambda name, variables: np.savez_compressed(at(name), **variables),
    "a.mat": lambda name, variables: scipy.io.savemat(at(name), variables),
    "b.mat": lambda name, variables: scipy.io.savemat(at(name), cells(variables), do_compression=True),
    "c.mat": lambda name, variables: scipy.io.savemat(at(name), variables, format="4"),
    "d.mat": lambda name, variables: save_73(name, cells(variables)),
    "a.h5": save_hdf5,
}
MANY = random.integers(-127, 128, (4, 3, SAMPLES)) / 128
STATES, DEPTHS = ["sound", "cracked", "cracked", "sound"], [0, 0.1, 2.5, 0]
for name, save in WORKSPACES.items():
    save(name, {"data": X.T, "Fs": RATE, "channels": NAMES, "units": "g", "start_time": str(START)})
    check(name, unit="g", start_time=True)
    save(name, {"data": np.asfortranarray(X.astype(">f4")), "t": TIME, "notes": "windy"})
    check(name, UNNAMED)
    save(name, {**NAMED, "dt": np.float32(1 / RATE), "other": np.arange(7.0), "load": 12.5})
    check(name, variables=NAMES, labels="load", columns={"load": [12.5]})
    save(name, {"X097_DE_time": X[0], "X097_FE_time": X[1], "X097RPM": 1796})
    check(name, ["DE_time"], X[None, :1], variables="*_DE_time", rate=RATE)
    save(name, {"X": MANY[:, 0], "y": STATES})
    check(name, ["ch1"], MANY[:, :1], labels={"state": "y"}, rate=RATE, columns={"state": STATES})
    if name == "c.mat":
        continue
    for array in [MANY, MANY.transpose(0, 2, 1), MANY.transpose(2, 1, 0), MANY.transpose(1, 2, 0)]:
        save(name, {"X": array, "state": STATES, "depth": np.float32(DEPTHS), "fs": RATE})
        records = [f"{name}#{number}" for number in range(4)]
        check(
            name,
            UNNAMED,
            MANY,
            labels=["state", "depth"],
            columns={"state": STATES, "depth": DEPTHS, "record": records},
        )

for name in ["b.mat", "d.mat"]:
    WORKSPACES[name](name, {"test": {"fs": RATE, "acc": NAMED, "weather": {"fs": 1, "wind": np.arange(5.0)}}})
    check(name, variables=[f"test.acc.{channel}" for channel in NAMES])
    trials = np.array([(record, RATE) for record in MANY], [("signal", object), ("fs", object)])
    WORKSPACES[name](name, {"trial": trials})
    check(name, UNNAMED, MANY[2:3], variables="trial(3).signal")

np.save(at("X.npy"), MANY)
np.save(at("y.npy"), np.array(STATES))
check("X.npy", UNNAMED, MANY, rate=RATE, labels="state", labels_from="y.npy", columns={"state": STATES})
frame = pd.DataFrame({"time": STAMPS, **NAMED})
np.save(at("table.npy"), frame.to_records(index=False))
check("table.npy", start_time=True)

for libver in ["earliest", ("v114", "v114")]:
    with h5py.File(at("b.h5"), "w", libver=libver) as file:
        run = file.create_group("site/run 1")
        run.attrs.update({"sampling_rate": RATE, "start_time": START.replace(tzinfo=datetime.UTC).timestamp()})
        for (channel, values), filters in zip(NAMED.items(), ["gzip", "lzf", None], strict=True):
            counts = (values * 128).astype(">i2")
            stored = run.create_dataset(channel, data=counts, chunks=(64,), compression=filters, shuffle=True)
            stored.attrs.update({"units": "m/s2", "scale_factor": 1 / 128})
        file["rows"] = frame.assign(time=TIME).to_records(index=False)
        file["flags"], file["link"], file["loose"] = X[0] > 0, h5py.SoftLink("/site"), h5py.ExternalLink("no.h5", "/")
    check("b.h5", unit="m/s2", variables=[f"site/run 1/{channel}" for channel in NAMES], start_time=True)
    check("b.h5", variables="rows/*")

for compression in [None, "snappy", "gzip", "zstd"]:
    frame.to_parquet(at("a.parquet"), compression=compression, row_group_size=128)
    check("a.parquet", start_time=True)
frame.set_index("time").astype("float32").to_parquet(at("a.parquet"))
check("a.parquet", start_time=True)
frame.assign(time=STAMPS.astype(str), note=pd.Categorical(["ok"] * SAMPLES)).to_parquet(at("a.parquet"))
check("a.parquet", channels=NAMES, start_time=True)
pd.DataFrame({"x": TIME, **{f"{name} [g]": x for name, x in NAMED.items()}}, np.arange(SAMPLES) ** 2).to_parquet(
    at("a.parquet")
)
check("a.parquet", unit="g")

frame.to_excel(at("a.xlsx"), index=False)
check("a.xlsx", start_time=True)
book = openpyxl.Workbook()
book.active.append(["Bridge test, north span"])
for title in ["run 1", "run 2"]:
    sheet = book.create_sheet(title)
    for row in [[None, "Run of 31 January"], [], [None, "Time", *NAMES], [None, "ms", "g", "g", "g"]]:
        sheet.append(row)
    for row in zip(1000 * TIME, *(X if title == "run 2" else -X), strict=True):
        sheet.append([None, *row])
book.save(at("b.xlsx"))
check("b.xlsx", unit="g", variables="run 2")

scales = {
    "NI_Number_Of_Scales": 2,
    "NI_Scale[0]_Scale_Type": "Linear",
    "NI_Scale[0]_Linear_Slope": 0.5,
    "NI_Scale[0]_Linear_Y_Intercept": -64.0,
    "NI_Scale[1]_Scale_Type": "Polynomial",
    "NI_Scale[1]_Polynomial_Coefficients_Size": 2,
    "NI_Scale[1]_Polynomial_Coefficients[0]": 1.0,
    "NI_Scale[1]_Polynomial_Coefficients[1]": 1 / 64,
    "NI_Scale[1]_Polynomial_Input_Source": 0,
}
waveform = {"wf_increment": 1 / RATE, "wf_start_time": START, "unit_string": "g"}
for stored, properties in [(X, waveform), ((X * 128).astype(np.int16), waveform | scales)]:
    with nptdms.TdmsWriter(at("a.tdms")) as writer:
        for part in np.array_split(stored, 7, axis=1):
            writer.write_segment(
                [nptdms.ChannelObject("Rig's", n, x, properties) for n, x in zip(NAMES, part, strict=True)]
            )
    np.testing.assert_array_equal(nptdms.TdmsFile(at("a.tdms"))["Rig's"]["up"][:], X[2])
    check("a.tdms", unit="g", start_time=True)

for binary in [0, 1]:
    common = {"type": 58, "binary": binary, "func_type": 1, "id3": START.strftime("%d-%b-%y %H:%M:%S"), "x": TIME}
    common |= {"ref_node": 0, "ref_dir": 0, "rsp_node": 12, "ordinate_axis_units_lab": "g", "abscissa_spacing": 1}
    common |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12, "orddenom_spec_data_type": 0}
    sets = [common | {"rsp_dir": direction, "data": x} for direction, x in zip([1, -2, 3], X, strict=True)]
    at("a.uff").unlink(missing_ok=True)
    pyuff.UFF(str(at("a.uff"))).write_sets([*sets, sets[0] | {"func_type": 4, "data": X[0] + 1j}], mode="add")
    check("a.uff", ["12+X", "12-Y", "12+Z"], unit="g", start_time=True)

for stored in [X.T, X.T.astype(np.float32), (X.T * 2**15).astype(np.int16), (X.T * 128 + 128).astype(np.uint8)]:
    scipy.io.wavfile.write(at("a.wav"), RATE, stored)
    check("a.wav", UNNAMED)
with wave.open(str(at("a.wav")), "wb") as file:
    file.setparams((3, 3, RATE, 0, "NONE", ""))
    file.writeframes(b"".join(int(x * 2**23).to_bytes(3, "little", signed=True) for x in X.T.ravel()))
check("a.wav", UNNAMED)

index = pd.DataFrame({"File": ["a.wav"], "depth": [0.1 + 0.2], "repeat": [7], "day": [START.date()]})
index.to_excel(at("index.xlsx"), index=False, startrow=2, startcol=1)
check([], UNNAMED, index="index.xlsx", columns={"depth": [0.3], "repeat": [7], "day": ["2024-01-31"]})
print(f"{checked} files load as they were written")
