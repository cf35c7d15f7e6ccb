"""`allot sim import-sacct`."""

import csv
import json

import pytest

from harness import allot, wait_until
from harness.slurm_accounts import SlurmWithAccounts

USUAL = {
    "JobID": "1", "JobName": "train", "Account": "speech", "Comment": "", "User": "u1",
    "Partition": "gpu", "QOS": "normal", "Submit": "2026-10-24T10:00:00", "Eligible": None,
    "Start": "2026-10-24T10:05:00", "End": "2026-10-24T11:05:00", "Elapsed": "01:00:00",
    "State": "COMPLETED", "NodeList": "g1", "Timelimit": "02:00:00",
    "AllocTRES": "cpu=8,gres/gpu=1,mem=9G", "WorkDir": "/home/u1",
}
COLUMNS = list(USUAL)


def row(job, **cells):
    cells = USUAL | {"JobID": job} | cells
    return cells | {"Eligible": cells["Eligible"] or cells["Submit"]}


def autumn(job, submit, start, end, elapsed):
    """Berlin's clocks showed 02:00 to 03:00 twice that night."""
    times = {name: f"2026-10-25T{time}:00"
             for name, time in (("Submit", submit), ("Start", start), ("End", end))}
    return row(job, Elapsed=f"{elapsed}:00", **times)


ROWS = [
    row("1", NodeList="g[1-2]", AllocTRES="gres/gpu:a100=8,gres/gpu=8,gres/gpumem=80G"),
    row("1.batch", AllocTRES="gres/gpu=4"),
    row("1.0", AllocTRES="gres/gpu=8"),
    row("2_7", JobName="a|b|", AllocTRES="gres/gpu:a100=2,gres/gpu:h100=1", Timelimit="UNLIMITED"),
    row("2_[8-99%4,...]", Start="Unknown", End="Unknown", State="PENDING", AllocTRES=""),
    row("3", JobName='two\n"lines', Comment="x|y", Account="vision", NodeList="g3", QOS="spot"),
    row("4", State="REQUEUED", NodeList="g3", Account="vision", Eligible="2026-10-24T10:04:00"),
    row("4", Submit="2026-10-24T11:05:00", Start="2026-10-24T12:00:00", Account="vision",
        End="2026-10-25T12:00:00", Elapsed="1-01:00:00", NodeList="g3"),
    row("2_7", JobName="a|b|", AllocTRES="gres/gpu=3", Timelimit="UNLIMITED"),
    row("5", Start="None", State="CANCELLED by 7", NodeList="None assigned", Elapsed="00:00:00"),
    row("6", End="Unknown", State="RUNNING"),
    row("7", AllocTRES="cpu=4", Partition="cpu"),
    autumn("8", "01:50", "02:40", "02:10", "00:30"),
    autumn("9", "02:50", "02:10", "02:30", "00:20"),
    autumn("10", "01:50", "02:30", "03:30", "01:00"),
    # The same id, for another job.
    row("1", Submit="2026-10-26T10:00:00", Start="2026-10-26T10:00:00", End="2026-10-26T11:00:00",
        User="a/b"),
]
# Submitted, budget, GPUs, duration, minimum runtime, and wait.
JOBS = {
    "1": (0, "speech/u1", 8, 3600, 7200, 300),
    "2_7": (0, "speech/u1", 3, 3600, 28800, 300),
    "3": (0, "vision/u1", 1, 3600, 0, 300),
    "4": (240, "vision/u1", 1, 26 * 3600, 7200, 60),
    "8": (57000, "speech/u1", 1, 1800, 7200, 3000),
    "9": (60600, "speech/u1", 1, 1200, 7200, 1200),
    "10": (57000, "speech/u1", 1, 3600, 7200, 6000),
    "1#2": (49 * 3600, "speech/a_b", 1, 3600, 7200, 0),
}


def export(rows=ROWS, columns=COLUMNS, separator="|"):
    lines = [columns] + [[one.get(name, "0") for name in columns] for one in rows]
    return "".join(separator.join(cells) + "\n" for cells in lines)


def table(directory, name):
    with open(directory / f"{name}.csv") as file:
        return {cells[0]: tuple(int(cell) if cell.isdigit() else cell for cell in cells[1:])
                for cells in list(csv.reader(file))[1:]}


def jobs_in(directory):
    return {name: cells[:5] + cells[6:] for name, cells in table(directory, "jobs").items()}


@pytest.fixture
def load(tmp_path):
    def run(text, *flags, **options):
        (tmp_path / "history").write_bytes(text.encode())
        return allot("sim", "import-sacct", "history", "site", "--timezone=Europe/Berlin",
                     "--free-qos=spot", *flags, cwd=tmp_path, **options)
    return run


def left_out(summary):
    assert summary["rows"] == summary["used"] + sum(one["rows"] for one in summary["left_out"])
    return {one["reason"]: one["rows"] for one in summary["left_out"]}


def test_a_history_becomes_a_scenario(load, tmp_path):
    site = tmp_path / "site"
    summary = json.loads(load(export(), "--json").stdout)
    assert jobs_in(site) == JOBS
    assert (summary["used"], summary["requeues"], summary["repeated_hour"]) == (9, 1, 3)
    assert left_out(summary) == {
        "step": 2, "duplicate": 1, "no_gpus": 1, "never_started": 2, "not_ended": 1}
    assert table(site, "nodes") == {"g1": (7,), "g2": (4,), "g3": (2,)}
    assert {name: table(site, "budgets")[name] for name in ("speech", "vision")} == {
        "speech": (13,), "vision": (27,)}

    score = json.loads(allot("sim", site, "--json").stdout)
    assert (score["recorded_waits"]["jobs"], score["recorded_waits"]["max_s"]) == (7, 6000)
    assert score["waits"]["jobs"] == 7 and score["waits"]["max_s"] < 6000
    assert "as recorded" in allot("sim", site).stdout
    report = load(export()).stdout
    assert "Used 9 of 16 rows, as 8 jobs" in report and "history:13" in report

    wide = [f"Other{letter}" for letter in "abcdefghij"] * 9 + COLUMNS[::-1]
    for text in (export(columns=wide), export(separator="^|^"), export(columns=COLUMNS + [""]),
                 "\ufeff$ sacct -P\r\n" + export(ROWS[::-1]).replace("\n", "\r\n")):
        load(text)
        assert jobs_in(site) == JOBS

    cut = export()[:-40] + "\n" + export(columns=wide)
    assert left_out(json.loads(load(cut, "--json").stdout)).items() >= {
        "unreadable": 1, "header": 1, "duplicate": 10}.items()
    assert jobs_in(site) == JOBS


def test_choices_and_refusals(load, tmp_path):
    site = tmp_path / "site"
    (tmp_path / "tree.csv").write_text("budget,weight\nlab/speech/u1.user,3\nlab/vision,0\n")
    summary = json.loads(load(
        export(), "--json", "--budgets=tree.csv", "--nodes=1", "--gpus-per-node=4",
        "--partition=gpu,other", "--min-runtime=1m").stdout)
    assert left_out(summary).items() >= {"too_large": 1, "other_partition": 1}.items()
    assert [jobs_in(site)[job][1:5:3] for job in ("2_7", "4", "1#2")] == [
        ("lab/speech/u1.user", 60), ("lab/vision", 0), ("lab/speech/a_b", 60)]
    allot("sim", site)

    # With nothing else to go by, the account of this row could be x or y.
    doubtful = row("2", JobName="a|x", Account="y")
    assert left_out(json.loads(load(export([row("1"), doubtful]), "--json").stdout)) == {
        "ambiguous": 1}
    load(export([doubtful, row("1", Account="y")]))
    assert jobs_in(site)["2"][1] == "y/u1"

    load("JobIDRaw|Submit|Start|ElapsedRaw|AllocTRES\n7|1792900000|1792900060|90|gres/gpu=12\n")
    assert jobs_in(site) == {"7": (0, "unknown/unknown", 12, 90, 28800, 60)}
    assert table(site, "nodes") == {"n1": (8,), "n2": (8,)}

    for text, complaint in (
        (export(columns=[name for name in COLUMNS if name != "Start"]), "has no column Start"),
        ("JobID    JobName\n-------- -------\n", "--parsable2"),
        (export([row("1", AllocTRES="cpu=1")]), "none of the 1 rows"),
    ):
        assert complaint in load(text, status=1).stderr
    assert "Mars" in load(export(), "--timezone=Mars", status=2).stderr
    assert list(jobs_in(site)) == ["7"]


def test_a_real_export(tmp_path):
    with SlurmWithAccounts(tmp_path / "slurm") as slurm:
        def submit(*flags):
            slurm.run("sbatch", "--output=/dev/null", *flags)

        def ended():
            text = slurm.run("sacct", "-aDP", "-Snow-1hour", "--format=ALL").stdout
            states = slurm.run("sacct", "-anXP", "-Snow-1hour", "--format=State").stdout
            return states.split().count("COMPLETED") == 4 and "RUNNING" not in text and text

        submit("-N2", "--gres=gpu:4", "-t30", "-Ja|b", "--comment=x|y|z",
               "--wrap=srun sleep 2 | cat")
        submit("-G2", "-a1-2", "-Jtwo\nlines", "--wrap=sleep 2")
        submit("--wrap=sleep 2")
        wait_until(ended, "the jobs to be on record", 120)
        (tmp_path / "history").write_text(ended())
    summary = json.loads(
        allot("sim", "import-sacct", "history", "site", "--json", cwd=tmp_path).stdout)
    assert left_out(summary) == {"step": 5, "no_gpus": 1}
    jobs = jobs_in(tmp_path / "site")
    assert {name: cells[1:3] + cells[4:5] for name, cells in jobs.items()} == {
        "1": ("root/root", 8, 1800), "2_1": ("root/root", 2, 28800), "2_2": ("root/root", 2, 28800)}
    assert table(tmp_path / "site", "nodes") == {"n1": (4,), "n2": (4,)}
