"""`allot reserve`: what is booked is held, lent out, given back and charged once."""

import json
import re
from datetime import datetime

import pytest

from harness import commands, ledger
from harness.nodes import wait_node_state
from harness.waiting import wait_until
from test_restore import server

KOLKATA = {"TZ": "Asia/Kolkata"}
GPU_HOUR = 1000 * 3600 * 1000


def reserve(cluster, *arguments, **options):
    return cluster.allot("reserve", *arguments, **options)


def wait_booking(cluster, booking, what, condition):
    def reached():
        view = cluster.json("reserve", "show", booking)
        return view if condition(view) else None

    return wait_until(reached, f"booking {booking} {what}")


def amount(lines):
    return sum(line["milli_gpus"] * (line["to_ms"] - line["from_ms"]) for line in lines)


@pytest.mark.cluster(nodes=2)
def test_a_booking_waits_for_the_contract_outlives_a_leader_and_is_charged_once(cluster):
    cluster.budgets(other=1)
    block = ("--budget", "team", "--gpus", 8, "--for", "1h")
    holder, filler, inside = cluster.recorder(), cluster.recorder(), cluster.recorder()
    held = cluster.submit(*holder.command, budget="other", gpus=16, min_runtime="2h")
    protected_until = cluster.wait_state(held, "running")["protected_until_ms"]

    refusal = reserve(cluster, *block, "--from", "+10m", status=1, env=KOLKATA).stderr
    earliest = re.search(r"earliest that it can start is (\S+\+05:30) ", refusal)[1]
    assert "protection" in refusal
    assert 60 <= datetime.fromisoformat(earliest).timestamp() - protected_until / 1000 < 70
    made = reserve(cluster, *block, "--from", earliest, "--request-id", "once", env=KOLKATA)
    assert made.stdout == "1\n" and f"from {earliest} " in made.stderr
    assert reserve(cluster, *block, "--from", earliest, "--request-id", "once").stdout == "1\n"
    reserve(cluster, "cancel", 1)

    assert reserve(cluster, *block, "--asap", "--name", "run").stdout == "2\n"
    job = cluster.submit(*inside.command, gpus=8, min_runtime="1h", reservation="run", hold=True)
    dry_run = cluster.allot("submit", "--dry-run", "--json", *block[:4], "--min-runtime", "1h",
                            "--reservation", "run", "--", "true")
    assert json.loads(dry_run.stdout)["cause"] == "booking"
    cluster.kill_leader()
    holder.release()
    view = wait_booking(cluster, "run", "to begin", lambda view: view["state"] == "active")

    cluster.submit(*filler.command, budget="other", gpus=16)
    filler.wait(rank=1)
    cluster.allot("release", job)
    assert filler.wait("ended").ended <= inside.wait().started
    status = cluster.wait_state(job, "running")
    assert (status["booking"], status["attempts"][0]["nodes"]) == (2, view["nodes"])
    assert cluster.json("reserve", "list")[0]["gpus_used"] == 8

    reserve(cluster, "cancel", "run")
    booking = cluster.json("reserve", "show", "run")
    wait_until(lambda: cluster.json("usage")["now_ms"] > booking["until_ms"] + 200, "time to pass")
    assert cluster.job(job)["state"] == "running"
    inside.release()
    filler.release()
    cluster.allot("wait", held, job, job + 1)

    lines = ledger.audit(cluster)
    booked = [line for line in lines if line["kind"] == "booked"]
    usage = [line for line in lines if line["kind"] == "usage" and line["job"] == job]
    within = [line for line in usage if line.get("booking") == 2]
    after = [line for line in usage if line["allocated"]]
    assert amount(booked) == 8000 * (booking["until_ms"] - booking["from_ms"])
    assert within + after == usage and within[-1]["to_ms"] == booking["until_ms"]
    row = cluster.json("usage", "--budget", "team")["total"]
    assert [row[f"{what}_milli_gpu_ms"] for what in ("booked", "in_bookings", "allocated")] == [
        amount(booked), amount(within), amount(after)]
    charged = pytest.approx((amount(booked) + amount(after)) / GPU_HOUR, rel=1e-3)
    tree = {budget["budget"]: budget for budget in cluster.json("budget", "tree")}
    owed = {budget["budget"]: budget for budget in cluster.json("report", "owed")["budgets"]}
    assert row["charged_gpu_hours"] == charged and tree["team"]["used_gpu_hours"] == charged
    assert owed["team"]["delivered_gpu_hours"] == charged
    cluster.allot("ledger", "verify")
    assert [view["state"] for view in cluster.json("reserve", "list", "--all")] == ["cancelled"] * 2


@pytest.mark.cluster(replicas=1, nodes=2)
def test_maintenance_empties_its_node_and_a_booked_node_is_replaced(cluster):
    filler = cluster.recorder()
    job = cluster.submit(*filler.command, gpus=16)
    filler.wait(rank=1)
    reserve(cluster, "--maintenance", "--nodes", "n1", "--asap", "--for", "1h", "--reason", "fans")
    wait_node_state(cluster, "n1", "maintenance")
    attempt = cluster.wait_state(job, "queued")["attempts"][0]
    assert attempt["outcome"] == "drained" and "for maintenance: fans" in attempt["reason"]
    assert filler.wait("ended").noticed
    assert "in booking 1 for another" in cluster.allot("node", "list").stdout
    assert cluster.json("why", job)["cause"] == "booked"

    made = reserve(cluster, "--budget", "team", "--gpus", 3, "--from", "+2h", "--until", "+3h")
    assert "rounded up to 8" in made.stderr
    before = cluster.json("reserve", "list")
    cluster.down()
    cluster.up()
    assert cluster.json("reserve", "list") == before
    assert (before[1]["nodes"], before[1]["length_ms"]) == (["n1"], 3600000)
    waiter = cluster.submit("true", gpus=8, reservation=2)
    assert "queued,booking:2" in cluster.allot("queue").stdout
    assert {row["budget"]: row["queued"] for row in cluster.json("budget", "tree")}["team"] == 2
    cluster.allot("cancel", waiter)
    cluster.allot("node", "drain", "n1", "--reason", "worse than we thought")
    wait_booking(cluster, 2, "to move", lambda view: view["nodes"] == ["n2"])
    cluster.allot("node", "resume", "n1")
    reserve(cluster, "cancel", 1)
    filler.wait(attempt=2)

    block = ("--budget", "team", "--gpus", 8)
    for status, words, arguments in [
        (1, "in the past", (*block, "--from", "2020-01-01", "--for", "1h")),
        (1, "whole number", (*block[:3], "1.5", "--asap", "--for", "1h")),
        (1, "no pool has 64", (*block[:3], 64, "--asap", "--for", "1h")),
        (1, "end before", (*block, "--from", "+2h", "--until", "+1h")),
        (1, "--reason", ("--maintenance", "--nodes", "n1", "--asap", "--for", "1h")),
        (2, "--from", (*block, "--from", "soon", "--for", "1h")),
        (2, "when it starts", (*block, "--for", "1h")),
        (2, "how long", (*block, "--asap")),
        (2, "--nodes", ("--maintenance", "--asap", "--for", "1h")),
    ]:
        assert words in reserve(cluster, *arguments, status=status).stderr
    offer = cluster.json("reserve", *block, "--from", "+5h", "--for", "2h", "--dry-run")
    assert offer["as_asked"] and offer["booking"]["gpu_hours"] == 16
    assert len(cluster.json("reserve", "list", "--all")) == 2


def test_the_simulator_keeps_bookings_and_reports_refusals(tmp_path):
    tables = {
        "nodes": "node,gpus\nleft,8\nright,8\n",
        "budgets": "budget,weight\na,1\nb,1\n",
        "bookings": "booking,submit_s,from_s,for_s,budget,gpus,nodes\n"
                    "run,0,7200,3600,a,16,\nclash,10,9000,600,b,8,\nfans,20,,600,,,left\n",
        "jobs": "job,submit_s,budget,gpus,duration_s,min_runtime_s,reservation\n"
                "long,5,b,16,20000,3600,\nbig,30,a,16,1800,1800,run\nother,30,b,1,60,60,clash\n",
    }
    for name, text in tables.items():
        (tmp_path / f"{name}.csv").write_text(text)
    runs = tmp_path / "runs.csv"
    score = json.loads(commands.allot("sim", tmp_path, "--runs", runs, "--json").stdout)
    run, clash, fans = score["bookings"]
    assert (run["from_s"], run["until_s"], run["refusal"]) == (7200, 10800, None)
    assert clash["refusal"].endswith("the earliest from_s is 10800")
    assert 3605 < fans["from_s"] < 3700
    for job, _, node, _, start, _, end, _ in (
            line.split(",") for line in runs.read_text().splitlines()[1:]):
        assert int(start) == 7200 if job == "big" else int(end) <= 7200 or int(start) >= 10800
        assert node != "left" or int(end) <= fans["from_s"] or int(start) >= fans["until_s"]

    (tmp_path / "bookings.csv").write_text(tables["bookings"].replace("left", "lift"))
    assert "bookings.csv:4:7" in commands.allot("sim", tmp_path, status=1).stderr


@pytest.mark.cluster(replicas=1, nodes=1)
def test_a_restore_keeps_a_booking_and_the_job_that_began_in_it_since(cluster):
    cluster.allot("budget", "set", "team", "--limit", 8)
    reserve(cluster, "--budget", "team", "--gpus", 8, "--from", "now", "--for", "1h")
    inside = cluster.recorder()
    job = cluster.submit(*inside.command, gpus=8, min_runtime="1h", reservation=1, hold=True)
    before = cluster.json("reserve", "show", 1)
    cluster.allot("backup", "save", "a.backup")
    cluster.allot("release", job)
    inside.wait()
    cluster.kill("r1")
    server(cluster, "restore", "a.backup", "--yes")
    cluster.up()

    assert cluster.wait_state(job, "running")["booking"] == 1
    after = cluster.json("reserve", "show", 1)
    assert all(after[key] == before[key] for key in ("state", "nodes", "from_ms", "until_ms"))
    inside.release()
    cluster.allot("wait", job)
    reserve(cluster, "cancel", 1)
    until_ms = cluster.json("reserve", "show", 1)["until_ms"]
    row = cluster.json("usage", "--budget", "team")["total"]
    assert row["booked_milli_gpu_ms"] == 8000 * (until_ms - before["from_ms"])
    assert row["allocated_milli_gpu_ms"] == 0 < row["in_bookings_milli_gpu_ms"]
    assert len(inside.runs()) == 1
    cluster.allot("ledger", "verify")
