"""Runs the studies and commands that the manual shows, each page in a folder of its own and in the page's order.

A whole study becomes study.yaml and is run. A block of indented stages is added to the study before it, unless it
leaves fields out with `...`. The papers' studies run at a small size. Commands that build or install are not run.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nptdms
import numpy as np
from scipy import signal

SMALL = {
    "caisson": "impacts=4 copies=1 epochs=1",
    "frame": "cnn.epochs=1",
    "jacket-three-pile": "epochs=1 seas=4 duration=200 states.duration=16",
    "jacket-four-pile": "epochs=1 seas=4 duration=200 states.duration=16",
    "jacket-pitting": "epochs=1 seas=4 duration=200 states.duration=16",
    "jacket-sweep": "epochs=1 seas=30 duration=200 lengths=[0.01,1] false_alarms=0.2",
    "monitoring": "records=80 records.duration=400",
    "stern": "points=[P*.1n,P*.2n] sensors=S1*n band=300 epochs=1 ablation_epochs=1",
    "tube": "epochs=1 duration=6 tests=5",
    "weld-crack": "grid=0.0008 lengths=[0.01,0.02] angles=[0,45] repeats=2 epochs=20",
}
NOT_RUN = re.compile(r"cargo |pip |micromamba |benches/|LIBTORCH|device=torch|--watch")
SHARED = Path(os.environ["SHMAKE_SHARED"]).resolve()
ENV = {
    **os.environ,
    "PATH": os.pathsep.join([str(Path(sys.argv[1]).parent), str(Path(sys.executable).parent), os.environ["PATH"]]),
}


def write_records(folder):
    """What the pages take the reader to have: two states of a structure, in several formats."""
    generator = np.random.default_rng(0)

    def record(cycles):
        tones = np.sin(2 * np.pi * np.outer(np.arange(2048), [cycles, 2 * cycles, 3 * cycles, cycles]))
        return tones + 0.3 * generator.standard_normal(tones.shape)

    names = [(f"data/{state}/{n:03}.csv", c) for state, c in [("healthy", 0.1), ("cracked", 0.08)] for n in range(1, 7)]
    for name, cycles in [*names, ("new/001.csv", 0.1)]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / name, record(cycles), "%.4f", ",", header="x,y,z,w", comments="")
    many, states = np.stack([record(0.1).T for _ in range(10)]), np.arange(10) % 2
    np.savez(folder / "tests.npz", X=many, y=states)
    np.save(folder / "X.npy", many)
    np.save(folder / "y.npy", states)
    with nptdms.TdmsWriter(folder / "run1.tdms") as writer:
        writer.write_segment([nptdms.ChannelObject("run", "x", record(0.1)[:, 0].copy(), {"wf_increment": 0.005})])


def write_archive(folder):
    """Two records a month of two swaying modes, and the weather at their times."""
    generator, weather = np.random.default_rng(0), ["time,temperature"]
    for month, day in np.ndindex(8, 2):
        name, heat = f"20240{month + 1}0{day + 1}_1200", generator.uniform(0, 20)
        modes = [signal.lfilter(*signal.iirpeak(f - heat / 500, 50, 100), generator.normal(size=20000)) for f in (2, 3)]
        (folder / f"archive/0{month + 1}").mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / f"archive/0{month + 1}/{name}.csv", np.transpose(modes), "%.3f", ",")
        weather.append(f"{name},{heat:.1f}")
    (folder / "weather.csv").write_text("\n".join(weather))


def shell(line, folder):
    line = re.sub(r"\s+#.*", "", line).replace("/path/to/", f"{SHARED}/data/")
    if study := re.search(r"pipelines/([\w-]+)\.yaml", line):
        line += "".join(f" --set {shlex.quote(setting)}" for setting in SMALL.get(study[1], "").split())
    done = subprocess.run(["bash", "-c", line], cwd=folder, env=ENV, text=True, capture_output=True)
    assert done.returncode == 0, f"{line}\n{done.stderr[-2000:]}"
    return done.stdout


def follow(page, folder):
    """Gives how many studies and commands were run."""
    study, runs = folder / "study.yaml", 0
    for language, block in re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.S):
        if language == "yaml" and re.search(r"^stages:\n", block, re.M):
            study.write_text(block.replace("state: intact", "state: healthy"))
        elif language == "yaml" and block.startswith("  ") and "kind:" in block and "..." not in block:
            study.write_text(study.read_text() + block)
        elif language == "python":
            subprocess.run([sys.executable, "-c", block], cwd=folder, env=ENV, check=True, stdout=subprocess.DEVNULL)
            runs += 1
            continue
        else:
            for line, shown in commands(language, block):
                printed = shell(line, folder)
                assert shown in ("", "...\n", printed), f"{line} prints\n{printed}"
                runs += 1
            continue
        shell("shmake run study.yaml", folder)
        runs += 1
    return runs


def commands(language, block):
    """Each command, with what the page says that it prints."""
    if language == "console":
        return re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M)
    return [(line, "") for line in block.splitlines() if language == "sh" and not NOT_RUN.search(line)]


failures, total = [], 0
for page in [Path("README.md"), *sorted(Path("docs").rglob("*.md"))]:
    if os.environ.get("PAGE", "") not in str(page):
        continue
    with tempfile.TemporaryDirectory() as temporary:
        folder, started = Path(temporary), time.perf_counter()
        shutil.copytree("pipelines", folder / "pipelines", ignore=shutil.ignore_patterns(".*"))
        write_records(folder)
        if page.name == "modes.md":
            write_archive(folder)
        if page.name == "reruns.md":
            shell("shmake run pipelines/quickstart.yaml", folder)
        try:
            total += (runs := follow(page, folder))
            print(f"{page}: {runs} in {time.perf_counter() - started:.0f} s", flush=True)
        except AssertionError as error:
            failures.append(f"{page}: {error}")
    for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
        if "://" not in target and not (page.parent / target).exists():
            failures.append(f"{page}: the link to {target} leads nowhere")
assert not failures and total, "\n\n".join(failures)
