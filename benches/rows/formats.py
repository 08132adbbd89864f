"""Each format but delimited text, loaded on one core, against its usual reader followed by `numpy.save`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pyuff
from nptdms import ChannelObject, TdmsWriter
from scipy import io
from scipy.io import wavfile

from harness import Bench, Comparison
from jobs import Job, clear, compare
from peers import jobs as peer
from peers.jobs import Array
from rows.signals import SHAPES, record

LVM = """LabVIEW Measurement\t
Writer_Version\t2
Separator\tTab
Decimal_Separator\t.
X_Columns\tOne
***End_of_Header***\t
\t
Channels\t{channels}
Samples{samples}
Delta_X{steps}
***End_of_Header***\t
"""


def columns(x: Array) -> Any:
    return pd.DataFrame(x.T).add_prefix("a")


def hdf5(path: Path, x: Array) -> None:
    with h5py.File(path, "w") as file:
        file["x"] = x


def tdms(path: Path, x: Array) -> None:
    with TdmsWriter(path) as writer:
        for start in range(0, x.shape[1], 4096):
            writer.write_segment([ChannelObject("g", f"a{at}", it[start : start + 4096]) for at, it in enumerate(x)])


def uff(path: Path, x: Array) -> None:
    shared = {"type": 58, "binary": 0, "func_type": 1, "rsp_dir": 1, "ref_node": 0, "ref_dir": 0, "abscissa_spacing": 1}
    shared |= {f"{axis}_spec_data_type": 0 for axis in ["abscissa", "ordinate", "orddenom"]}
    times = np.arange(x.shape[1]) / 100
    sets = [{**shared, "rsp_node": at + 1, "x": times, "data": it.astype(float)} for at, it in enumerate(x)]
    pyuff.UFF(str(path)).write_sets(sets, mode="add")


def lvm(path: Path, x: Array) -> None:
    path.write_text(LVM.format(channels=len(x), samples=f"\t{x.shape[1]}" * len(x), steps="\t0.010000" * len(x)))
    table = columns(x).set_axis(np.arange(x.shape[1]) / 100)
    table.to_csv(path, sep="\t", mode="a", index_label="X_Value", float_format="%.6f")


# The writer, and by how much the larger shapes shrink for a format whose peer is slow.
FORMATS: dict[str, tuple[Callable[[Path, Array], object], int]] = {
    "npy": (np.save, 1),
    "npz": (lambda path, x: np.savez_compressed(path, x=x), 3),
    "mat": (lambda path, x: io.savemat(path, {"x": x.T.astype(float)}, do_compression=True), 3),
    "h5": (hdf5, 1),
    "parquet": (lambda path, x: columns(x).to_parquet(path), 3),
    "wav": (lambda path, x: wavfile.write(path, 100, (x.T * 500).astype(np.int16)), 1),
    "tdms": (tdms, 1),
    "uff": (uff, 20),
    "lvm": (lvm, 20),
    "xlsx": (lambda path, x: columns(x).to_excel(path, index=False), 100),
}


def measure(bench: Bench) -> Iterator[Comparison]:
    for shape, size in SHAPES.items():
        for extension, (write, shrink) in FORMATS.items():
            if not bench.wants(f"load-{extension}, {shape}"):
                continue
            count, channels, samples = size
            count //= shrink if shape == "tiny" else 1
            samples //= shrink if shape in ("huge", "wide") else 1
            first = bench.folder / f"data/s0/0.{extension}"
            first.parent.mkdir(parents=True)
            write(first, record(0, channels, samples))
            # Copies are read and stored anew, since a record's name is part of it.
            for number in range(1, count):
                first.with_stem(str(number)).write_bytes(first.read_bytes())
            stage = {"kind": "load", "files": f"data/*/*.{extension}", "rate": 100}
            yield from compare(bench, shape, {}, {f"load-{extension}": Job(stage, (peer.load, extension), [])})
            clear(bench)
