"""`simulate-lamb` against the closed forms for an infinite plate, and `rapid` against NumPy."""

import itertools

import numpy as np
from scipy import special

from study import Study

MODULUS, POISSON, DENSITY, THICKNESS, RADIUS = 2e11, 0.3, 7850, 0.002, 0.0025
RATE, SAMPLES = 5e6, 400


def exact(mode, distance):
    """Microstrain under a sensor, for 1 kN/m on an actuator's rim: an outgoing Hankel wave at each frequency."""
    periods = 150e3 * np.arange(16 * SAMPLES) / RATE
    burst = np.where(periods < 5, np.sin(2 * np.pi * periods) * np.sin(np.pi * periods / 5) ** 2, 0)
    omega = 2 * np.pi * np.fft.rfftfreq(len(burst), 1 / RATE)[1:]
    normal = MODULUS / (DENSITY * (1 - POISSON**2))
    if mode == "s0":
        squared = omega**2 / normal
        residue = squared / normal
    else:
        shear = 5 / (6 - POISSON) * normal * (1 - POISSON) / 2
        b, c = omega**2 * (normal + shear), omega**2 * (omega**2 - 12 * shear / THICKNESS**2)
        root = np.sqrt(b**2 - 4 * normal * shear * c)
        squared = (b + root) / (2 * normal * shear)
        residue = 3 * squared * (shear * squared - omega**2) / root
    k = np.sqrt(squared)
    disc = 2 * special.j1(k * RADIUS) / (k * RADIUS)
    wave = -0.25j * special.hankel2(0, k * distance)
    transfer = 1e9 / (THICKNESS * DENSITY) * residue * np.pi * RADIUS**2 * disc**2 * wave
    return np.fft.irfft(np.fft.rfft(burst) * np.r_[0, transfer])[:SAMPLES]


def simulated(mode, grid):
    plate = {"size": [1, 1], "thickness": THICKNESS, "edges": "absorbing"}
    fields = {"sensors": [[0, 0], [0.048, 0.036]], "burst": {"frequency": 150e3}, "modes": mode, "grid": grid}
    study.run({"waves": {"kind": "simulate-lamb", "plate": plate, "rate": RATE, "duration": SAMPLES / RATE, **fields}})
    return study.arrays("waves")["values"][0, 0]


study = Study()
for mode, grids in [("s0", [0.001, 0.0005]), ("a0", [0.0005, 0.00025])]:
    wanted, (coarse, fine) = exact(mode, 0.06), (simulated(mode, grid) for grid in grids)
    # The scheme is of second order, so extrapolating to no spacing leaves only what is not the grid's error.
    errors = [np.linalg.norm(x - wanted) / np.linalg.norm(wanted) for x in (coarse, fine, (4 * fine - coarse) / 3)]
    print("{}: off by {:.4f}, by {:.4f} with half the grid, and by {:.4f} extrapolated".format(mode, *errors))
    assert errors[0] < 0.1 and errors[2] < 0.005, (mode, errors)

generator = np.random.default_rng(0)
sensors, coefficients = generator.uniform(-0.1, 0.1, (6, 2)), generator.uniform(0, 1, 15).astype(np.float32)
np.save(study.folder / "sdc.npy", coefficients)
tomogram = {"kind": "rapid", "input": "sdc", "sensors": sensors.tolist(), "beta": 1.1, "pixels": 57}
study.run({"sdc": {"kind": "load", "files": "sdc.npy", "rate": 1}, "tomogram": tomogram})
found = study.arrays("tomogram")
x, y = np.meshgrid(found["axis"], [float(name.removeprefix("y=")) for name in found["channels"]])
wanted = np.zeros_like(x)
for (a, b), coefficient in zip(itertools.combinations(sensors, 2), coefficients, strict=True):
    detour = (np.hypot(x - a[0], y - a[1]) + np.hypot(x - b[0], y - b[1])) / np.hypot(*(a - b))
    wanted += coefficient * np.clip((1.1 - detour) / 0.1, 0, None)
np.testing.assert_allclose(found["values"][0], wanted, atol=1e-4)
