"""Short runs of jepsen/run: the product passes, each planted bug is found, and nothing is left."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from jepsen.__main__ import PLANTS
from jepsen.daemon import Daemon
from jepsen.history import History
from jepsen.system import ROOT, wait_for

BUILD = Path(os.environ.get("ALLOT_BIN", ROOT / "build-tests/bin")).resolve().parent
PATIENCE = 300

needs_root = pytest.mark.skipif(
    os.geteuid() != 0, reason="the fault suite's runs need root, for namespaces and loop devices")


def command(output, *arguments):
    return [ROOT / "jepsen/run", f"--build={BUILD}", f"--output={output}", *arguments]


def run_suite(directory, *arguments):
    """A run that the machine was too busy to judge is made again. An anomaly never is."""
    for attempt in range(3):
        output = directory / f"run-{attempt}"
        result = subprocess.run(command(output, *arguments), capture_output=True, text=True,
                                timeout=PATIENCE)
        print(result.stdout, result.stderr)
        if result.returncode != 2 or "\ninconclusive:" not in result.stdout:
            break
    return result, output


@needs_root
@pytest.mark.parametrize("replicas", [5, 3])
def test_the_product_passes(tmp_path, replicas):
    result, output = run_suite(
        tmp_path, "--seconds=20", f"--seed={replicas}", f"--replicas={replicas}")
    assert result.returncode == 0
    faults = json.loads((output / "history.json").read_text())["faults"]
    assert len({fault["kind"] for fault in faults}) >= 12


@needs_root
@pytest.mark.parametrize("plant, checkers", {
    "early-ack": ["linearizable"],
    "stale-read": ["linearizable"],
    # A file that was never synced may come back old, or in pieces.
    "no-sync": ["linearizable", "jobs", "failures"],
    "no-dedupe": ["jobs"],
    "early-preempt": ["contract"],
}.items())
def test_a_planted_bug_is_found(tmp_path, plant, checkers):
    result, output = run_suite(tmp_path, "--seconds=7", "--seed=1", f"--plant={plant}")
    assert result.returncode == 1
    assert any(f"\nanomaly: {checker}: " in result.stdout for checker in checkers)
    assert "anomaly: " in (output / "timeline.html").read_text()
    assert (output / "history.json").exists() and "listening" in (output / "r1.log").read_text()


def test_only_the_planted_server_has_the_bugs():
    marks = [b"ALLOT_PLANT", b"__wrap_", *(name.encode() for name in PLANTS)]
    planted = (BUILD / "jepsen/allot-server-planted").read_bytes()
    assert all(mark in planted for mark in marks)
    for name in ["bin/allot", "bin/allot-server", "bin/allot-executor", "lib/liballot.so"]:
        program = (BUILD / name).read_bytes()
        assert not [mark for mark in marks if mark in program], name


def loop_devices(pid):
    """For each that the process has mounted, a file that changes when it is detached."""
    mounts = Path(f"/proc/{pid}/mounts").read_text().splitlines()
    return [Path(f"/sys/block/{line.split()[0].removeprefix('/dev/')}/diskseq")
            for line in mounts if line.startswith("/dev/loop") and " /dev/shm/" in line]


@needs_root
@pytest.mark.parametrize("number, status", [(signal.SIGINT, 2), (signal.SIGKILL, -signal.SIGKILL)])
def test_an_interrupted_run_leaves_nothing(tmp_path, number, status):
    with subprocess.Popen(command(tmp_path / "run", "--faults=bridge", "--replicas=3")) as suite:
        try:
            assert wait_for((tmp_path / "run/n3.log").exists, PATIENCE)
            init = int(Path(f"/proc/{suite.pid}/task/{suite.pid}/children").read_text())
            for name in ["ns/net", "ns/mnt", "ns/pid"]:
                assert os.readlink(f"/proc/{init}/{name}") != os.readlink(f"/proc/self/{name}")
            devices = {path: path.read_text() for path in loop_devices(init)}
            assert len(devices) == 3
        finally:
            suite.send_signal(number)
    assert suite.returncode == status
    # The first process of a PID namespace is the last to end.
    assert wait_for(lambda: not Path(f"/proc/{init}/ns/net").exists(), PATIENCE)
    assert wait_for(lambda: all(path.read_text() != was for path, was in devices.items()), PATIENCE)


def test_a_run_that_cannot_start_exits_2(tmp_path):
    result = subprocess.run([ROOT / "jepsen/run", f"--build={tmp_path}"], capture_output=True)
    assert result.returncode == 2 and result.stderr.startswith(b"cannot run: ")


def test_a_clock_fault_reaches_a_running_process(tmp_path):
    daemon = Daemon("r1", tmp_path / "r1", tmp_path / "log", None, History())
    program = "import sys, time\nfor _ in sys.stdin: print(time.time(), time.monotonic(), flush=1)"
    with subprocess.Popen(["/usr/bin/python3", "-c", program], env=daemon.environment, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        def clock_error():
            print(file=process.stdin, flush=True)
            wall, monotonic = map(float, process.stdout.readline().split())
            return wall - monotonic - (time.time() - time.monotonic())

        assert abs(clock_error()) < 10
        daemon.set_clock(-3600)
        assert abs(clock_error() + 3600) < 10
        daemon.set_clock(0, rate=101)
        before = clock_error()
        time.sleep(0.2)
        assert clock_error() - before > 15
