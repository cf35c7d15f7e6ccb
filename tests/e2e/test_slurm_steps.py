"""A Slurm script's job when it is stopped, signalled, requeued or cut off."""

import os
import re

import pytest

from harness import BIN, commands, is_running, wait_until, wire
from test_frameworks import EXAMPLES, await_end, await_output, output_of, torch  # noqa: F401
from test_root_boundary import guest  # noqa: F401

pytestmark = pytest.mark.cluster(replicas=1, nodes=2, gpus=1)

# It is a shell's child, as tasks often are. It saves only once the test has let it.
TASK = """\
cat > task <<'END'
save() {
    echo "task $SLURM_PROCID got $1"
    touch "heard-$SLURM_PROCID"
    until [ -e go ]; do sleep 0.05; done
    echo "task $SLURM_PROCID saved"
    exit 0
}
trap 'save TERM' TERM
trap 'save USR1' USR1
echo $$ > "pid-$SLURM_PROCID"
touch "ready-$SLURM_PROCID"
while :; do sleep 600 & wait; done
END
"""


class Job:
    def __init__(self, cluster, name, directives, body, *flags):
        self.cluster, self.dir = cluster, cluster.workdir / name
        self.dir.mkdir()
        (self.dir / "job").write_text(
            f"#!/bin/bash\n#SBATCH -A team -N2 --gres=gpu:1 -t60 -o out {directives}\n"
            f"{TASK}{body}\n")
        self.id = int(cluster.allot("submit", *flags, "job", cwd=self.dir).stdout)

    def await_files(self, *names):
        wait_until(lambda: all((self.dir / name).exists() for name in names), f"files {names}")

    def let_go(self):
        (self.dir / "go").touch()

    def end(self, status=0):
        """The outcome of each attempt, and the lines of the output."""
        self.cluster.allot("wait", self.id, status=status)
        outcomes = [one["outcome"] for one in self.cluster.job(self.id)["attempts"]]
        return outcomes, (self.dir / "out").read_text().splitlines()


def test_tasks_save_on_a_preemption_though_the_script_dies(cluster):
    for name, directives, body, signal in (
        ("plain", "", "srun bash task", "TERM"),
        ("wrapped", "", "timeout 1h srun bash -c 'trap : TERM; bash task; true'", "TERM"),
        ("tasks", "--signal=USR1", "srun bash task", "USR1"),
        ("script", "--signal=B:USR1", "trap 'kill -USR1 $!' USR1; srun bash task & wait; wait",
         "USR1"),
        ("untrapped", "--signal=B:USR1", "srun bash task", "TERM"),
    ):
        job = Job(cluster, name, directives,
                  f'[ "$SLURM_RESTART_COUNT" = 1 ] && echo resumed && exit\n{body}',
                  "--min-runtime=0")
        job.await_files("ready-0", "ready-1")
        urgent = cluster.submit("true", min_runtime="1m")
        job.await_files("heard-0", "heard-1")
        job.let_go()
        cluster.allot("wait", urgent)
        outcomes, lines = job.end()
        assert outcomes == ["preempted", "succeeded"], name
        assert lines[-1] == "resumed"
        assert sorted(line for line in lines if line.startswith("task")) == [
            f"task {task} {what}" for task in (0, 1) for what in (f"got {signal}", "saved")], name


def warned_job(cluster, name, whom, body):
    """Its warning must come after its traps are set, so a slow machine gets longer each time."""
    for seconds in (1, 4, 16, 64):
        job = Job(cluster, f"{name}-{seconds}", f"--signal={whom}USR1@{3600 - seconds}", body)
        job.let_go()
        if cluster.allot("wait", job.id, f"--timeout={10 + 3 * seconds}s", status=None,
                         timeout=300).returncode == 0:
            break
        cluster.allot("cancel", job.id)
    return job


def test_a_warning_is_no_stop_and_a_script_may_requeue_itself(cluster):
    outcomes, lines = warned_job(cluster, "tasks", "", "srun bash task && echo finished").end()
    assert outcomes == ["succeeded"] and lines[-1] == "finished"
    assert {"task 0 got USR1", "task 1 got USR1"} < set(lines)

    outcomes, lines = warned_job(cluster, "script", "B:", """
        [ "$SLURM_RESTART_COUNT" = 1 ] && echo resumed && exit
        trap 'echo warned; scontrol requeue $SLURM_JOB_ID' USR1
        srun bash task &
        until [ -e ready-0 ] && [ -e ready-1 ]; do sleep 0.05; done
        while :; do wait; done""").end()
    assert outcomes == ["requeued", "succeeded"]
    assert (lines[0], lines[-1]) == ("warned", "resumed") and "task 0 got USR1" not in lines

    job = Job(cluster, "emptied", "--open-mode=truncate", """
        echo "attempt $ALLOT_ATTEMPT"
        [ "$ALLOT_ATTEMPT" = 2 ] || { srun -N1 -r1 scontrol requeue $SLURM_JOB_ID; exit 3; }""")
    assert job.end() == (["requeued", "succeeded"], ["attempt 2"])

    job = Job(cluster, "limited", "", "srun sleep 600", "--time=300ms")
    assert job.end(status=143)[0] == ["timed_out"]


@pytest.mark.cluster(replicas=3, nodes=2, gpus=1)
def test_a_step_loses_no_output_to_failures(cluster):
    job = Job(cluster, "counts", "", """
        srun -l bash -c 'touch ready-$SLURM_PROCID; n=0
            until [ -e go ]; do seq $((n + 1)) $((n += 100)); sleep 0.02; done
            echo $n > count-$SLURM_PROCID; exit $((5 * SLURM_PROCID))' 2>/dev/null""")
    job.await_files("ready-0", "ready-1")
    for victims in (cluster.replicas, cluster.nodes):
        cluster.kill(*victims)
        cluster.up()
    job.let_go()
    outcomes, lines = job.end(status=5)
    assert outcomes == ["failed"]
    for task in (0, 1):
        count = int((job.dir / f"count-{task}").read_text())
        assert [line for line in lines if line.startswith(f"{task}:")] == [
            f"{task}: {number + 1}" for number in range(count)]


def test_refusals_and_what_is_left_behind(cluster):
    job = Job(cluster, "refused", "--no-requeue", f"""
        echo "$ALLOT_KIT" > kit
        for command in 'srun --mpi=pmix true' 'srun --pty bash' 'srun -N1 -r1 srun true' \\
            "scontrol requeue $SLURM_JOB_ID" 'scontrol requeue 999' 'scontrol update' \\
            "scancel $SLURM_JOB_ID"; do
            $command 2>&1 | head -1
        done
        srun yes 2>/dev/null | head -1
        srun -N1 -r1 sh -c 'setsid sleep 600 & echo $! > stray'
        kill -0 "$(cat stray)" 2>/dev/null || echo "the stray is gone"
        {BIN}/allot submit --budget team --gpus 1 --min-runtime 0 -- env > inner
        srun bash task & echo $! > srun.pid; touch ready; wait""")
    job.await_files("ready", "ready-0", "ready-1")

    # The socket is only for the job's own processes, even among those of one Unix user.
    kit = (job.dir / "kit").read_text().strip()
    result = commands.run(f"{kit}/scontrol", "requeue", job.id, env={"ALLOT_KIT": kit}, status=1)
    assert "only the job's own processes" in result.stderr

    tasks = [int((job.dir / f"pid-{task}").read_text()) for task in (0, 1)]
    commands.run("kill", "-KILL", (job.dir / "srun.pid").read_text().strip())
    outcomes, lines = job.end()
    assert outcomes == ["succeeded"] and not any(map(is_running, tasks))
    for line, wanted in zip(lines, (
        "--mpi=pmix is not supported", "--pty is not supported", "only the job's first node",
        "--no-requeue", "is not this job", '"update" is not supported',
        "use `allot cancel`", "y", "the stray is gone",
    )):
        assert wanted in line
    assert len(lines) >= 9

    inner = int((job.dir / "inner").read_text())
    cluster.allot("wait", inner)
    names = [line.partition("=")[0] for line in output_of(cluster, inner).splitlines()]
    assert "ALLOT_JOB_ID" in names and not [n for n in names if "SLURM" in n or n == "ALLOT_KIT"]
    wait_until(lambda: not list(cluster.dir.glob("n*/**/*.kit")), "the kits to be removed")

    once = cluster.submit("sh", "-c", "echo $ALLOT_NODE_RANK >> ranks", gpus=2, launcher="once")
    cluster.allot("wait", once)
    assert (cluster.workdir / "ranks").read_text() == "0\n"


def test_only_a_gangs_first_node_may_enter_its_others(cluster):
    def may_enter(config, job, purpose=2, attempt=1, rank=1):
        with wire.Session(cluster.address("r1"), **wire.credentials(config)) as session:
            code = session.ask(515, {1: job, 2: attempt, 3: rank, 6: purpose}).get(wire.CODE)
        assert code in (None, wire.DENIED)
        return code is None

    stranger = cluster.write_config(cluster.allot("node", "add", "spare", "--gpus", 1).stdout)
    for launcher in ("once", None):
        job = cluster.submit("sleep", 600, gpus=2, launcher=launcher)
        member, second = (cluster.dir / name / "executor.yaml" for name in
                          cluster.wait_state(job, "running")["attempts"][0]["nodes"])
        assert may_enter(member, job) == bool(launcher)
        assert not may_enter(second, job, rank=0) and not may_enter(second, job)
        assert not may_enter(member, job, attempt=2) and not may_enter(member, job, rank=0)
        assert not may_enter(member, job, purpose=0) and not may_enter(stranger, job)
        cluster.allot("cancel", job)
        cluster.wait_state(job, "cancelled")
        assert not may_enter(member, job)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run another user's job")
def test_tasks_run_as_the_jobs_user(guest):  # noqa: F811
    cluster = guest.cluster
    cluster.allot("dev", "up", "--dir", cluster.dir, "--nodes", 2, "--gpus", 1)
    (guest.home / "survey").write_text(f"""
        exec 2>/dev/null
        find {cluster.dir} -writable ! -type s
        find {cluster.dir} -type f -readable '(' -name '*.yaml' -o -name secret ')'
        grep -E '^Cap(Prm|Eff|Amb)' /proc/$$/status | grep -v 0000000000000000
        find /proc/$$/fd -lname 'socket:*'
        echo "$(id -un) $(id -G) $SLURM_NODEID"
        """)
    script = cluster.workdir / "job"
    script.write_text('#SBATCH -A team -N2 -G2 -t1 --export=NONE\n'
                      'srun --export=ALL sh survey | sort\necho "$USER"\n')
    cluster.allot("run", "--chdir", guest.home, script, config=guest.config)
    group = guest.account.pw_gid
    assert (guest.home / "slurm-1.out").read_text() == (
        f"nobody {group} 0\nnobody {group} 1\nnobody\n")


def test_srun_torchrun_resumes_after_a_preemption(torch, cluster):  # noqa: F811
    def train(out, *flags):
        return int(cluster.allot(
            "submit", "--budget=team", "--gpus-per-node=1", "--min-runtime=0", "--cpus=1",
            EXAMPLES / "train_ddp.sbatch", "--", "--out", out, "--steps", 300, *flags,
            env={"TRAIN": str(EXAMPLES / "train_ddp.py")}).stdout)

    undisturbed = train("undisturbed")
    await_end(cluster, undisturbed)
    expected = output_of(cluster, undisturbed).split("final weights ")[1][:64]

    job = train("preempted", "--pause", 0.1)
    await_output(cluster, job, "step 50: loss")
    await_end(cluster, cluster.submit("true", min_runtime="1m"))
    attempts = await_end(cluster, job)["attempts"]
    assert [(one["outcome"], len(one["nodes"])) for one in attempts] == [
        ("preempted", 2), ("succeeded", 2)]
    output = (cluster.workdir / f"ddp-{job}.out").read_text()
    saved = int(re.search(r"saved step (\d+) on the notice", output)[1])
    assert 50 <= saved < 300 and f"starting from step {saved} with 2 ranks" in output
    assert f"final weights {expected}" in output
    print(f"stopped at step {saved} of 300; both runs ended with the weights {expected}")
