"""What a job may choose about its launch and its notice, and how a gang's failure is told."""

import signal
import socket
import sys
from pathlib import Path

import pytest

from harness import is_running, processes, wait_until

pytestmark = pytest.mark.cluster(replicas=1)

# Stands in for `ray start`: writes down its arguments, and leaves a daemon by Ray's name for it.
STAND_IN = """#!/bin/sh
echo "$@" > "start$ALLOT_NODE_RANK"
echo "a page of advice"
[ "$FAILS_ON" = "$ALLOT_NODE_RANK" ] && exit 1
bin/raylet 600 &
echo $! > "raylet$ALLOT_NODE_RANK"
"""


def await_text(path):
    return wait_until(lambda: path.exists() and path.read_text(), f"the file {path.name}")


def test_a_job_has_its_submitters_umask(cluster):
    def submit(umask, *flags):
        words = ["submit", "--budget=team", "--gpus=1", "--min-runtime=0", *flags]
        return int(cluster.allot(*words, "--", "sh", "-c", "umask", umask=umask).stdout)

    for umask in (0o077, 0, 0o002):
        job = submit(umask)
        cluster.allot("wait", job)
        assert int(cluster.allot("logs", job).stdout, 8) == umask
    assert submit(0o022, "--request-id=k") == submit(0o077, "--request-id=k")


def test_the_notice_is_the_signal_that_was_asked_for(cluster):
    script = "trap 'echo got USR1; exit 0' USR1; echo > ready$ALLOT_JOB_ID; sleep 600 & wait"
    for spelling in ("USR1", "sigusr1", f"B:{int(signal.SIGUSR1)}"):
        job = cluster.submit("sh", "-c", script, signal=spelling)
        await_text(cluster.workdir / f"ready{job}")
        cluster.allot("cancel", job)
        cluster.wait_state(job, "cancelled")
        assert cluster.allot("logs", job).stdout == "got USR1\n"


def test_an_early_notice_takes_no_time_away(cluster):
    # SIGURG does nothing to a process that has no handler.
    script = 'until [ -e "$ALLOT_STOP_FILE" ]; do sleep 0.02; done; echo > noticed; sleep 600'
    job = cluster.submit("sh", "-c", script, time="1h", signal="URG@59m59.9s", grace="0")
    await_text(cluster.workdir / "noticed")
    assert cluster.job(job)["state"] == "running"
    # From here on it has only its grace.
    cluster.allot("cancel", job)
    cluster.wait_state(job, "cancelled")

    job = cluster.submit("sleep", 600, time="600ms", signal="URG@500ms", grace="100ms")
    status = cluster.wait_state(job, "failed")
    attempt, = status["attempts"]
    assert attempt["outcome"] == "timed_out" and "time limit of 600ms" in status["reason"]
    assert attempt["end_ms"] - attempt["start_ms"] >= 700


def test_status_shows_the_signal_and_the_launcher(cluster):
    job = cluster.submit("true", signal="USR1@5m", time="1h", launcher="ray", hold=True)
    status = cluster.job(job)
    assert (status["signal"], status["warning_ms"], status["launcher"]) == ("USR1", 300000, "ray")
    shown = " ".join(cluster.allot("status", job).stdout.split())
    assert "Signal USR1, 5m before its time limit" in shown and "Launcher ray" in shown
    assert cluster.job(cluster.submit("true", hold=True))["signal"] == "TERM"


def test_bad_choices_are_refused_with_the_way_out(cluster):
    for flags, status, complaint in [
        (["--signal=KILL"], 2, "use one of TERM, INT"),
        (["--signal="], 2, "--signal"),
        (["--signal=USR1@60"], 2, "60s"),
        (["--signal=USR1@1h", "--time=1h"], 1, "lengthen --time"),
        (["--launcher=mpi"], 2, "is not ray, once or none"),
    ]:
        words = ["submit", "--budget=team", "--gpus=1", "--min-runtime=0", *flags, "--", "true"]
        assert complaint in cluster.allot(*words, status=status).stderr
    assert cluster.json("queue", "--all") == []


@pytest.mark.cluster(replicas=1, nodes=3, gpus=1)
@pytest.mark.parametrize("how, told", [
    ("exit 7", "exited with status 7 on {}"),
    ("kill -SEGV $$", "exited with status 139 on {}: killed by SIGSEGV"),
])
def test_one_ranks_failure_ends_the_others_and_is_named(cluster, how, told):
    script = f"""ulimit -c 0; echo $$ > pid$NODE_RANK; [ $NODE_RANK != 1 ] && exec sleep 600
        until [ -s pid0 ] && [ -s pid2 ]; do sleep 0.02; done; {how}"""
    status = cluster.wait_state(cluster.submit("sh", "-c", script, gpus=3), "failed")
    assert status["reason"] == "rank 1 " + told.format(status["attempts"][0]["nodes"][1])
    assert f"status {status['exit_code']} " in status["reason"]
    assert not any(is_running(int(await_text(cluster.workdir / f"pid{rank}"))) for rank in (0, 2))


def test_the_port_is_one_that_no_connection_can_take_meanwhile(cluster):
    first, last = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    recorder = cluster.recorder()
    for _ in range(4):
        cluster.submit(*recorder.command)
    wait_until(lambda: len(recorder.runs()) == 4, "the jobs to start")
    ports = {int(run.env["MASTER_PORT"]) for run in recorder.runs()}
    assert len(ports) == 4
    for port in ports:
        assert not first <= port <= last or first <= 20000
        with socket.socket() as server:
            server.bind(("127.0.0.1", port))


@pytest.mark.parametrize("name", ["KILL", "TERM"])
def test_a_job_that_ends_its_own_shim_is_not_requeued_for_ever(cluster, name):
    job = cluster.submit("sh", "-c", f"kill -{name} $PPID; exec sleep 600")
    status = cluster.wait_state(job, "failed")
    assert [attempt["outcome"] for attempt in status["attempts"]] == ["lost"] * 3 + ["failed"]
    assert "shim" in status["reason"]


@pytest.mark.cluster(replicas=1, nodes=2, gpus=2)
class TestRayLauncher:
    """Against a stand-in; test_frameworks.py has the real one."""

    @pytest.fixture(autouse=True)
    def stand_in(self, cluster, monkeypatch):
        tools = cluster.workdir / "bin"
        tools.mkdir()
        (tools / "ray").write_text(STAND_IN)
        (tools / "ray").chmod(0o755)
        (tools / "raylet").symlink_to("/bin/sleep")
        monkeypatch.setenv("PATH", f"{tools}:/usr/bin:/bin")
        monkeypatch.setenv("RAY_ADDRESS", "the submitter's")

    def test_the_command_runs_once_when_every_node_has_joined(self, cluster):
        script = 'cat raylet0 raylet1 >both && echo "$RAY_ADDRESS" "$1"; ls /proc/$$/fd; exit 3'
        job = cluster.submit(
            "sh", "-c", script, "sh", "$HOME;", gpus=4, cpus=3, mem="1000M", launcher="ray")
        assert cluster.wait_state(job, "failed")["reason"].startswith("rank 0 exited with status 3")
        address, *rest = cluster.allot("logs", job).stdout.split()
        assert rest == ["$HOME;", "0", "1", "2"]
        assert cluster.allot("logs", job, "--rank", 1).stdout == ""

        head, worker = (set(await_text(cluster.workdir / f"start{rank}").split()) for rank in "01")
        assert {"--head", f"--port={address.removeprefix('127.0.0.1:')}"} <= head - worker
        assert f"--address={address}" in worker - head
        assert {"--num-gpus=2", "--num-cpus=3", "--node-ip-address=127.0.0.1"} <= head & worker
        assert sum(int(word.partition("=")[2]) for word in worker if "memory" in word) == 1000 << 20
        for rank in (0, 1):
            assert not is_running(int(await_text(cluster.workdir / f"raylet{rank}")))

        cluster.allot("wait", cluster.submit("true", gpus=4, launcher="ray"))
        cluster.allot("wait", cluster.submit("true", gpus=1, launcher="ray"))

    def test_workers_outlast_the_notice_and_their_death_ends_the_job(self, cluster):
        recorder = cluster.recorder(on_notice="ignore")
        job = cluster.submit(*recorder.command, gpus=4, launcher="ray")
        recorder.wait()
        raylet = int(await_text(cluster.workdir / "raylet1"))
        cluster.allot("cancel", job)
        recorder.wait("noticed")
        stop_file = Path(recorder.wait().env["ALLOT_STOP_FILE"])
        wait_until(lambda: len(list(cluster.dir.glob(f"*/spool/live/{stop_file.name}"))) == 2,
                   "the notice on both nodes")
        assert is_running(raylet)
        recorder.release()
        cluster.wait_state(job, "cancelled")

        recorder = cluster.recorder()
        job = cluster.submit(*recorder.command, gpus=4, launcher="ray")
        recorder.wait()
        processes.kill(int(await_text(cluster.workdir / "raylet1")))
        assert cluster.wait_state(job, "failed")["reason"].startswith("rank 1 ")
        assert "raylet has ended" in cluster.allot("logs", job, "--rank", 1).stdout

    def test_a_failure_to_start_is_told_of_the_right_rank(self, cluster):
        for rank in (0, 1):
            job = cluster.submit("touch", "ran", gpus=4, launcher="ray", env=f"FAILS_ON={rank}")
            assert cluster.wait_state(job, "failed")["reason"].startswith(f"rank {rank} ")
            output = cluster.allot("logs", job, "--rank", rank).stdout
            assert output == "a page of advice\nallot: `ray start` failed\n"
        assert not (cluster.workdir / "ran").exists()

        job = cluster.submit(sys.executable, gpus=4, launcher="ray", env="PATH=/missing")
        assert "needs Ray in the job's PATH" in cluster.wait_state(job, "failed")["reason"]
        status = cluster.wait_state(cluster.submit("trian", gpus=4, launcher="ray"), "failed")
        assert status["exit_code"] == 127 and '"trian": No such file' in status["reason"]
