"""A regression's training against PyTorch from the same weights, and its scores against scikit-learn."""

import numpy as np
import torch
from safetensors.numpy import load_file
from scipy import stats
from sklearn import metrics

from study import Study

study, generator = Study(), np.random.default_rng(0)
x = generator.uniform(-1, 1, (40, 28)).astype(np.float32)
y = np.c_[20 + 5 * x[:, :4].sum(1), 100 * np.tanh(x[:, 5])].astype(float)
for row in range(40):
    np.save(study.folder / f"{row}.npy", x[row])
lines = (f"{row}.npy,{'train' if row < 31 else 'test'},{a},{b}\n" for row, (a, b) in enumerate(y))
(study.folder / "index.csv").write_text("file,side,a,b\n" + "".join(lines))

network = {"kind": "train", "input": "rows", "split": "folds", "task": "regress", "target": ["a", "b"], "repeats": 5}
network |= {"model": "bpnn", "output": "sigmoid", "scale": "none", "batch": "all"}
for name, optimizer, rate in [("sgd", torch.optim.SGD, 0.5), ("adam", torch.optim.Adam, 0.002)]:
    stages = {
        "rows": {"kind": "load", "index": "index.csv", "rate": 1},
        "folds": {"kind": "split", "input": "rows", "test": {"side": "test"}},
        "start": network | {"epochs": 1, "learning_rate": 1e-30},
        "end": network | {"epochs": 300, "learning_rate": rate, "optimizer": name},
        "scores": {"kind": "evaluate", "input": "end"},
        "joined": {"kind": "ensemble", "input": "end", "per": "record", "method": "trimmed"},
    }
    study.run(stages)
    study.shmake("export", "start", "start.safetensors")
    saved = load_file(study.folder / "start.safetensors")
    names = ["1.weight", "1.bias", "output.weight", "output.bias"]
    w1, b1, w2, b2 = weights = [torch.tensor(saved[f"repeat3.{name}"], requires_grad=True) for name in names]
    low, width = y[:31].min(0), np.ptp(y[:31], axis=0)
    wanted, descent = torch.tensor(0.1 + 0.8 * (y[:31] - low) / width).float(), optimizer(weights, lr=rate)
    for _ in range(301):
        outputs = ((torch.tensor(x) @ w1 + b1).sigmoid() @ w2 + b2).sigmoid()
        descent.zero_grad()
        torch.nn.functional.mse_loss(outputs[:31], wanted).backward()
        descent.step()
    theirs = low + width * (outputs[31:].detach().numpy() - 0.1) / 0.8

    predictions, scores, joined = study.table("end"), study.table("scores"), study.table("joined")
    for at, target in enumerate("ab"):
        rows = predictions[predictions.target == target]
        np.testing.assert_allclose(rows[rows["repeat"] == 3].predicted, theirs[:, at], atol=1e-4 * width[at])
        errors = rows.predicted - rows.actual
        expected = [
            metrics.mean_absolute_error(rows.actual, rows.predicted),
            metrics.root_mean_squared_error(rows.actual, rows.predicted),
            errors.mean(),
            (errors / rows.actual.abs()).mean(),
        ]
        np.testing.assert_allclose(scores[scores.target == target].value, expected, rtol=1e-9)
        trimmed = rows.groupby("record").predicted.apply(stats.trim_mean, 0.2)
        np.testing.assert_allclose(joined[joined.target == target].predicted, trimmed, rtol=1e-9)
