"""Every command on studies of 10 to 10,000 trivial tasks, on one core. No peer does the same jobs.

`status` must answer within a second.
"""

import json
from collections.abc import Iterator

from harness import Bench, Comparison
from jobs import STUDY, clear, ours

TASKS = [10, 1000, 10_000]
COMMANDS = {
    "run, cached": f"run {STUDY}",
    "status": f"status {STUDY}",
    "check": f"check {STUDY}",
    "graph": f"graph {STUDY}",
    "show": f"show {STUDY} cells",
    "export": f"export {STUDY} cells[top=1] out/cell.csv",
    "report": f"report {STUDY} -o out/report.html",
    "lock": f"lock {STUDY} --lock out/study.lock",
    "verify": f"verify {STUDY}",
    "diff": "diff study.lock study.lock",
    "cache size": "cache size",
    "cache verify": "cache verify",
    "cache gc": "cache gc",
    "cache push": f"cache push {STUDY} --remote out",
    "cache pull": f"cache pull {STUDY} --remote remote --cache out",
}
ALONE = {"init": "init --list", "inspect": "inspect x.csv", "kinds": "kinds --all", "schema": "schema"}
ALONE["completions"] = "completions bash"


def measure(bench: Bench) -> Iterator[Comparison]:
    for tasks in TASKS:
        commands = {"run": f"run {STUDY} --cache out", **COMMANDS, **(ALONE if tasks == TASKS[0] else {})}
        commands = {work: words for name, words in commands.items() if bench.wants(work := f"{name}, {tasks} tasks")}
        if not commands:
            continue
        matrix = {"top": list(range(1, tasks))}
        cells = {"kind": "normalize", "input": "x", "matrix": matrix, "method": "minmax", "range": [0, "${top}"]}
        stages = {"x": {"kind": "load", "files": "x.csv", "rate": 1}, "cells": cells}
        (bench.folder / "x.csv").write_text("x\n0.5\n1.5\n0.7\n")
        (bench.folder / STUDY).write_text(json.dumps({"stages": stages}))
        bench.shmake("run", STUDY, "--push", "--remote", "remote")
        bench.shmake("lock", STUDY)
        for work, words in commands.items():
            timing = ours(bench, words.split())
            yield Comparison(work, timing, {}, 1, keeps_limit=timing.seconds < 1 or not work.startswith("status"))
        clear(bench)
