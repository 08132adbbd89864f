"""`modal` against the true modes of shear frames that SciPy simulates. A second argument gives the number of frames."""

import sys

import numpy as np
from scipy import linalg, signal

from study import Study

RATE, SECONDS = 50, 3600


def frame(generator, storeys, gap):
    """A shear frame's frequencies and shapes. With a `gap`, it sways both ways, at frequencies that share apart."""
    springs = generator.uniform(0.8, 1.2, storeys)
    stiffness = np.diag(springs + np.append(springs[1:], 0)) - np.diag(springs[1:], 1) - np.diag(springs[1:], -1)
    squares, shapes = linalg.eigh(stiffness, np.diag(generator.uniform(0.8, 1.2, storeys)))
    frequencies = np.sqrt(squares / squares[0]) * generator.uniform(1.5, 2)
    if not gap:
        return frequencies, shapes
    # The sensors are not in line with the axes, so each sees both modes of a pair.
    angle = generator.uniform(0, np.pi)
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return np.kron(frequencies, [1, 1 + gap]), np.kron(shapes, axes)


def accelerations(generator, frequencies, shapes, damping, forces):
    """Under white forces at the first `forces` freedoms, with 5 % noise. Each mode is an exactly sampled oscillator."""
    loads = shapes[:forces].T @ generator.standard_normal((forces, RATE * (SECONDS + 200)))
    poles = np.exp(2 * np.pi * frequencies * (-damping + 1j * np.sqrt(1 - damping**2)) / RATE)
    modes = [
        signal.lfilter([1, -2, 1], np.poly([p, p.conjugate()]), load) for p, load in zip(poles, loads, strict=True)
    ]
    x = (shapes @ np.array(modes))[:, -RATE * SECONDS :]
    return x + 0.05 * x.std(axis=1, keepdims=True) * generator.standard_normal(x.shape)


def mac(a, b):
    return (a @ b) ** 2 / ((a @ a) * (b @ b))


def judge(found, frequencies, shapes, damping, units):
    """For each true mode that was found within 1 %: the errors of its frequency and damping, and its MAC."""
    seen = found.filter(like="shape_").to_numpy() / units
    errors, free = [], set(range(len(found)))
    for frequency, shape in zip(frequencies, shapes.T, strict=True):
        near = [at for at in free if abs(found.frequency.iloc[at] / frequency - 1) < 0.01]
        if near:
            at = max(near, key=lambda at, shape=shape: mac(seen[at], shape))
            free.remove(at)
            row = found.iloc[at]
            errors.append((row.frequency / frequency - 1, row.damping / damping - 1, mac(seen[at], shape)))
    return errors, len(free)


def check(name, count, storeys, gap, forces, dampings):
    generator, study, truth = np.random.default_rng(list(name.encode())), Study(), {}
    for damping in dampings:
        for number in range(count):
            frequencies, shapes = frame(generator, storeys, gap)
            units = 10.0 ** generator.integers(-6, 4, len(shapes))
            x = accelerations(generator, frequencies, shapes, damping, forces or len(shapes))
            np.save(study.folder / f"{damping}-{number}.npy", (x * units[:, None]).astype(np.float32))
            truth[f"{damping}-{number}.npy"] = frequencies, shapes, damping, units
    stages = {method: {"kind": "modal", "input": "records", "method": method} for method in ["efdd", "ssi-cov"]}
    study.run({"records": {"kind": "load", "files": "*.npy", "rate": RATE}, **stages})
    passed = True
    for method in stages:
        table = study.table(method)
        for damping in dampings:
            cases = {record: case for record, case in truth.items() if case[2] == damping}
            judged = [judge(table[table.record == record], *case) for record, case in cases.items()]
            errors, extra = np.abs([error for found, _ in judged for error in found]), sum(n for _, n in judged)
            modes, close = sum(len(case[0]) for case in cases.values()), (errors[:, 1] < 0.25).sum()
            print(
                f"| {name} | {method} | {damping:.1%} | {len(errors)} of {modes} | {extra} | {errors[:, 0].max():.2%} "
                f"| {close} | {np.median(errors[:, 1]):.0%} | {errors[:, 1].max():.0%} | {errors[:, 2].min():.2f} |"
            )
            passed &= close >= 0.75 * modes and extra <= 0.25 * modes
    return passed


frames = int(sys.argv[2]) if len(sys.argv) > 2 else 2
print("| Frames | Method | Damping | Found | Extra | Frequency | Damping within 25 % | median | worst | MAC |")
results = [
    check("5 storeys", frames, 5, 0, None, [0.002, 0.01, 0.05]),
    check("pairs 2 % apart", frames, 3, 0.02, None, [0.002, 0.01, 0.05]),
    check("one force", frames, 4, 0, 1, [0.002, 0.01, 0.05]),
]
assert all(results)
