"""The scripts in slurm_scripts/ leave the same files and exit status under Allot as under Slurm.

Each `.expected` file is what real Slurm did. To write them again, run the second test here with
ALLOT_REWRITE=1.
"""

import difflib
import os
import re
from pathlib import Path

import pytest

from harness import wait_until
from harness.slurm import Slurm

FOLDER = Path(__file__).parent / "slurm_scripts"
SCRIPTS = sorted(FOLDER.glob("*.sbatch"))
ENVIRONMENT = {"COMMON": str(FOLDER / "common.sh"), "KEPT": "kept"}
ARGUMENTS = ["one", "--two"]
REWRITE = os.environ.get("ALLOT_REWRITE")  # Read before the sandbox hides it.


def prepare(root, script):
    (root / script.stem / "below").mkdir(parents=True)
    return root / script.stem


def transcript(directory, job, status):
    """The scripts put a job's id in a file's name only after `job-`, or as Slurm's default does."""
    text = f"exit status {status}\n"
    names = {re.sub(rf"(job|slurm)-{job}(?!\d)", r"\1-ID", str(path.relative_to(directory))): path
             for path in directory.rglob("*") if path.is_file()}
    for name in sorted(names):
        text += f"==> {name}\n{names[name].read_text()}"
    return text


def check(seen):
    differences = "".join(line for script in SCRIPTS for line in difflib.unified_diff(
        script.with_suffix(".expected").read_text().splitlines(True), seen[script].splitlines(True),
        f"{script.stem}.expected", "seen"))
    assert SCRIPTS and not differences, differences


@pytest.mark.cluster(replicas=1, nodes=2, gpus=4)
def test_under_allot(cluster):
    jobs = {}
    for script in SCRIPTS:
        directory = prepare(cluster.workdir, script)
        jobs[script] = directory, cluster.allot(
            "submit", "--budget", "team", "--pool", "default", script, "--", *ARGUMENTS,
            cwd=directory, env=ENVIRONMENT).stdout.split()
    seen = {}
    for script, (directory, ids) in jobs.items():
        status = cluster.allot("wait", *ids, status=None).returncode
        # Slurm keeps the name `default` for itself.
        seen[script] = transcript(directory, ids[0], status).replace("ION=default", "ION=main")
    check(seen)


def test_under_slurm(tmp_path):
    with Slurm(tmp_path / "slurm") as slurm:
        jobs = {}
        for script in SCRIPTS:
            directory = prepare(tmp_path, script)
            jobs[script] = directory, slurm.run(
                "sbatch", "--parsable", script, *ARGUMENTS, cwd=directory,
                env=ENVIRONMENT).stdout.strip()
        wait_until(lambda: not slurm.run("squeue", "-h").stdout, "Slurm's jobs to end", 240)
        seen = {}
        for script, (directory, job) in jobs.items():
            shown = slurm.run("scontrol", "show", "job", job).stdout
            status = max(map(int, re.findall(r" ExitCode=(\d+)", shown)))
            seen[script] = transcript(directory, job, status)
            if REWRITE:
                script.with_suffix(".expected").write_text(seen[script])
    check(seen)
