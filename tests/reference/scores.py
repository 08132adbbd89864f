"""`evaluate`, `compare` and the ordinal ensemble against scikit-learn and SciPy, on exported predictions."""

import numpy as np
from scipy import stats
from sklearn import metrics

from study import Study

study = Study()
generator = np.random.default_rng(0)
for number in range(120):
    level = [0, 1, 1, 3][number % 4]
    (study.folder / str(level)).mkdir(exist_ok=True)
    np.save(study.folder / f"{level}/{number}.npy", generator.standard_normal(160) + 0.15 * level)

few = {"record": [f"{[0, 1, 1, 3][number % 4]}/{number}.npy" for number in range(12)]}
study.run(
    {
        "records": {"kind": "load", "files": "{level}/*.npy", "rate": 1},
        "windows": {"kind": "window", "input": "records", "length": 10},
        "folds": {"kind": "split", "input": "records", "stratify": "level", "folds": 3},
        "net": {
            "kind": "train",
            "matrix": {"epochs": [2, 20]},
            "input": "windows",
            "split": "folds",
            "target": "level",
            "model": ["flatten"],
            "epochs": "${epochs}",
        },
        "scores": {"kind": "evaluate", "input": "net"},
        "student": {"kind": "compare", "input": "net", "alternative": "less"},
        "ranks": {"kind": "compare", "input": "net", "test": "wilcoxon"},
        "few-ranks": {"kind": "compare", "input": "net", "test": "wilcoxon", "where": few},
        "curves": {"kind": "ensemble", "input": "net", "over": "epochs", "method": "ordinal", "per": "level"},
    }
)
predictions = study.table("net").astype({"actual": int, "predicted": int})
scores = study.table("scores").set_index(["epochs", "metric"])
accuracies = []
for epochs, rows in predictions.groupby("epochs"):
    pair = rows.actual, rows.predicted
    (negatives, false_alarms), _ = metrics.multilabel_confusion_matrix(*pair).transpose(1, 2, 0)
    expected = {
        "accuracy": metrics.accuracy_score(*pair),
        "f1": metrics.f1_score(*pair, average="macro"),
        "fnr": 1 - metrics.recall_score(*pair, average="macro"),
        "fpr": np.mean(false_alarms / (false_alarms + negatives)),
        "mae": metrics.mean_absolute_error(*pair),
        "rmse": metrics.root_mean_squared_error(*pair),
    }
    assert 0.2 < expected["accuracy"] < 0.8, "the check needs both hits and misses"
    np.testing.assert_allclose(scores.value[epochs][list(expected)], list(expected.values()))
    accuracies.append((rows.actual == rows.predicted).groupby(rows.record).mean())
    interval = stats.bootstrap([accuracies[-1]], np.mean, method="percentile", rng=0).confidence_interval
    ours = scores.loc[epochs, "accuracy"]
    np.testing.assert_allclose([ours.low, ours.high], interval, atol=0.1 * (interval.high - interval.low))

student = stats.ttest_rel(*accuracies, alternative="less")
np.testing.assert_allclose(study.table("student")[["statistic", "p_value"]].iloc[0], student[:2], rtol=1e-6)
assert np.count_nonzero(accuracies[0] - accuracies[1]) > 50
np.testing.assert_allclose(study.table("ranks").p_value[0], stats.wilcoxon(*accuracies).pvalue, rtol=1e-6)
exact = stats.wilcoxon(*(values[few["record"]] for values in accuracies))
np.testing.assert_allclose(study.table("few-ranks").p_value[0], exact.pvalue)
for curve in study.table("curves").itertuples():
    pooled = predictions.predicted[predictions.level == curve.level]
    np.testing.assert_allclose([curve.mean, curve.sigma], stats.norm.fit(pooled))
