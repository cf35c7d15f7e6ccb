"""`--signal` reaches the same processes under Allot as under Slurm, and stops nothing."""

import pytest

from harness import wait_until
from harness.slurm import Slurm

# Each process notes what it hears. The script goes on for a while after the first that does, so
# that a signal which went too far shows. Exit status 9 is a signal that came before the traps.
SCRIPT = """\
#!/bin/bash
#SBATCH -N2 --gres=gpu:1 -c1 --mem=1G -t60 --signal={whom}USR1@{seconds}
cat > listener <<'END'
trap 'touch "heard-$1"' USR1
touch "ready-$1"
until [ -e go ]; do sleep 0.1 & wait $!; done
END
trap 'touch heard-script' USR1
bash listener child-of-script &
srun bash -c 'exec bash listener task-$SLURM_PROCID' &
until [ "$(ls | grep -c ready-)" = 3 ]; do ls | grep -q heard- && exit 9; sleep 0.1; done
ls | grep -q heard- && exit 9
touch armed
until [ "$(ls | grep -c heard-)" -ge {count} ]; do sleep 0.1; done
sleep 0.5; touch go
wait $!
"""
HEARERS = {"": ["task-0", "task-1"], "B:": ["script"]}


def prepare(root, whom, after_s):
    directory = root / f"{whom.strip(':')}-{after_s}"
    directory.mkdir()
    (directory / "job").write_text(
        SCRIPT.format(whom=whom, seconds=3600 - after_s, count=len(HEARERS[whom])))
    return directory


def hearers(directory):
    return sorted(path.name.removeprefix("heard-") for path in directory.glob("heard-*"))


@pytest.mark.cluster(replicas=1, nodes=2, gpus=2)
@pytest.mark.parametrize("whom", HEARERS)
def test_under_allot(cluster, whom):
    # The signal must come after the traps are set, so a slow machine gets longer each time.
    for after_s in (1, 4, 16, 64):
        directory = prepare(cluster.workdir, whom, after_s)
        job = int(cluster.allot("submit", "--budget=team", "job", cwd=directory).stdout)
        status = cluster.allot("wait", job, f"--timeout={5 + 3 * after_s}s", status=None,
                               timeout=300).returncode
        if status == 0:
            break
        cluster.allot("cancel", job, status=None)
    assert status == 0 and hearers(directory) == HEARERS[whom]


def test_under_slurm(tmp_path):
    """Slurm looks for signals to send every 30 s, and sends those due before its next look."""
    with Slurm(tmp_path / "slurm") as slurm:
        for after_s in (1, 90):
            directories = {whom: prepare(tmp_path, whom, after_s) for whom in HEARERS}
            for directory in directories.values():
                slurm.run("sbatch", "job", cwd=directory)
            wait_until(lambda: not slurm.run("squeue", "-h").stdout, "Slurm's jobs to end", 240)
            if all((directory / "go").exists() for directory in directories.values()):
                break
        assert slurm.run("scontrol", "show", "job").stdout.count("JobState=COMPLETED") >= 2
    assert {whom: hearers(directory) for whom, directory in directories.items()} == HEARERS
