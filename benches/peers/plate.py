"""The scheme of `simulate-lamb` in single-precision NumPy, for one burst in a steel plate with free edges.

usage: python -m peers.plate WORKLOAD FILE

It saves what the sensor hears in FILE, and prints the seconds that the time steps took.
"""

import json
import math
import sys
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MODULUS, POISSON, DENSITY, THICKNESS, DIAMETER, FREQUENCY = 2e11, 0.3, 7850, 0.002, 0.005, 150e3
SENSORS = [[-0.03, 0.011], [0.024, -0.017]]


@dataclass(frozen=True)
class Workload:
    """It is sampled at every step."""

    mode: str
    size: tuple[float, float]
    grid: float
    rate: float
    samples: int


WORKLOADS = {
    "small": Workload("a0", (0.1, 0.07), 0.0005, 16e6, 8000),
    "large": Workload("a0", (0.32, 0.27), 0.0005, 16e6, 2400),
    "s0": Workload("s0", (0.5, 0.41), 0.001, 8e6, 2400),
}


def disc(job: Workload, centre: list[float]) -> tuple[tuple[slice, ...], NDArray[np.float32]]:
    """The cells around a sensor, as [y, x], and the share of each that it covers."""
    radius = DIAMETER / 2 / job.grid
    middle = [(centre[axis] + job.size[axis] / 2) / job.grid for axis in (1, 0)]
    cells = tuple(slice(int(at - radius) - 1, int(at + radius) + 2) for at in middle)
    y, x = (np.arange(8 * it.start, 8 * it.stop) / 8 + 1 / 16 - at for it, at in zip(cells, middle, strict=True))
    cover = np.clip(0.5 + 8 * (radius - np.hypot(y[:, None], x)), 0, 1)
    return cells, cover.reshape(len(y) // 8, 8, -1, 8).mean((1, 3)).astype(np.float32)


def solve(job: Workload) -> NDArray[np.float64]:
    """Microstrain under the second sensor. Stresses have a border of zeros, which is the free edge."""
    nx, ny = (round(side / job.grid) for side in job.size)
    bends, lever = job.mode == "a0", math.sqrt(12) * job.grid / THICKNESS
    normal = MODULUS / (DENSITY * (1 - POISSON**2)) / (job.rate * job.grid) ** 2
    shear = normal * (1 - POISSON) / 2
    transverse = 5 / (6 - POISSON) * shear
    shapes = [(0, 1), (1, 0), (0, 0), (0, 2), (2, 0), (1, 1), (0, 1), (1, 0)]
    vx, vy, w, sxx, syy, sxy, qx, qy = (np.zeros((ny + y, nx + x), np.float32) for y, x in shapes)
    xx, yy = sxx[:, 1:-1], syy[1:-1]
    (source, pushed), (sensor, covered) = (disc(job, centre) for centre in SENSORS)
    periods = FREQUENCY * np.arange(job.samples) / job.rate
    burst = np.where(periods < 5, np.sin(2 * np.pi * periods) * np.sin(np.pi * periods / 5) ** 2, 0)
    heard = np.zeros(job.samples)
    for step, push in enumerate(np.diff(burst).astype(np.float32), 1):
        along_x, along_y = vx[:, 1:] - vx[:, :-1], vy[1:] - vy[:-1]
        xx += normal * (along_x + POISSON * along_y)
        yy += normal * (along_y + POISSON * along_x)
        sxy[1:-1, 1:-1] += shear * (vx[1:, 1:-1] - vx[:-1, 1:-1] + vy[1:-1, 1:] - vy[1:-1, :-1])
        if bends:
            qx[:, 1:-1] += transverse * (w[:, 1:] - w[:, :-1] + lever * vx[:, 1:-1])
            qy[1:-1] += transverse * (w[1:] - w[:-1] + lever * vy[1:-1])
        xx[source] += push * pushed
        yy[source] += push * pushed
        heard[step] = ((xx[sensor] + yy[sensor]) * covered).sum()
        vx += sxx[:, 1:] - sxx[:, :-1] + sxy[1:] - sxy[:-1]
        vy += syy[1:] - syy[:-1] + sxy[:, 1:] - sxy[:, :-1]
        if bends:
            vx -= lever * qx
            vy -= lever * qy
            w += qx[:, 1:] - qx[:, :-1] + qy[1:] - qy[:-1]
    area = math.pi * (DIAMETER / 2 / job.grid) ** 2
    return heard * (-1e9 * (3 if bends else 1) * (1 - POISSON) / (MODULUS * THICKNESS * area))


def main() -> None:
    start = time.perf_counter()
    heard = solve(WORKLOADS[sys.argv[1]])
    print(json.dumps({"seconds": time.perf_counter() - start}))
    np.save(sys.argv[2], heard)


if __name__ == "__main__":
    main()
