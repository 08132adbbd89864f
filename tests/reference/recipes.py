"""Checks the CI recipes of docs/ci.md, and runs their commands on a repository with a main branch and a change."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

github, gitlab = re.findall(r"```yaml\n(.*?)```", Path("docs/ci.md").read_text(), re.S)
subprocess.run(["actionlint", "-"], input=github, text=True, check=True)
subprocess.run(["actionlint", ".github/workflows/release.yml"], check=True)

PATH = f"{Path(sys.argv[1]).parent}{os.pathsep}{os.environ['PATH']}"
WHO = {f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}


def shell(script, folder, **variables):
    env = {**os.environ, **WHO, "PATH": PATH, **variables}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, text=True, capture_output=True)
    assert done.returncode == 0, f"{script}\n{done.stderr}"
    return done.stderr


def on_github(event):
    steps = yaml.safe_load(github)["jobs"]["study"]["steps"]
    return [step["run"] for step in steps if "run" in step and f"'{event}'" in step.get("if", f"'{event}'")]


def on_gitlab(job):
    jobs = yaml.safe_load(gitlab)
    return jobs["default"]["before_script"] + jobs[job]["script"]


with tempfile.TemporaryDirectory() as temporary:
    origin, job = Path(temporary, "origin"), Path(temporary, "job")
    origin.mkdir()
    shell(
        """git init -q -b main; shmake init -o study.yaml; shmake run study.yaml; shmake lock study.yaml
        git add .; git commit -qm study; git checkout -qb change
        sed -i 's/epochs: 8/epochs: 2/' study.yaml; git commit -qam shorter""",
        origin,
    )
    for name, publish, review in [
        ("github", on_github("push"), on_github("pull_request")),
        ("gitlab", on_gitlab("publish"), on_gitlab("review")),
    ]:

        def ci(branch, lines, name=name):
            shutil.rmtree(job, ignore_errors=True)
            shell(f"git clone -q -b {branch} origin job", temporary)
            return shell(
                "\n".join(lines),
                job,
                SHMAKE_REMOTE=f"s3://{os.environ['SHMAKE_TEST_BUCKET']}/{Path(temporary).name}/{name}",
                GITHUB_BASE_REF="main",
                GITHUB_STEP_SUMMARY="changes.md",
                CI_PROJECT_DIR=str(job),
                CI_MERGE_REQUEST_TARGET_BRANCH_NAME="main",
            )

        assert "ran records" in ci("main", publish) and (job / "report.html").exists()
        said = ci("change", review)
        assert "ran cnn" in said and "ran records" not in said and "pushed" not in said, said
        changes = (job / "changes.md").read_text()
        assert "`epochs 8 -> 2`" in changes and "accuracy` |" in changes, changes
print("both recipes ran")
