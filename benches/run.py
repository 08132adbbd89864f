"""Time shmake and its peers side by side, and print the ratios and the peak memory.

Each file in rows/ is one group of the table. It defines `measure(bench)`, which yields a `Comparison`
for each of its workloads. The exit code is 1 if a target is missed.
"""

import argparse
import importlib
import sys
import tempfile
from pathlib import Path

from harness import HERE, Bench, Comparison, Timing, duration

GROUPS = sorted(path.stem for path in (HERE / "rows").glob("[a-z]*.py"))


def describe(timing: Timing) -> str:
    return f"{duration(timing.seconds)}, {timing.peak_bytes / 1e6:.0f} MB"


def line(comparison: Comparison) -> str:
    """One row of a Markdown table. The fastest peer comes first."""
    peers = sorted(comparison.peers.items(), key=lambda peer: peer[1].seconds)
    cells = [
        comparison.work,
        describe(comparison.ours),
        "; ".join(f"{name}: {describe(timing)}" for name, timing in peers),
        f"{comparison.ratio:.2f}" if peers else "",
        f"{comparison.target:g}{', missed' if comparison.missed else ''}",
        "; ".join(comparison.notes),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the workloads whose name holds this")
    parser.add_argument("--binary", type=Path, default=HERE.parent / "target/release/shmake")
    parser.add_argument("--seconds", type=float, default=3, help="about how long each timing runs")
    parser.add_argument("--no-peers", action="store_true", help="time shmake alone")
    args = parser.parse_args()
    if unknown := set(args.groups) - set(GROUPS):
        parser.error(f"no group {', '.join(sorted(unknown))}; choose from {', '.join(GROUPS)}")
    if not args.binary.is_file():
        parser.error(f"{args.binary} does not exist; run `cargo build --release`, or give --binary")

    print("| Work | shmake | Peers | Ratio | Target | Notes |\n|---|---|---|---|---|---|", flush=True)
    missed = False
    for group in args.groups or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(args.binary.resolve(), Path(folder), args.seconds, args.only, not args.no_peers)
            for comparison in importlib.import_module(f"rows.{group}").measure(bench):
                print(line(comparison), flush=True)
                missed |= comparison.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
