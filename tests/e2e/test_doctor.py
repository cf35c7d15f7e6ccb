"""`allot doctor`, and the replicas' own comparison of their state.

tests/unit/ops has the thresholds of the checks.
"""

import json
import os
import re
from pathlib import Path

import pytest

from harness import BIN, PATIENCE, is_running, wait_until

CHECKS = {"quorum", "replicas", "sites", "lag", "disk", "sync", "clocks", "versions", "hashes",
          "backup"}
# These two describe the machine that the test runs on.
OF_THE_MACHINE = {"disk", "sync"}
# Flipping these bits, those of CRC-32C's polynomial, leaves a value's checksum as it was.
UNSEEN_BY_CHECKSUMS = bytes.fromhex("f176ec0501")


def examine(cluster, *flags):
    result = cluster.allot("doctor", "--json", *flags, status=None)
    report = json.loads(result.stdout)
    problems = [each for each in report["checks"] if each["status"] in ("warning", "critical")]
    assert all(each["advice"] for each in problems)
    assert result.returncode == (3 if not report["quorum"] else 1 if problems else 0)
    return report


def wait_for_problems(cluster, *expected):
    """Returns the report once its (check, status, replica) that are not ok are just these."""
    def seen():
        report = examine(cluster)
        found = {(each["check"], each["status"], each["replica"]) for each in report["checks"]
                 if each["status"] != "ok" and each["check"] not in OF_THE_MACHINE}
        print(found)
        return found == set(expected) and report

    return wait_until(seen, f"the doctor to find {expected}")


def alter_on_disk(cluster, replica, text):
    with open(cluster.dir / replica / "data/data.mdb", "r+b") as file:
        data, altered = file.read(), bytes(a ^ b for a, b in zip(text, UNSEEN_BY_CHECKSUMS))
        assert text in data
        for match in re.finditer(text, data):
            os.pwrite(file.fileno(), altered, match.start())


def store_a_ledger_line(cluster):
    """Returns some of its text, once every replica has it on disk as a record."""
    cluster.budgets(needle=1)
    index = max(each["applied_index"] for each in cluster.json("cluster", "status")["replicas"])
    wait_until(lambda: all(each["checkpoint_index"] > index
                           for each in cluster.json("cluster", "status")["replicas"]),
               "checkpoints")
    return b'"needle"'


def test_it_follows_a_cluster_from_health_to_silence(cluster):
    least = sum((cluster.dir / "r1/data" / name).stat().st_size for name in ("data.mdb", "log"))
    report = wait_for_problems(cluster)
    assert report["replicas"][0]["data_bytes"] >= least
    assert {each["check"] for each in report["checks"]} >= CHECKS
    assert [each["name"] for each in report["replicas"]] == cluster.replicas
    assert all(each["sync_us"] and each["data_bytes"] and each["disk_free_bytes"]
               for each in report["replicas"])

    def backup(*flags):
        checks = examine(cluster, *flags)["checks"]
        return next(each for each in checks if each["check"] == "backup")

    assert "there is none" in backup("--backup-age=1ms")["summary"]
    cluster.allot("backup", "save", "saved")
    assert backup("--backup-age=1ms")["status"] == "warning"
    assert "the last is" in backup()["summary"]

    cluster.kill("r3")
    wait_for_problems(cluster, ("quorum", "critical", None), ("replicas", "warning", "r3"))
    text = cluster.allot("doctor", "--nagios", status=2).stdout
    assert text.startswith("CRITICAL: 2 of 3 voters are up") and "cluster replace r3" in text

    cluster.kill("r2")
    report = wait_until(lambda: (seen := examine(cluster, "--timeout=2s"))["replicas"] and seen,
                        "the last replica's answer")
    assert not report["quorum"] and [each["name"] for each in report["replicas"]] == ["r1"]
    assert {each["check"] for each in report["checks"]} >= CHECKS
    result = wait_until(
        lambda: (seen := cluster.allot("cluster", "status", "--json", "--timeout=1s", status=3))
        .stdout and seen, "a status with no quorum")
    assert "no quorum" in result.stderr and "from r1" in result.stderr
    assert [each["role"] for each in json.loads(result.stdout)["replicas"]][1:] == ["down"] * 2

    cluster.kill("r1")
    assert "no replica answers" in str(examine(cluster, "--timeout=300ms")).lower()
    result = cluster.allot("doctor", "--nagios", config=cluster.workdir / "none", status=3)
    assert result.stdout.startswith("UNKNOWN: ")


@pytest.mark.cluster(nodes=0)
def test_it_names_a_replica_whose_clock_is_wrong(cluster):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if not library or b"__asan_init" in (BIN / "allot-server").read_bytes():
        pytest.skip("needs libfaketime, and no sanitizer")
    cluster.kill("r2")
    cluster.start("r2", "env", f"LD_PRELOAD={library}", "FAKETIME=-10m",
                  "FAKETIME_DONT_FAKE_MONOTONIC=1")
    assert "behind" in str(wait_for_problems(cluster, ("clocks", "critical", "r2")))


@pytest.mark.cluster(checkpoint_entries=4)
def test_a_leader_whose_disk_is_altered_under_it_stops_and_stays_stopped(cluster):
    recorder = cluster.recorder()
    job = cluster.submit(*recorder.command, min_runtime="1h")
    recorder.wait("started")
    leader = cluster.leader()
    pid = cluster.pid(leader)
    alter_on_disk(cluster, leader, store_a_ledger_line(cluster))

    # Busy replicas are compared too.
    wait_until(lambda: cluster.budgets(team=2) or not is_running(pid), "the leader to stop")
    assert f"allot cluster replace {leader}" in (cluster.dir / leader / "server.log").read_text()
    wait_for_problems(cluster, ("quorum", "critical", None), ("replicas", "warning", leader),
                      ("hashes", "critical", leader))
    assert cluster.start(leader).wait(PATIENCE) == 65
    assert "diverged" in (cluster.workdir / f"{leader}.log").read_text()

    cluster.allot("ledger", "verify")
    recorder.release()
    cluster.allot("wait", job)
    assert len(recorder.runs()) == 1


@pytest.mark.cluster(nodes=0, checkpoint_entries=4)
def test_two_that_differ_keep_serving_until_a_third_decides(cluster):
    text = store_a_ledger_line(cluster)
    cluster.kill("r1", "r3")
    alter_on_disk(cluster, "r1", text)
    altered = cluster.start("r1")
    wait_until(lambda: {"r1", "r2"} == {each["replica"] for each in examine(cluster)["checks"]
                                        if each["check"] == "hashes"}, "both to notice")
    cluster.budgets(team=2)
    assert altered.poll() is None

    third = cluster.start("r3")
    assert altered.wait(PATIENCE) == 65
    cluster.budgets(team=3)
    assert third.poll() is None
