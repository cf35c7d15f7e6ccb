"""`allot sim`, which needs no cluster."""

import codecs
import collections
import csv
import json
import os
import pty
import subprocess

import pytest

from harness import commands
from harness.commands import BIN

NODES = "node,gpus\nn1,8\nn2,8\n"
BUDGETS = "budget,weight\nnlp,3\nnlp/olmo,1\nvision,1\n"
HEADER = "job,submit_s,budget,gpus,duration_s,min_runtime_s"
JOBS = [
    "1,0,vision,16,20000,3600", "2,100,nlp/olmo,4,900,900", "3,100,nlp/olmo,8,7000,0",
    "10,100,vision,2,50,0", "5,4000,nlp/olmo,16,5000,7200",
]
POLICIES = ["allot", "fifo", "priority", "round-robin", "longest-first"]


def scenario(directory, jobs=None, budgets=BUDGETS, nodes=NODES):
    directory.mkdir()
    jobs = "\n".join([HEADER, *JOBS, ""]) if jobs is None else jobs
    for name, text in {"jobs": jobs, "budgets": budgets, "nodes": nodes}.items():
        (directory / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return directory


def generate(directory, *arguments):
    commands.allot("sim", "generate", directory, "--nodes", 8, "--teams", 3, *arguments)
    return directory


def play(directory, *arguments):
    """The figures, and the text of the runs file."""
    runs = directory / "runs.csv"
    result = commands.allot("sim", directory, "--runs", runs, "--json", *arguments)
    return json.loads(result.stdout), runs.read_text()


def rows(text):
    return list(csv.DictReader(text.splitlines()))


def check_schedule(directory, runs):
    """The contract, the nodes' sizes and each job's work, from the two files alone."""
    jobs = {job["job"]: job for job in rows((directory / "jobs.csv").read_text())}
    attempts, steps = collections.defaultdict(list), collections.defaultdict(list)
    for row in rows(runs):
        attempts[row["job"], int(row["attempt"])].append(row)
        gpus = int(row["gpus"])
        steps[row["node"]] += [(int(row["start_s"]), gpus), (int(row["end_s"]), -gpus)]
    work = collections.Counter()
    for (name, number), members in attempts.items():
        job, row = jobs[name], members[0]
        start = int(row["start_s"])
        assert sum(int(member["gpus"]) for member in members) == int(job["gpus"])
        assert start >= int(job["submit_s"])
        assert not row["stop_s"] or int(row["stop_s"]) >= start + int(job["min_runtime_s"])
        until = int(row["end_s" if row["reason"] == "completed" else "stop_s"])
        work[name] += max(0, until - start - (120 if number > 1 else 0))
    assert work == {name: int(job["duration_s"]) for name, job in jobs.items()}
    for changes in steps.values():
        in_use = 0
        for _, change in sorted(changes):
            in_use += change
            assert in_use <= 8


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_makes_a_legal_schedule(tmp_path, policy):
    lab = generate(tmp_path / "lab", "--days", 8)
    figures, runs = play(lab, "--policy", policy)
    check_schedule(lab, runs)
    stopped = {(row["job"], row["attempt"]) for row in rows(runs) if row["reason"] == "preempted"}
    assert figures["preemptions"] == len(stopped)
    assert bool(stopped) == (policy == "allot")


def test_figures_match_a_schedule_worked_by_hand(tmp_path):
    jobs = f"{HEADER}\nlong,0,a,8,10800,0\nshort,3600,b,8,1780,3600\nlast,10800,a,8,1,0\n"
    lab = scenario(tmp_path / "lab", jobs, "budget,weight\na,1\nb,1\n", "node,gpus\nn1,8\n")
    figures, runs = play(lab)
    assert runs.splitlines()[1:4] == [
        "long,1,n1,8,0,3600,3620,preempted", "short,1,n1,8,3620,,5400,completed",
        "long,2,n1,8,5400,,12720,completed"]
    assert (figures["from_s"], figures["to_s"], figures["occupancy_pct"]) == (0, 10800, 100)
    assert figures["goodput_pct"] == round(100 * (10800 - 20 - 120) / 10800, 2)
    assert figures["waits"] == {"jobs": 1, "p50_s": 20, "p90_s": 20, "p99_s": 20, "max_s": 20}
    # In its one hour b wanted 8 GPUs for 1,800 s, which is its share, and held them for 1,780.
    assert figures["teams"][1]["owed_gpu_hours"] == 4
    assert figures["worst_team_pct"] == round(100 * 1780 / 1800, 2)


@pytest.mark.parametrize("policy,order", [
    ("fifo", "abcd"), ("priority", "adbc"), ("round-robin", "acbd"), ("longest-first", "acdb")])
def test_each_alternative_has_its_own_order(tmp_path, policy, order):
    jobs = (f"{HEADER},priority\na,0,x,8,100,60,0\nb,1,x,8,100,60,1\nc,2,y,8,100,900,0\n"
            "d,3,y,8,100,300,2\n")
    lab = scenario(tmp_path / "lab", jobs, "budget,weight\nx,1\ny,1\n", "node,gpus\nn1,8\n")
    assert "".join(row["job"] for row in rows(play(lab, "--policy", policy)[1])) == order


def test_the_same_seed_gives_the_same_workload_and_schedule(tmp_path):
    first, again, other = (
        generate(tmp_path / name, "--days", 3, "--seed", seed)
        for name, seed in (("first", 5), ("again", 5), ("other", 6)))
    assert play(first) == play(again) != play(other)


@pytest.mark.parametrize("gaming", ["priority", "placeholders", "full-runtime", "split"])
def test_a_gaming_team_takes_no_owed_time_from_an_honest_one(tmp_path, gaming):
    def honest_teams(name, *arguments, policy="allot"):
        lab = generate(tmp_path / name, "--days", 16, "--gaming", gaming, *arguments)
        teams = play(lab, "--policy", policy)[0]["teams"]
        return [team["owed_delivered_pct"] for team in teams if team["team"].startswith("team")]

    for gamed, fair in zip(honest_teams("gamed"), honest_teams("fair", "--control"), strict=True):
        assert gamed >= min(fair, 99.5) - 0.5 and gamed >= 97
    if gaming in ("priority", "placeholders"):
        assert min(honest_teams("old", policy="priority")) < 90


def as_a_spreadsheet_saves(text):
    header, *body = (line.split(",") for line in text.splitlines())
    table = [["The planning sheet"], [], [" Notes"] + [c.upper() for c in header[::-1]]]
    table += [["x; y"] + cells[::-1] for cells in reversed(body)] + [[""] * len(header)]
    lines = (";".join(f'"{cell}"' if ";" in cell else cell for cell in row) for row in table)
    return codecs.BOM_UTF8 + "".join(line + "\r\n" for line in lines).encode()


def test_files_from_a_spreadsheet_give_the_same_result(tmp_path):
    clean = "\n".join([HEADER, *JOBS]), BUDGETS, NODES
    assert play(scenario(tmp_path / "saved", *map(as_a_spreadsheet_saves, clean))) == play(
        scenario(tmp_path / "clean"))


@pytest.mark.parametrize("row,where,cause", [
    ("6,0,vision,24,60,0", "7:4", "no pool could ever fit 24 GPUs"),
    ("6,0,vison,1,60,0", "7:3", 'did you mean "vision"'),
    ("6,0,nlp,1,60,0", "7:3", "only a leaf"),
    ("6,soon,vision,1,60,0", "7:2", "soon"),
    ("6,0,vision,1,-60,0", "7:5", "negative"),
    ("6,0,vision,1,60,28801", "7:6", "28800"),
    ("6,0,vision,0,60,0", "7:4", "needs a CPU pool"),
    ("5,0,vision,1,60,0", "7:1", "line 6"),
    ("Total,0,vision,1,60,0", "7:1", "sum of the other rows"),
])
def test_a_bad_row_is_named_and_nothing_is_written(tmp_path, row, where, cause):
    lab = scenario(tmp_path / "lab", "\n".join([HEADER, *JOBS, row]))
    result = commands.allot("sim", lab, "--runs", lab / "runs.csv", status=1)
    assert f"jobs.csv:{where}:" in result.stderr and cause in result.stderr
    assert not result.stdout and not (lab / "runs.csv").exists()


def test_wrong_usage(tmp_path):
    lab = scenario(tmp_path / "lab")
    assert "round-robin" in commands.allot("sim", lab, "--policy", "lottery", status=2).stderr
    assert "nodes.csv" in commands.allot("sim", tmp_path / "missing", status=1).stderr
    assert "cannot write" in commands.allot("sim", lab, "--runs", "/dev/full", status=1).stderr


def test_compare_puts_every_policy_in_one_table(tmp_path):
    lines = commands.allot("sim", scenario(tmp_path / "lab"), "--compare").stdout.splitlines()
    assert lines[2].split() == ["POLICY", *POLICIES]
    assert lines[-1].split()[0] == "Preemptions" and lines[-1].split()[2:] == ["0"] * 4


def test_the_report_stands_alone_and_names_stay_text(tmp_path):
    team = "<script>alert(1)<&>"
    jobs = f"{HEADER}\n=1+1,0,{team},1,60,60\n"
    lab = scenario(tmp_path / "lab", jobs, f"budget,weight\n{team},1\n")
    runs = play(lab, "--report", lab / "page.html")[1]
    page = (lab / "page.html").read_text()
    assert page.count("<svg") == 3 and "alert(1)" in page
    assert not any(word in page for word in ("<script", "http", "src=", "href=", "nan", "inf\""))
    assert rows(runs)[0]["job"] == "'=1+1"


def test_progress_shows_only_on_a_terminal(tmp_path):
    lab = scenario(tmp_path / "lab")
    assert commands.allot("sim", lab).stderr == ""
    reader, writer = pty.openpty()
    subprocess.run(
        [BIN / "allot", "sim", lab], stdout=subprocess.DEVNULL, stderr=writer, check=True)
    assert b"of 5 jobs done" in os.read(reader, 4096)
    os.close(reader)
    os.close(writer)
