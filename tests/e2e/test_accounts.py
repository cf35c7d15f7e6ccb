"""What an auditor and a manager do with the ledger: verify, refund, sum, report and replay."""

import csv
import hashlib
import io
import json
import re
import shutil
import sys
from collections import Counter
from datetime import datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import yaml

from harness import BIN, commands

DOCS = Path(__file__).parents[2] / "docs" / "ledger.md"
AMOUNTS = {True: "allocated", False: "unallocated", None: "refunded"}


def entries(text):
    return [json.loads(line) for line in text.splitlines()]


def rechain(lines):
    """What someone who could edit the file and knows how it is hashed would write."""
    text, prev = "", "0" * 64
    for entry in lines:
        line = json.dumps(entry | {"prev": prev}, separators=(",", ":"), ensure_ascii=False)
        text, prev = text + line + "\n", hashlib.sha256(line.encode()).hexdigest()
    return text


def sums(lines, key, since=0, until=2**62):
    """Thousandths of a GPU times milliseconds, by key and by the name that `usage` gives them."""
    totals = Counter()
    for line in lines:
        if line["kind"] in ("usage", "refund"):
            what = AMOUNTS[line.get("allocated")]
            ms = min(line["to_ms"], until) - max(line["from_ms"], since)
            totals[key(line), what] += line["milli_gpus"] * max(ms, 0)
    return +totals


def by_day(usage, zone, since, until):
    """The same by the zone's days, for lines that are shorter than a day."""
    totals = Counter()
    for line in usage:
        first = datetime.fromtimestamp(line["from_ms"] // 1000, zone).date()
        second = first + timedelta(1)
        midnight = int(datetime.combine(second, time(), zone).timestamp()) * 1000
        totals.update(sums([line], lambda _: str(first), since, min(midnight, until)))
        totals.update(sums([line], lambda _: str(second), max(midnight, since), until))
    return totals


def amounts(rows, key):
    return +Counter({(row[key], what): int(row[f"{what}_milli_gpu_ms"])
                     for row in rows for what in AMOUNTS.values()})


def rewrite_history(cluster, replica, lines, days):
    """Replace a stopped replica's data with the benchmark's."""
    path = cluster.server_config(replica)
    config = yaml.safe_load(path.read_text())
    config["replicas"] = [row for row in config["replicas"] if row["name"] == replica]
    shutil.rmtree(path.parent / config["data"])
    path.with_name("alone.yaml").write_text(yaml.safe_dump(config))
    commands.run(BIN / "allot-history", path.with_name("alone.yaml"), lines, days)


def run_jobs(cluster):
    cluster.budgets(**{"=vision": 1})
    jobs = [cluster.submit("sleep", "0.1", budget=budget, gpus=gpus, min_runtime=least)
            for budget, gpus, least in [("team", 3, "1m"), ("=vision", 2, "1m"), ("team", 1, "0")]]
    cluster.allot("wait", *jobs)
    return jobs


@pytest.mark.cluster(replicas=1)
def test_a_kept_head_catches_what_a_chain_alone_cannot(cluster):
    run_jobs(cluster)
    head = cluster.allot("ledger", "head").stdout.strip()
    cluster.budgets(later=1)
    export = cluster.allot("ledger", "export").stdout
    lines, seq = entries(export), int(head.split(":")[0])
    cheaper = [line | {"milli_gpus": 1} if line["kind"] == "usage" else line for line in lines]
    verifier = re.search(r"```python\n(.*?)```", DOCS.read_text(), re.S)[1]
    assert len(verifier.splitlines()) <= 10 and rechain(lines) == export

    def independently(text, *heads, status=0):
        return commands.run(sys.executable, "-c", verifier, *heads, input=text, status=status)

    assert independently(export, head).stdout == cluster.allot("ledger", "head").stdout
    independently(export.replace("=vision", "=Vision"), status=1)
    cluster.allot("ledger", "verify", "--head", head)
    for forgery, cause in [(rechain(cheaper), "rewritten"),
                           (rechain(lines[:seq - 1]), "truncated")]:
        cluster.allot("ledger", "verify", "-", input=forgery)
        refusal = cluster.allot("ledger", "verify", "-", "--head", head, input=forgery, status=1)
        assert cause in refusal.stderr
        independently(forgery, head, status=1)
    other = f"{seq}:{'0' * 64}"
    assert "rewritten" in cluster.allot("ledger", "verify", "--head", other, status=1).stderr

    part = cluster.allot("ledger", "export", "--after", seq).stdout
    assert "--partial" in cluster.allot("ledger", "verify", "-", input=part, status=1).stderr
    verify_part = ["ledger", "verify", "-", "--partial", "--head"]
    assert cluster.json(*verify_part, head, input=part)["first_seq"] == seq + 1
    cluster.allot(*verify_part, other, input=part, status=1)

    usage = next(line for line in lines if line["kind"] == "usage")
    twice = rechain([*lines, usage | {"seq": len(lines) + 1}])
    assert "after its final" in cluster.allot("ledger", "verify", "-", input=twice, status=1).stderr
    path = cluster.workdir / "saved.jsonl"
    for saved, cause in [(export.encode("utf-8-sig"), "byte-order mark"),
                         (export.encode("utf-16"), "UTF-16"),
                         (export.replace("\n", "\r\n").encode(), "CRLF"),
                         (cluster.allot("ledger", "export", "--csv").stdout.encode(), "CSV")]:
        path.write_bytes(saved)
        assert cause in cluster.allot("ledger", "verify", path, status=1).stderr


def test_verify_compares_each_replica_that_answers(cluster):
    run_jobs(cluster)
    verdict = cluster.json("ledger", "verify")
    assert verdict["accounts"] == 2
    assert [replica["compared"] for replica in verdict["replicas"]] == [True] * 3
    cluster.kill_leader()
    result = cluster.allot("ledger", "verify")
    assert "2 of 3 replicas" in result.stdout and "was not compared" in result.stderr


@pytest.mark.cluster(replicas=1)
def test_a_refund_is_a_new_line_that_every_total_follows(cluster):
    member = cluster.add_user("member", "team")
    job, _, filler = run_jobs(cluster)
    before = cluster.allot("ledger", "export").stdout
    cluster.allot("ledger", "refund", job, status=2)
    cluster.allot("ledger", "refund", job, "--reason", "mine", config=member, status=1)
    cluster.allot("ledger", "refund", filler, "--reason", "free", status=1)
    reason = '=1+1, "disk"\nfull'
    cluster.allot("ledger", "refund", job, "--reason", reason)
    cluster.allot("ledger", "refund", job, "--reason", "again", status=1)

    after = cluster.allot("ledger", "export").stdout
    lines = entries(after)
    assert after.startswith(before) and len(lines) == len(entries(before)) + 1
    assert (lines[-1]["kind"], lines[-1]["by"], lines[-1]["reason"]) == ("refund", "admin", reason)
    used = {row["budget"]: row["used_gpu_hours"] for row in cluster.json("budget", "tree")}
    assert used["team"] == 0 < used["=vision"]
    cluster.allot("ledger", "verify")

    for by in ("budget", "user", "pool"):
        rows = cluster.json("usage", "--by", by)["rows"]
        assert amounts(rows, by) == sums(lines, lambda line: line[by])
    since = lines[-1]["from_ms"] + 1
    rows = cluster.json("usage", "--since", since, "--until", since + 50)["rows"]
    assert amounts(rows, "budget") == sums(lines, lambda line: line["budget"], since, since + 50)
    assert cluster.json("usage", config=member)["rows"] == []
    assert "\"'=vision\"," in cluster.allot("usage", "--csv").stdout
    table = list(csv.DictReader(io.StringIO(cluster.allot("ledger", "export", "--csv").stdout)))
    assert len(table) == len(lines) and table[-1]["reason"] == "'" + reason

    report = cluster.json("report", "owed", config=member)
    owed = {row["budget"]: row for row in report["budgets"]}
    assert report["waits"]["jobs"] == report["debug_waits"]["jobs"] == 2
    assert owed["team"]["delivered_gpu_hours"] == 0 < owed["team"]["owed_gpu_hours"]
    assert owed["=vision"]["delivered_gpu_hours"] == pytest.approx(used["=vision"])


@pytest.mark.cluster(replicas=1)
def test_a_year_of_days_sums_as_the_ledger_does(cluster):
    cluster.down()
    shutil.rmtree(cluster.dir / "n1")
    rewrite_history(cluster, "r1", 17000, 415)
    cluster.up()
    lines = entries(cluster.allot("ledger", "export").stdout)
    assert cluster.json("ledger", "verify")["lines"] == len(lines) > 16000

    usage = [line for line in lines if line["kind"] == "usage"]
    since, until = usage[100]["from_ms"] + 1, usage[-100]["to_ms"] - 1
    for name in ("Australia/Lord_Howe", "Asia/Kathmandu", "America/New_York"):
        zone = ZoneInfo(name)
        local = datetime.fromtimestamp(since / 1000, zone).isoformat()
        period = ["--since", local, "--until", until]
        view = cluster.json("usage", "--by", "day", "--timezone", name, *period)
        assert (view["timezone"], view["since_ms"]) == (name, since)
        assert amounts(view["rows"], "day") == by_day(usage, zone, since, until)
        lengths = {row["to_ms"] - row["from_ms"] for row in view["rows"][1:-1]}
        assert (len(lengths) > 1) == (name != "Asia/Kathmandu")

    written = cluster.allot("ledger", "export", "--since", since, "--until", until).stdout
    assert entries(written) == [line for line in lines if since <= line["time_ms"] < until]


@pytest.mark.cluster(replicas=1)
def test_what_if_shows_who_would_wait_longer(cluster):
    cluster.budgets(rival=1)
    cluster.allot("node", "drain", "n1", "--reason", "so that nothing runs")
    for budget in ("team", "rival"):
        cluster.allot("submit", "--budget", budget, "--gpus", 8, "--min-runtime", "1h",
                      "--array", "1-6", "--", "true")
    before = cluster.allot("ledger", "head").stdout
    proposal = cluster.workdir / "budgets.csv"

    def replay(text, *options):
        proposal.write_text("budget,weight\n" + text)
        rows = cluster.json("budget", "what-if", proposal, *options)["budgets"]
        return {row["budget"]: row for row in rows}

    rows = replay("team,9\n")
    assert (rows["team"]["waits"], rows["rival"]["waits"]) == ("less", "more")
    assert (rows["team"]["present"]["share"], rows["team"]["proposed"]["share"]) == (0.5, 0.9)
    assert rows["team"]["proposed"]["jobs"] == 6
    assert {row["waits"] for row in replay("team,1\n").values()} == {"same"}
    assert replay("team/new,1\n")["team"]["proposed"]["jobs"] == 6
    assert replay("team,1\n", "--prune")["rival"]["proposed"]["stranded"] == 6
    assert "could never start" in cluster.allot("budget", "what-if", proposal, "--prune").stdout
    proposal.write_text("budget,weight\nteam,-1\n")
    assert "budgets.csv:2:" in cluster.allot("budget", "what-if", proposal, status=1).stderr
    assert cluster.allot("ledger", "head").stdout == before


def test_verify_names_a_replica_with_another_ledger(cluster):
    cluster.down()
    shutil.rmtree(cluster.dir / "n1")
    for days, replica in enumerate(cluster.replicas, 1):
        rewrite_history(cluster, replica, 2000, days)
    cluster.up()
    leader = cluster.leader()
    refusal = cluster.allot("ledger", "verify", config=cluster.config_via(leader), status=1).stderr
    assert re.search(r"the head of the replica (r\d)", refusal)[1] != leader
