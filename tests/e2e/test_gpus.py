"""Real GPUs, as the stand-in for NVML in tests/nvml presents them."""

import os
import shutil
from pathlib import Path

import msgpack
import pytest

from harness import commands
from harness.commands import ROOT
from harness.nodes import node_events, reconfigure, wait_node, wait_node_state
from harness.waiting import holds_for, wait_until

pytestmark = pytest.mark.cluster(replicas=1, gpus=3)

COMPILE = ["cc", "-D_GNU_SOURCE", "-Wall", "-Werror", f"-I{ROOT}/src"]
LOST = 15


def nvidia_header_flags():
    """The compiler's flags for NVIDIA's nvml.h, or None if it is not installed."""
    for folder in (os.environ.get("NVML_INCLUDE"), "/usr/local/cuda/include", "/usr/include"):
        if folder and Path(folder, "nvml.h").exists():
            return ["-DNVIDIA_HEADER", "-isystem", folder]
    return None


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("nvml") / "libnvidia-ml.so.1"
    commands.run(*COMPILE, *nvidia_header_flags() or [], "-shared", "-fPIC", "-o", path,
                 ROOT / "tests/nvml/stand_in.c")
    return path


class Bus:
    """The GPUs of n1. NVML lists them in the order of `gpus`."""

    def __init__(self, cluster, library):
        self.cluster = cluster
        self.dir = cluster.workdir / "nvml"
        self.dir.mkdir()
        self.library = shutil.copy(library, self.dir)
        self.gpus = {}
        for minor, letter in zip((2, 0, 1), "abc"):
            self.set(f"GPU-{letter}", minor=minor)

    def start(self, **settings):
        usual = {"pretend_gpus": None, "gpus": None, "nvml_library": self.library,
                 "health_interval": "200ms"}
        reconfigure(self.cluster, "n1", **usual | settings)
        self.cluster.up()

    def set(self, uuid, **readings):
        usual = {"minor": 7, "busy": 0, "ecc": 0, "result": 0}
        self.gpus[uuid] = self.gpus.get(uuid, usual) | readings
        self.write()

    def remove(self, uuid):
        del self.gpus[uuid]
        self.write()

    def write(self):
        draft = self.dir / "draft"
        draft.write_text("".join(
            f"{uuid} {' '.join(map(str, gpu.values()))}\n" for uuid, gpu in self.gpus.items()))
        draft.rename(self.dir / "gpus")

    def xid(self, uuid, number):
        with open(self.dir / "xids", "a") as file:
            file.write(f"{uuid} {number}\n")

    def uuids(self):
        return [gpu["uuid"] for gpu in self.cluster.json("node", "status", "n1")["devices"]]

    def sync(self):
        """Return once the cluster has seen a survey that began after now."""
        for _ in range(2):
            uuid, gpu = next(iter(self.gpus.items()))
            busy = gpu["busy"] ^ 1
            self.set(uuid, busy=busy)
            wait_node(self.cluster, "n1", "to be surveyed", lambda node: any(
                (one["uuid"], one["utilisation"]) == (uuid, busy) for one in node["devices"]))


@pytest.fixture
def bus(cluster, library):
    # Heartbeats come six times in this, and it is still long for a machine that is busy.
    cluster.allot("cluster", "set", "--node-silence", "6s")
    cluster.allot("pool", "set", "default", "--probation", "100ms")
    return Bus(cluster, library)


def test_the_declarations_agree_with_nvidias_header():
    flags = nvidia_header_flags()
    if not flags:
        pytest.skip("needs NVIDIA's nvml.h: set NVML_INCLUDE to its folder")
    commands.run(*COMPILE, *flags, "-fsyntax-only", ROOT / "tests/nvml/check_header.c")


def test_gpus_are_found_and_keep_their_numbers(cluster, bus):
    bus.set("GPU-b", busy=90)
    bus.start()
    node = wait_node(cluster, "n1", "to be sampled", lambda node: node["gpu_utilisation"] == 30)
    assert (node["gpus"], node["gpu_model"]) == (3, "Stand-in 80GB")
    assert node["devices"][1] == {
        "held": 0,
        "number": 1, "uuid": "GPU-b", "model": "Stand-in 80GB", "memory_mib": 80 * 1024,
        "memory_mib_used": 2048, "utilisation": 90, "idle_ms": 0, "broken": False, "jobs": []}
    assert "Stand-in 80GB" in cluster.allot("node", "list").stdout
    assert "GPU-c" in cluster.allot("node", "status", "n1").stdout

    recorder = cluster.recorder()
    survivor = cluster.submit(*recorder.command, gpus=2, min_runtime="1h")
    assert recorder.wait().env["CUDA_VISIBLE_DEVICES"] == "GPU-a,GPU-b"
    cluster.kill("n1")
    bus.gpus = {uuid: bus.gpus[uuid] for uuid in ("GPU-b", "GPU-a")}
    bus.write()
    cluster.up()
    node = wait_node_state(cluster, "n1", "draining")
    assert node["fault"] == "GPU 2 (GPU-c) is missing"
    assert bus.uuids() == ["GPU-a", "GPU-b", "GPU-c"]
    assert [one["outcome"] for one in cluster.job(survivor)["attempts"]] == [None]

    recorder.release()
    cluster.allot("wait", survivor)
    bus.set("GPU-new")
    wait_node_state(cluster, "n1", "up")
    assert bus.uuids() == ["GPU-a", "GPU-b", "GPU-new"]
    bus.remove("GPU-a")
    wait_node_state(cluster, "n1", "drained")
    bus.start(gpus=2)
    wait_node_state(cluster, "n1", "up")
    assert bus.uuids() == ["GPU-b", "GPU-new"]


def test_only_a_fatal_xid_drains_and_its_job_spends_no_retry(cluster, bus):
    seen = cluster.workdir / "seen"
    bus.start(repair_command=f'printf %s "$ALLOT_FAULT" > {seen}')
    recorder = cluster.recorder()
    job = cluster.submit(*recorder.command, gpus=3, min_runtime="1h")
    recorder.wait()
    for xid in (13, 31, 43):
        bus.xid("GPU-b", xid)
    bus.sync()
    assert (cluster.job(job)["state"], node_events(cluster, "n1")) == ("running", [])

    bus.xid("GPU-b", 79)
    recorder.wait(attempt=2)
    fault = "GPU 1 (GPU-b) had the fatal Xid 79"
    status = cluster.job(job)
    assert (status["attempts"][0]["outcome"], status["failures"]) == ("node_failed", 0)
    assert fault in status["attempts"][0]["reason"] and seen.read_text() == fault
    assert [line["event"] for line in node_events(cluster, "n1")] == [
        "fault", "drain", "repair", "repaired", "healthy", "return"]


def test_a_repair_that_reboots_the_machine_has_succeeded(cluster, bus):
    begun = cluster.workdir / "begun"
    bus.start(repair_command=f"touch {begun}; sleep 300")
    bus.xid("GPU-a", 48)
    wait_until(begun.exists, "the repair to begin")
    cluster.kill("n1")
    # Fields 2 and 6 name the boots in which the GPUs were read and the repair began.
    path = cluster.dir / "n1/spool/health"
    stored = msgpack.unpackb(path.read_bytes(), strict_map_key=False)
    path.write_bytes(msgpack.packb(stored | {2: 1, 6: 1}))
    cluster.up()
    wait_node_state(cluster, "n1", "up")
    assert [line["event"] for line in node_events(cluster, "n1")][2:] == [
        "repair", "repaired", "healthy", "return"]


def test_a_job_that_dies_of_an_ecc_error_before_it_is_seen_is_not_blamed(cluster, bus):
    bus.start(health_interval="1h")
    script = f'test "$ALLOT_ATTEMPT" = 2 || ! sed -i "1s/0 0$/1 0/" {bus.dir}/gpus'
    job = cluster.submit("sh", "-c", script)
    node = wait_node_state(cluster, "n1", "drained")
    assert node["fault"] == "GPU 0 (GPU-a) had an uncorrected ECC error"
    assert cluster.job(job)["attempts"][0]["outcome"] == "node_failed"
    # The fault outlasts the executor, and only a person clears it, since there is no repair.
    bus.start()
    wait_node(cluster, "n1", "to be sampled", lambda node: node["devices"][0]["broken"])
    cluster.allot("node", "resume", "n1")
    cluster.allot("wait", job)


def test_a_lost_gpu_keeps_work_away_even_when_nothing_may_be_drained(cluster, bus):
    cluster.allot("pool", "set", "default", "--auto-drain", "0")
    bus.start()
    bus.set("GPU-a", result=LOST)
    assert "GPU is lost" in wait_node_state(cluster, "n1", "faulty")["fault"]
    job = cluster.submit("true")
    assert cluster.json("why", job)["cause"] == "nodes"
    bus.set("GPU-a", result=0)
    cluster.allot("wait", job)


def test_a_call_that_hangs_stalls_nothing_and_then_drains(cluster, bus):
    bus.start(health_timeout="1h")
    bus.sync()
    (bus.dir / "hang").touch()
    cluster.allot("wait", cluster.submit("true"))
    cluster.allot("wait", cluster.submit("false"), status=1)
    bus.start(health_timeout="500ms")
    assert wait_node_state(cluster, "n1", "drained")["fault"] == "NVML timed out after 500ms"
    (bus.dir / "hang").rename(bus.dir / "crash")
    bus.start()
    wait_node(cluster, "n1", "to see the crash", lambda node: "signal 9" in node["fault"])
    (bus.dir / "crash").unlink()
    wait_node_state(cluster, "n1", "up")


def test_a_driver_that_is_not_loaded_is_a_fault_only_where_there_should_be_gpus(cluster, bus):
    (bus.dir / "init").write_text("9")
    bus.start()
    node = wait_node(cluster, "n1", "to offer no GPUs", lambda node: node["gpus"] == 0)
    assert (node["state"], node["fault"]) == ("up", None)
    bus.start(gpus=4)
    assert "nvmlInit_v2" in wait_node_state(cluster, "n1", "drained")["fault"]
    (bus.dir / "init").unlink()
    wait_node(cluster, "n1", "to miss a GPU",
              lambda node: node["fault"] == "GPU 3 (never seen) is missing")


def test_idle_gpus_are_flagged_without_a_write_to_the_log(cluster, bus):
    cluster.allot("pool", "set", "default", "--idle-after", "500ms")
    bus.set("GPU-c", busy=60)
    bus.start()
    squatter = cluster.submit("sleep", "300", gpus=1, grace="0")
    worker = cluster.submit("sleep", "300", gpus=2, grace="0")
    cluster.wait_state(worker, "running")
    wait_until(lambda: cluster.job(squatter)["idle"], "the squatter to be flagged")
    assert {job["id"]: job["idle"] for job in cluster.json("queue")} == {
        squatter: True, worker: False}
    assert cluster.allot("queue").stdout.count("running,idle:") == 1
    assert "sat idle" in cluster.allot("status", squatter).stdout

    def applied():
        return cluster.json("cluster", "status", "--stale")["replicas"][0]["applied_index"]

    before = applied()
    bus.set("GPU-a", busy=50)
    holds_for(2.5, lambda: applied() == before, "the log stays as it is")
    wait_until(lambda: not cluster.job(squatter)["idle"], "the flag to go")
