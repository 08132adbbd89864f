"""The OC4 jacket in OpenSeesPy: 12 modes and 5 s of a transient, and the time that both take.

usage: python -m peers.frame_opensees TABLES OUT.npz
"""

import csv
import json
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import openseespy.opensees as ops

ELEMENTS_PER_MEMBER = 2
STEP, STEPS, KEEP_EVERY = 0.001, 5000, 10


def rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))


def build(tables: Path) -> None:
    ops.model("basic", "-ndm", 3, "-ndf", 6)
    place = {}
    for joint in rows(tables / "joints.csv"):
        tag = int(joint["joint"])
        place[tag] = np.array([float(joint[axis]) for axis in "xyz"])
        ops.node(tag, *place[tag])
        if joint["fixed"] == "true":
            ops.fix(tag, *[1] * 6)
    sections = {row["section"]: [float(cell) for cell in row.values()][1:] for row in rows(tables / "sections.csv")}
    for member in rows(tables / "members.csv"):
        tag, first, last = int(member["member"]), int(member["from"]), int(member["to"])
        young, shear, density, outer, wall = sections[member["section"]]
        inner = outer - 2 * wall
        area, inertia = np.pi / 4 * (outer**2 - inner**2), np.pi / 64 * (outer**4 - inner**4)
        axis = place[last] - place[first]
        ops.geomTransf("Linear", tag, *np.cross(axis, [0.3, 0.7, 0.1]))
        chain = [first]
        for piece in range(1, ELEMENTS_PER_MEMBER):
            chain.append(100 * tag + piece)
            ops.node(chain[-1], *(place[first] + axis * piece / ELEMENTS_PER_MEMBER))
        section = (area, young, shear, 2 * inertia, inertia, inertia)
        for piece, ends in enumerate(pairwise([*chain, last])):
            ops.element("elasticBeamColumn", 100 * tag + piece, *ends, *section, tag, "-mass", density * area, "-cMass")


def transient() -> list[list[float]]:
    """Accelerations 23x, 23y and 21x from 0.01 s on, under a half sine of 100 kN and 0.2 s at 53x."""
    ops.timeSeries("Trig", 1, 0.0, 0.2, 0.4)
    ops.pattern("Plain", 1, 1)
    ops.load(53, 1e5, 0, 0, 0, 0, 0)
    ops.rayleigh(0.25, 0, 0.0003, 0)
    ops.wipeAnalysis()
    ops.constraints("Plain")
    ops.numberer("RCM")
    ops.system("BandSPD")
    ops.algorithm("Linear", "-factorOnce")
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    response = []
    for _ in range(STEPS // KEEP_EVERY):
        ops.analyze(KEEP_EVERY, STEP)
        response.append([ops.nodeAccel(23, 1), ops.nodeAccel(23, 2), ops.nodeAccel(21, 1)])
    return response


def main() -> None:
    build(Path(sys.argv[1]))
    start = time.perf_counter()
    hertz = np.sqrt(ops.eigen(12)) / (2 * np.pi)
    response = transient()
    seconds = time.perf_counter() - start
    np.savez(sys.argv[2], hertz=hertz, values=np.transpose(response))
    print(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main()
