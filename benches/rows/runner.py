"""One source that feeds 200 trivial stages, on two cores, against Snakemake. Both are whole commands."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import Bench, Comparison, Timing

STAGES = 200
SNAKEFILE = f"""
rule all:
    input: expand("out/{{i}}.txt", i=range({STAGES}))
rule cell:
    input: "source.txt"
    output: "out/{{i}}.txt"
    shell: "(cat {{input}}; echo {{wildcards.i}}) > {{output}}"
"""
# Like the rule above, each stage reads the source and writes a result of its own.
STUDY = "stages:\n  source: {kind: load, files: source.txt, rate: 1}\n" + "".join(
    f"  s{i}: {{kind: normalize, input: source, method: minmax, range: [0, {i + 1}]}}\n" for i in range(STAGES)
)


def first_and_idle(bench: Bench, command: Sequence[str | Path], made: Sequence[str], tries: int) -> list[Timing]:
    """The best of some first runs, and of as many with nothing to do."""
    runs = []
    for _ in range(tries):
        for folder in made:
            shutil.rmtree(bench.folder / folder, ignore_errors=True)
        runs.append([bench.run(command, cores=2).timing for _ in range(2)])
    return [min(timings, key=lambda timing: timing.seconds) for timings in zip(*runs, strict=True)]


def measure(bench: Bench) -> Iterator[Comparison]:
    if not bench.wants("runner"):
        return
    (bench.folder / "source.txt").write_text("x\n0.5\n1.5\n")
    (bench.folder / "study.yaml").write_text(STUDY)
    (bench.folder / "Snakefile").write_text(SNAKEFILE)
    ours = first_and_idle(bench, [bench.binary, "run", "study.yaml", "--cache", "cache"], ["cache"], 3)
    snakemake = [sys.executable, "-m", "snakemake", "--cores", "2"]
    theirs = first_and_idle(bench, snakemake, ["out", ".snakemake"], 3) if bench.with_peers else None
    for at, (work, target) in enumerate([("first run", 20), ("nothing to do", 50)]):
        yield Comparison(f"runner, {work}", ours[at], {"snakemake": theirs[at]} if theirs else {}, target)
