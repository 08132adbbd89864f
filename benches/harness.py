"""What every group of benchmarks shares: pinned processes, their time and their memory. Linux only."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent

Env = Mapping[str, str] | None
"""Variables to add to the environment."""

# A child's peak memory starts at its parent's, so each command is started by a bare interpreter.
LAUNCHER = """
import os, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(sys.argv[1]):])
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss * 1024}")
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Finished:
    """A whole process: its wall time and peak resident memory, and its standard output."""

    timing: Timing
    output: str


@dataclass(frozen=True)
class Comparison:
    """One line of the table. `target` is how many times faster than the fastest peer we aim to be."""

    work: str
    ours: Timing
    peers: Mapping[str, Timing]
    target: float
    notes: Sequence[str] = field(default_factory=list)
    keeps_limit: bool = True
    """For work with a limit of its own on time or memory."""

    @property
    def ratio(self) -> float:
        return min(peer.seconds for peer in self.peers.values()) / self.ours.seconds

    @property
    def missed(self) -> bool:
        return not self.keeps_limit or (bool(self.peers) and self.ratio < self.target)


@dataclass(frozen=True)
class Bench:
    binary: Path
    folder: Path
    """Scratch space, and the working folder of every command. It is removed afterwards."""
    seconds: float
    only: str
    with_peers: bool

    def wants(self, work: str) -> bool:
        return self.only in work

    def run(
        self, command: Sequence[str | Path], cores: int = 1, env: Env = None, timeout: float | None = None
    ) -> Finished:
        """Runs a command pinned to `cores` cores. Raises `subprocess.TimeoutExpired` after `timeout` seconds."""
        with subprocess.Popen(
            [sys.executable, "-IS", "-c", LAUNCHER, str(cores), *map(str, command)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                output, errors = process.communicate(timeout=timeout)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        if process.returncode:
            raise SystemExit(f"`{' '.join(map(str, command))}` failed:\n{errors}")
        output, _, usage = output.rstrip().rpartition("\n")
        seconds, peak_bytes = usage.split()
        return Finished(Timing(float(seconds), int(peak_bytes)), output)

    def shmake(self, *args: str | Path, cores: int = 1, env: Env = None) -> Finished:
        """Runs shmake with a cache inside `folder`."""
        return self.run([self.binary, *args], cores, {"SHMAKE_CACHE": str(self.folder / "cache"), **(env or {})})

    def python(
        self, module: str, *args: str, cores: int = 1, env: Env = None, timeout: float | None = None
    ) -> Finished:
        """Runs a module of peers/."""
        command = [sys.executable, "-m", f"peers.{module}", *args]
        return self.run(command, cores, {"PYTHONPATH": str(HERE), **(env or {})}, timeout)

    def peer(self, module: str, *args: str, cores: int = 1, env: Env = None, timeout: float | None = None) -> Timing:
        """Runs a module of peers/ whose last line of output is `{"seconds": ...}`: the time that counts."""
        finished = self.python(module, *args, cores=cores, env=env, timeout=timeout)
        return Timing(json.loads(finished.output.splitlines()[-1])["seconds"], finished.timing.peak_bytes)


def duration(seconds: float) -> str:
    """With three digits."""
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    value = seconds / size
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"
