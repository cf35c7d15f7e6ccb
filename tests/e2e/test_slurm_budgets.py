"""`allot budget import-slurm`. The files in slurm_accounts/ are what Slurm printed for ACCOUNTS."""

import codecs
import json
import os
import pathlib
import shlex

import pytest

from harness import commands
from harness.slurm_accounts import SlurmWithAccounts
from harness.waiting import wait_until

SAMPLES = pathlib.Path(__file__).parent / "slurm_accounts"
CHEMISTRY = "computational-chemistry-and-materials"
ACCOUNTS = f"""\
account science fairshare=60 description="Big: science" GrpTRES=gres/gpu=64,cpu=100
account physics parent=science fairshare=30
account {CHEMISTRY} parent=science fairshare=10
account daemon fairshare=40
account idle fairshare=0
account club parent=science fairshare=parent
account chess parent=club fairshare=5
account "two words"
user daemon account=daemon,science fairshare=3
user bin account=physics fairshare=parent
user games account=physics partition=main fairshare=2
user games account=physics partition=other fairshare=7
user sys account=club fairshare=4
user mail account=chess GrpTRES=gres/gpu=8
coordinator account=science names=bin
"""
WEIGHTS = {
    "daemon": 40, "daemon/daemon.user": 3, "idle": 0, "two words": 1,
    "science": 60, "science/daemon.user": 3, f"science/{CHEMISTRY}": 10,
    "science/club": 9, "science/club/sys": 4,
    "science/club/chess": 5, "science/club/chess/mail": 1,
    "science/physics": 30, "science/physics/bin": 9, "science/physics/games": 9,
}


def convert(text, *flags, **options):
    return commands.allot("budget", "import-slurm", "-", *flags, input=text, **options)


def rows(text, *flags):
    return json.loads(convert(text, "--json", *flags).stdout)


def weights(text, *flags):
    return {row["budget"]: row["weight"] for row in rows(text, *flags)}


def sample(name):
    return (SAMPLES / name).read_text()


def test_a_dump_and_sshare_give_one_tree():
    assert weights(sample("dump.cfg")) == weights(sample("sshare.txt")) == WEIGHTS
    whole = sample("sshare-columns.txt").replace("computational-che+", "chemistry".ljust(18))
    assert weights("$ sshare -a\n" + whole) == {
        path.replace(CHEMISTRY, "chemistry"): weight for path, weight in WEIGHTS.items()}
    assert {row["budget"]: row["limit"] for row in rows(sample("dump.cfg")) if "limit" in row} == {
        "science": 64, "science/club/chess/mail": 8}
    notes = convert(sample("dump.cfg")).stderr
    for words in ("QOS, GrpTRES=cpu", "physics/games has shares for several partitions",
                  "physics/bin has Fairshare=parent", "daemon.user, since an account has that"):
        assert words in notes


def test_what_changes_its_meaning_is_noted():
    dump = ("Account - a:Share=0\nAccount - b:Share=9\nAccount - empty:Share=parent\n"
            "Parent - a\nUser - u:Coordinator=root\nUser - root\n")
    assert weights(dump) == {"a": 0, "b": 9, "empty": 0, "a/u": 1, "a/root.user": 1}
    notes = convert(dump).stderr
    assert "a has no shares" in notes and "empty" not in notes
    assert "u coordinates every account" in convert(dump, "--users").stderr


def test_users_can_share_their_account():
    merged = weights(sample("dump.cfg"), "--merge-users")
    assert set(WEIGHTS) - set(merged) == {
        "daemon/daemon.user", "science/club/chess/mail", "science/physics/bin",
        "science/physics/games"}
    assert "loses a limit of 8 GPUs" in convert(sample("dump.cfg"), "--merge-users").stderr
    assert weights("Account - a\nParent - a\nUser - u:Share=parent\nUser - v:Share=parent") == {
        "a": 1}


def test_a_file_written_by_hand(tmp_path):
    (tmp_path / "by-hand").write_bytes(codecs.BOM_UTF16_LE + (
        "# Ours\r\ncluster - c:MaxTRESPerJob=node=15\r\nQOS - 'high':Priority=9\r\n\r\n"
        "Account - CS:Description='the dean's: own':FairShare=2000000000\r\n"
        'Account - "a/b":GrpTRES=gres/gpu:a100=2,gres/gpu=6:fairshare = 500\r\n'
        "  Parent - cs\r\nUser - u:\r\n").encode("utf-16-le"))
    printed = commands.allot("budget", "import-slurm", tmp_path / "by-hand", "--json").stdout
    assert json.loads(printed) == [
        {"budget": "cs", "weight": 20000000}, {"budget": "a-b", "weight": 5, "limit": 6},
        {"budget": "cs/u", "weight": 1}]


HEADER = "Account|User|RawShares\nroot||\n"


def test_what_cannot_be_read_is_refused_with_its_line():
    for text, complaint in [
        (sample("sshare-columns.txt"), ":14: sshare has cut the name computational-che+ short"),
        (HEADER + "a||1\n", ":3: the indentation does not show"),
        ("Account|User|RawShares\na|u|1\n", ":2: the indentation does not show"),
        (HEADER + " a||many\n", ':3: "many" is not a number of shares'),
        (HEADER + " a|1\n", ":3: this row has 2 columns"),
        (HEADER + " a||1\nroot||\n", ":4: this is a second cluster"),
        ("Cluster - a\nCluster - b\n", ":2: this is a second cluster"),
        ("Account - a\nAccount - A\n", ":2: the account A is on line 1 too"),
        ("Account - a/b\nAccount - a-b\n", ":2: this and line 1 would both be the budget a-b"),
        ("Parent - a\n", ":1: the parent a has no Account line"),
        ("Account - 'a\n", ":1: a quote is not closed"),
        ("Account - a\nUsers - u\n", ":2: a line must start with"),
        ("Account - a:Fairshare\n", ':1: "Fairshare" is not a setting'),
        ("Cluster - a\nUser - root\n", "has no account or user but root"),
        ("budget,weight\n", "it is neither"),
    ]:
        result = convert(text, status=1)
        assert complaint in result.stderr and not result.stdout


@pytest.mark.cluster(replicas=1, nodes=1)
def test_the_budgets_apply_and_the_users_can_submit(cluster, tmp_path):
    dump = sample("dump.cfg") + "Parent - idle\nUser - 'u':Coordinator='two words'\n"
    dump += "Parent - root\nAccount - '=$(touch x)'\nParent - '=$(touch x)'\n"
    dump += "User - u:DefaultAccount='=$(touch x)'\n"
    for form in ("yaml", "csv"):
        (tmp_path / f"budgets.{form}").write_text(convert(dump, "--format", form).stdout)
        cluster.allot("budget", "apply", tmp_path / f"budgets.{form}", "--prune")
        tree = json.loads(cluster.allot("budget", "tree", "--json").stdout)
        assert {row["budget"]: row["weight"] for row in tree} == weights(dump)

    def add_users(status):
        commands.run("sh", "-e", input=convert(dump, "--users").stdout, config=cluster.config,
                     cwd=tmp_path, env={"PATH": f"{commands.BIN}:{os.environ['PATH']}"},
                     status=status)
        return (tmp_path / "client-bin.yaml").read_text()

    assert add_users(0) == add_users(2) and not (tmp_path / "x").exists()

    for user, account, budget in [
        ("daemon", "science", "science/daemon.user"), ("daemon", "daemon", "daemon/daemon.user"),
        ("games", "PHYSICS", "science/physics/games"), ("sys", "club", "science/club/sys"),
        ("daemon", None, "daemon/daemon.user"), ("u", None, "=$(touch x)/u"),
    ]:
        flag = f"-A {account}" if account else ""
        (tmp_path / "job").write_text(f"#!/bin/sh\n#SBATCH {flag} -t 1 -G 1 --hold\ntrue\n")
        job = commands.allot("submit", tmp_path / "job", config=tmp_path / f"client-{user}.yaml")
        assert cluster.job(int(job.stdout))["budget"] == budget


def test_real_slurm_prints_such_files(tmp_path):
    with SlurmWithAccounts(tmp_path / "slurm", nodes=1) as slurm:
        for line in ACCOUNTS.splitlines():
            slurm.run("sacctmgr", "-i", "add", *shlex.split(line))
        slurm.run("sacctmgr", "dump", "peer", f"file={tmp_path}/dump.cfg")
        wait_until(lambda: "|mail|" in slurm.run("sshare", "-aP").stdout, "the last user")
        for flags in ("-aP", "-alp", "-amP"):
            assert weights(slurm.run("sshare", flags).stdout) == WEIGHTS
    assert weights((tmp_path / "dump.cfg").read_text()) == WEIGHTS
