"""Runs a study in a scratch folder, with the binary named on the command line."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet


class Study:
    def __init__(self):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)

    def shmake(self, command, *args):
        arguments = [sys.argv[1], command, "study.yaml", "--cache", "cache", *args]
        done = subprocess.run(arguments, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def run(self, stages):
        (self.folder / "study.yaml").write_text(json.dumps({"stages": stages}))
        self.shmake("run")

    def arrays(self, stage):
        self.shmake("export", stage, "out.npz")
        return dict(np.load(self.folder / "out.npz", allow_pickle=False))

    def table(self, stage):
        self.shmake("export", stage, "out.parquet")
        return pyarrow.parquet.read_table(self.folder / "out.parquet").to_pandas()
