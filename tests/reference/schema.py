"""The shipped studies and those in the manual pass the schema, and the slips that editors should catch do not."""

import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import yaml

schema = json.loads(subprocess.check_output([sys.argv[1], "schema"]))
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(schema)


def errors(text):
    study = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(study)]


studies = {path: path.read_text() for path in Path("pipelines").glob("*.yaml")}
assert len(studies) > 10 and all("$schema=shmake.schema.json" in text.splitlines()[0] for text in studies.values())
for page in [Path("README.md"), *Path("docs").rglob("*.md")]:
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)):
        if re.search(r"^stages:", block, re.M) and "kind:" in block:
            studies[f"{page}, block {number}"] = block
wrong = {name: found for name, text in studies.items() if (found := errors(text))}
assert not wrong, wrong

quickstart = studies[Path("pipelines/quickstart.yaml")]
for right, slip in [
    ("kind: detrend", "kind: detrends"),
    ("segment: 500", "segmnet: 500"),
    ("segment: 500", "segment: long"),
    ("window: boxcar", "window: box"),
    ("kind: detrend, input: sensors", "kind: detrend"),
    ("{scour: {weight: 800}}", "{scour: {mass: 800}}"),
    ("model: caisson-cnn", "model: [{conv: {filter: 3, kernel: 2}}]"),
    ("seed: 1", "slurm: {partiton: gpu}"),
]:
    assert right in quickstart and errors(quickstart.replace(right, slip)), slip
print(f"{len(studies)} studies pass the schema")
