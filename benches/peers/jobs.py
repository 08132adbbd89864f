"""What a script does in place of a stage. Each job reads its files, computes, and writes into `out`."""

import hashlib
import itertools
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyuff
from nptdms import TdmsFile
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import io, signal, stats
from scipy.io import wavfile
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.manifold import TSNE
from sklearn.model_selection import LeaveOneOut, StratifiedKFold

Array = NDArray[Any]
"""A record is [channel, sample]."""

RANDOM = np.random.default_rng(0)
BAND = signal.butter(4, [5, 20], "bandpass", fs=100, output="sos")


def paths() -> list[Path]:
    return sorted(Path("data").glob("*/*"))


def records() -> Iterator[Array]:
    return map(np.load, paths())


def save(arrays: Iterator[Array]) -> None:
    for number, array in enumerate(arrays):
        np.save(f"out/{number}.npy", np.ascontiguousarray(array, np.float32))


def read_hdf5(path: Path) -> Any:
    with h5py.File(path) as file:
        return file["x"][()]


READERS: dict[str, Callable[[Path], Any]] = {
    "npy": np.load,
    "npz": lambda path: np.load(path)["x"],
    "mat": lambda path: io.loadmat(path)["x"].T,
    "h5": read_hdf5,
    "parquet": lambda path: [column.to_numpy() for column in pq.ParquetFile(path).read(use_threads=False).columns],
    "wav": lambda path: wavfile.read(path)[1].T * np.float32(2**-15),
    "tdms": lambda path: [channel[:] for channel in TdmsFile.read(path)["g"].channels()],
    "uff": lambda path: [dataset["data"] for dataset in pyuff.UFF(str(path)).read_sets()],
    "lvm": lambda path: pd.read_csv(path, sep="\t", skiprows=11).to_numpy().T[1:],
    "xlsx": lambda path: pd.read_excel(path).to_numpy().T,
}


def load(extension: str) -> None:
    save(map(READERS[extension], paths()))


def screen(x: Array) -> Array:
    """Spikes are set against the deviation alone, which is less work than the stage does."""
    deviation, low, high = x.std(1), x.min(1, keepdims=True), x.max(1, keepdims=True)
    piles = np.maximum((x == low).sum(1), (x == high).sum(1))
    spikes = np.abs(x - x.mean(1, keepdims=True)).max(1) > 500 * deviation
    return x[:0] if ((deviation == 0) | (piles >= 5) | spikes).any() else x


def trigger(x: Array) -> Array:
    distance = np.abs(x - np.median(x, 1, keepdims=True)).max(0)
    at = int(np.argmax(distance >= 0.5 * distance.max()))
    return x[:, at - 4 : at + x.shape[1] // 4]


def augment(x: Array) -> Array:
    delay = int(RANDOM.integers(1, 9))
    shifted = np.hstack([x.mean(1, keepdims=True).repeat(delay, 1), x[:, :-delay]])
    return np.stack([x, shifted * RANDOM.uniform(0.8, 1.2)])


def noisy(x: Array) -> Array:
    return np.stack([x, x + 0.1 * np.abs(x).max(1, keepdims=True) * RANDOM.standard_normal(x.shape, np.float32)])


ROW_WISE: dict[str, Callable[[Array], Array]] = {
    "select": lambda x: x[[1, 0]],
    "screen": screen,
    "detrend": lambda x: signal.detrend(x),
    "filter": lambda x: signal.sosfiltfilt(BAND, x),
    "resample": lambda x: signal.resample_poly(x, 2, 5, axis=1, padtype="mean"),
    "trigger": trigger,
    "window": lambda x: sliding_window_view(x, 64, axis=1)[:, ::32].swapaxes(0, 1),
    "concat-channels": np.ravel,
    "split-channels": lambda x: x[:, None],
    "augment-noise": noisy,
    "augment": augment,
    "normalize": lambda x: (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True),
}


def row_wise(kind: str) -> None:
    save(map(ROW_WISE[kind], records()))


def join() -> None:
    """A script keeps labels apart from samples, and so touches none."""
    names = pd.DataFrame({"record": [f"{path.parent.name}/{path.name}" for path in paths()]})
    names.merge(pd.read_csv("weather.csv"), how="left", validate="m:1").to_parquet("out/joined.parquet")


def sdc() -> None:
    def unit(x: Array) -> Any:
        x = x - x.mean(1, keepdims=True)
        return x / np.sqrt(np.einsum("ij,ij->i", x, x))[:, None]

    baseline = unit(np.load(paths()[0]))
    save(1 - np.einsum("ij,ij->i", unit(x), baseline) for x in map(np.load, paths()[1:]))


def rapid(sensors: int, pixels: int) -> None:
    values = np.load("differences.npz")["values"][:, 0]
    places = np.exp(2j * np.pi * np.arange(sensors) / sensors)
    a, b = np.array(list(itertools.combinations(places, 2))[: values.shape[1]]).T[:, :, None]
    grid = (np.linspace(-1, 1, pixels) + 1j * np.linspace(-1, 1, pixels)[:, None]).ravel()
    weights = ((1.05 - (abs(grid - a) + abs(grid - b)) / abs(a - b)) / 0.05).clip(0).astype(np.float32)
    pictures = [row @ weights for row in values]
    np.save("out/found.npy", [grid[picture >= 0.9 * picture.max()].mean() for picture in pictures])
    save(iter(pictures))


def as_table(x: Array, path: Path) -> Any:
    channels = pa.ListArray.from_arrays(np.arange(len(x) + 1, dtype=np.int32) * x.shape[1], x.ravel())
    values = pa.ListArray.from_arrays([0, len(x)], channels)
    return pa.table({"record": [path.name], "state": [path.parent.name], "values": values})


def command() -> None:
    def through(path: Path) -> Any:
        x = np.load(path)
        pq.write_table(as_table(x, path), "out/in", compression=None, use_dictionary=False)
        subprocess.run(["cp", "out/in", "out/back"], check=True)
        values = pq.ParquetFile("out/back").read(use_threads=False)["values"].combine_chunks()
        return values.flatten().flatten().to_numpy().reshape(x.shape)

    save(map(through, paths()))


def export(extension: str) -> None:
    if extension == "npz":
        np.savez("out/all.npz", values=np.stack(list(records())), record=[path.name for path in paths()])
    elif extension == "parquet":
        table = pa.concat_tables(map(as_table, records(), paths()))
        pq.write_table(table, "out/all.parquet", compression=None, use_dictionary=False)
    else:
        samples = np.hstack(list(records()))
        table, length = pd.DataFrame(samples.T), samples.shape[1] // len(paths())
        table.insert(0, "time", np.tile(np.arange(length) / 100, len(paths())))
        table.insert(0, "record", np.repeat([path.name for path in paths()], length))
        table.to_csv("out/all.csv", index=False)


def split(folds: int | None) -> None:
    """Like the stage, it reads every record to find copies."""
    names, states = np.array([path.name for path in paths()]), [path.parent.name for path in paths()]
    assert len({hashlib.sha256(x.data).digest() for x in records()}) == len(names)
    splitter = StratifiedKFold(folds, shuffle=True) if folds else LeaveOneOut()
    is_test = np.zeros((folds or len(names), len(names)), np.int8)
    for fold, (_, test) in enumerate(splitter.split(names, states)):
        is_test[fold, test] = 1
    number, record = np.indices(is_test.shape).reshape(2, -1)
    roles = pd.Categorical.from_codes(is_test.ravel(), ["train", "test"])
    columns = {"fold": number, "record": pd.Categorical.from_codes(record, names), "role": roles}
    pd.DataFrame(columns).to_parquet("out/split.parquet")


def channel_stats() -> tuple[Any, Any]:
    windows = np.load("windows.npz")
    x = windows["values"]
    rows = pd.DataFrame({name: windows[name] for name in ["record", "start", "end", "state"]})
    return np.hstack([x.mean(2), x.std(2), x.min(2), x.max(2)]), rows


def predictions(rows: Any, scores: Array) -> Any:
    return rows.assign(predicted=scores.argmax(1), **{f"p_{at}": p for at, p in enumerate(softmax(scores, 1).T)})


def train() -> None:
    features, rows = channel_stats()
    wanted, tables = pd.get_dummies(rows.state).to_numpy(float), []
    for fold, spans in pd.read_parquet("folds.parquet").groupby("fold"):
        role = rows.record.map(spans.set_index("record").role)
        fit, watch = (role == "train").to_numpy(), (role == "validation").to_numpy()
        x = (features - features[fit].mean(0)) / features[fit].std(0)
        # One fit takes all seven penalties, each for a copy of the outputs.
        penalties = (x.shape[1] * 10.0 ** np.arange(-4, 3)).repeat(wanted.shape[1])
        scores = Ridge(penalties).fit(x[fit], np.tile(wanted[fit], 7)).predict(x[~fit]).reshape(-1, 7, wanted.shape[1])
        best = ((scores[watch[~fit]] - wanted[watch, None]) ** 2).sum((0, 2)).argmin()
        tables.append(predictions(rows[~fit], scores[:, best]).assign(fold=fold, role=role[~fit]))
    pd.concat(tables).to_parquet("out/predictions.parquet")


def predict() -> None:
    """With weights of the right size, and not those of the model."""
    features, rows = channel_stats()
    predictions(rows, features @ np.ones((features.shape[1], 4), np.float32)).to_parquet("out/predictions.parquet")


def tested(name: str) -> Any:
    return pd.read_parquet(f"{name}.parquet").query("role == 'test'")


def evaluate() -> None:
    rows = tested("first")
    (groups, names), classes = pd.factorize(rows.split_group), np.unique(rows.actual)
    counts = np.zeros((len(names), len(classes), len(classes)))
    np.add.at(counts, (groups, classes.searchsorted(rows.actual), classes.searchsorted(rows.predicted)), 1)
    draws = np.vstack([np.ones(len(names)), RANDOM.multinomial(len(names), [1 / len(names)] * len(names), 1000)])
    sums = np.tensordot(draws, counts, 1)
    right, actual, predicted = sums.diagonal(0, 1, 2), sums.sum(2) + 1e-9, sums.sum(1)
    others = actual.sum(1, keepdims=True) - actual
    by_class = {"f1": 2 * right / (actual + predicted), "fpr": (predicted - right) / others, "fnr": 1 - right / actual}
    scores = pd.DataFrame({name: x.mean(1) for name, x in by_class.items()} | {"all": right.sum(1) / actual.sum(1)})
    pd.concat([scores[:1], scores[1:].quantile([0.025, 0.975])]).to_parquet("out/scores.parquet")
    pd.DataFrame(sums[0]).to_parquet("out/confusion.parquet")


def accuracy(rows: Any, by: str) -> Any:
    return (rows.actual == rows.predicted).groupby(rows[by]).mean()


def compare() -> None:
    test = stats.ttest_rel(*(accuracy(tested(name), "split_group") for name in ["first", "second"]))
    pd.DataFrame({"statistic": [test.statistic], "p": [test.pvalue]}).to_parquet("out/test.parquet")


def choose() -> None:
    a, b = pd.read_parquet("first.parquet"), pd.read_parquet("second.parquet")
    wins = accuracy(a[a.role == "validation"], "fold") >= accuracy(b[b.role == "validation"], "fold")
    pd.concat([a[a.fold.map(wins)], b[~b.fold.map(wins)]]).to_parquet("out/chosen.parquet")


def ensemble() -> None:
    a, b = pd.read_parquet("first.parquet"), pd.read_parquet("second.parquet")
    shares = [name for name in a if name.startswith("p_")]
    both = a.merge(b[["fold", "record", "start", *shares]], on=["fold", "record", "start"], suffixes=("", "'"))
    mean = (both[shares].to_numpy() + both[[f"{name}'" for name in shares]].to_numpy()) / 2
    a[shares], a["predicted"] = mean, np.array([name[2:] for name in shares])[mean.argmax(1)]
    a.to_parquet("out/ensemble.parquet")


def pod() -> None:
    rows = pd.read_parquet("first.parquet")
    thresholds = rows.query("role == 'validation' and actual == 's0'").groupby("fold").p_s0.quantile(0.1)
    rows = rows[rows.role == "test"]
    alarms = (rows.p_s0 < rows.fold.map(thresholds)).groupby(rows.actual == "s0").mean()
    groups = rows.split_group.groupby(rows.actual == "s0").nunique()
    low = stats.beta.ppf(0.025, alarms * groups, (1 - alarms) * groups + 1)
    high = stats.beta.ppf(0.975, alarms * groups + 1, (1 - alarms) * groups)
    pd.DataFrame({"value": alarms, "low": low, "high": high}).to_parquet("out/pod.parquet")


def detect() -> None:
    rows = pd.read_parquet("tracks.parquet")
    x = rows.filter(like="frequency_")
    healthy = x[rows.state == "s0"]
    away = (x - healthy.mean()).fillna(0).to_numpy()
    distances = np.einsum("ij,ij->i", away @ np.linalg.inv(healthy.cov()), away)
    score = -stats.f.logsf(distances / x.shape[1], x.shape[1], len(healthy) - x.shape[1]) / np.log(10)
    rows.assign(score=score, alarm=score > 2).to_parquet("out/alarms.parquet")
    x.melt().to_parquet("out/residuals.parquet")


def embed(rows: int) -> None:
    x = RANDOM.permutation(np.load("windows.npz")["values"])[:rows]
    np.save("out/map.npy", TSNE().fit_transform(x.reshape(len(x), -1)))


def table_as(extension: str) -> None:
    rows = pd.read_parquet("first.parquet")
    if extension == "json":
        rows.to_json("out/rows.json", orient="records", double_precision=15)
    else:
        rows.to_csv("out/rows.csv", index=False)
