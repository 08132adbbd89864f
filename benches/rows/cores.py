"""One training on two cores, against the same on one."""

import json
from collections.abc import Iterator

from harness import Bench, Comparison
from training import Setup, Trainer

WORK = "msff-b64 on two cores"


def digests(bench: Bench, trainer: Trainer, cores: int) -> list[str]:
    """Of all results of the study, computed in an empty cache."""
    options = ["--json", "--set", "network.epochs=3", "-j", str(cores), "--cache", f"cache-{cores}"]
    report = json.loads(bench.shmake("run", trainer.study, *options, cores=cores).output)
    return sorted(task["digest"] for task in report["tasks"])


def measure(bench: Bench) -> Iterator[Comparison]:
    if not bench.wants(WORK):
        return
    trainer = Trainer(bench, "msff-b64")
    if digests(bench, trainer, 1) != digests(bench, trainer, 2):
        raise SystemExit("one core and two cores gave different results")
    one, two = trainer.time_steps(Setup(cores=1), Setup(cores=2))
    yield Comparison(WORK, two, {"one core": one}, 1.6, ["same bits"])
