"""pyOMA2's EFDD or covariance-driven SSI on one of `WORKLOADS`. Prints the seconds for a record.

It is spared the search for modes: EFDD is told their frequencies, and SSI stops at the stabilisation diagram. A third
argument makes it decimate to the band first, within the time.
"""

import json
import logging
import sys
import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import signal

RATE = 100


class Workload(NamedTuple):
    records: int
    channels: int
    samples: int
    modes: int
    band: tuple[float, float]

    @property
    def frequencies(self) -> NDArray[np.float64]:
        return np.geomspace(1.3 * self.band[0], 0.8 * self.band[1], self.modes)

    @property
    def decimation(self) -> int:
        return int(0.4 * RATE / self.band[1])


WORKLOADS = {
    "building": Workload(3, 6, 540_000, 3, (1, 4)),
    "frame": Workload(10, 5, 30_000, 5, (2, 20)),
    "bridge": Workload(1, 30, 262_144, 12, (1, 20)),
}


def records(workload: Workload) -> list[NDArray[np.float32]]:
    """Modes with 1 % damping and random shapes, in a little noise, as [sample, channel]."""
    generator = np.random.default_rng(0)
    shapes = generator.standard_normal((workload.modes, workload.channels))

    def record() -> NDArray[np.float32]:
        filters = [signal.iirpeak(frequency, 50, RATE) for frequency in workload.frequencies]
        x = np.transpose([signal.lfilter(*f, generator.standard_normal(workload.samples)) for f in filters]) @ shapes
        return np.asarray(x + 0.05 * x.std() * generator.standard_normal(x.shape), dtype=np.float32)

    return [record() for _ in range(workload.records)]


def main() -> None:
    from pyoma2.algorithms import EFDD, SSI
    from pyoma2.setup import SingleSetup

    logging.disable()
    method, workload = sys.argv[1], WORKLOADS[sys.argv[2]]
    times = []
    for record in records(workload)[:3]:
        data, start = record.astype(np.float64), time.perf_counter()
        setup = SingleSetup(data, fs=RATE)
        if sys.argv[3:]:
            setup.decimate_data(q=workload.decimation)
        if method == "efdd":
            setup.add_algorithms(EFDD(name=method, nxseg=2048))
            setup.run_by_name(method)
            setup.mpe(method, sel_freq=list(workload.frequencies))
        else:
            setup.add_algorithms(SSI(name=method, method="cov", br=20, ordmax=40, step=2))
            setup.run_by_name(method)
        times.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(times)}))


if __name__ == "__main__":
    main()
