"""A replica refuses a directory that is not its to use, and stops when its disk fails it."""

import re
import resource
import shutil

import pytest

from harness import BIN, PATIENCE, commands, is_running, wait_until

SUBMITS_MAX = 100


def data(cluster, replica):
    return cluster.dir / replica / "data"


def refusal(cluster, replica):
    server = BIN / "allot-server"
    return commands.run(server, "--config", cluster.server_config(replica), status=1).stderr


def submit_bulk(cluster, name):
    """With 100 kB that no other job has, so that it needs new room on the disk."""
    return cluster.allot(
        "submit", "--budget", "team", "--gpus", 1, "--min-runtime", 0, "--name", name,
        "--timeout", "5s", "--", "true", name.rjust(100000), status=None)


def stored_names(cluster, *arguments, **options):
    return [job["name"] for job in cluster.json("queue", "--all", *arguments, **options)]


@pytest.mark.cluster(replicas=1)
def test_a_second_server_on_a_directory_is_refused(cluster):
    pid = cluster.pid("r1")
    complaint = refusal(cluster, "r1")
    assert "in use" in complaint and str(data(cluster, "r1")) in complaint
    cluster.allot("wait", cluster.submit("true"))
    assert cluster.pid("r1") == pid


@pytest.mark.parametrize("copied", ["the directory", "only the database"])
def test_the_data_of_another_cluster_is_refused(make_cluster, copied):
    ours, theirs = make_cluster(replicas=1), make_cluster(replicas=1)
    ours.down()
    theirs.down()
    if copied == "the directory":
        shutil.rmtree(data(ours, "r1"))
        shutil.copytree(data(theirs, "r1"), data(ours, "r1"))
    else:
        shutil.copy(data(theirs, "r1") / "data.mdb", data(ours, "r1"))
    assert "another cluster" in refusal(ours, "r1")


def test_the_directory_of_another_replica_is_refused(cluster):
    cluster.down()
    shutil.rmtree(data(cluster, "r1"))
    shutil.copytree(data(cluster, "r2"), data(cluster, "r1"))
    assert "another replica" in refusal(cluster, "r1")


@pytest.mark.cluster(replicas=1)
def test_a_newer_format_is_refused_and_left_untouched(cluster):
    cluster.down()
    label, database = data(cluster, "r1") / "owner", data(cluster, "r1") / "data.mdb"
    label.write_text(re.sub(r"format \d+", "format 999", label.read_text()))
    before = database.read_bytes()
    assert re.search("format 999.* newer", refusal(cluster, "r1"))
    assert database.read_bytes() == before


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_a_replica_that_cannot_write_stops_and_the_others_carry_on(cluster, role):
    victim = cluster.leader() if role == "leader" else cluster.followers()[0]
    member = cluster.members()[victim]
    # The next write to either file is past this, and fails whole. Its log has room for the news.
    limit = 2 * resource.getpagesize()
    resource.prlimit(member["pid"], resource.RLIMIT_FSIZE, (limit, limit))

    names = ["first", "second", "third"]
    for name in names:
        cluster.submit("true", name=name, timeout="1m")
    wait_until(lambda: not is_running(member["pid"]), f"{victim} to stop")
    with open(member["log"]) as log:
        assert re.search("fatal .*data.*File too large", log.read())
    assert stored_names(cluster) == names

    cluster.up()
    own_account = {"config": cluster.config_via(victim)}
    wait_until(lambda: stored_names(cluster, "--stale", **own_account) == names, "its catch-up")


@pytest.mark.cluster(replicas=1)
def test_a_full_disk_gives_no_false_acknowledgement(cluster):
    """With one replica, no other disk can make good what this one failed to keep."""
    in_private_mounts = ["unshare", "--map-root-user", "--mount"]
    if commands.run(*in_private_mounts, "true", status=None).returncode:
        pytest.skip("a small disk needs user namespaces, which this system does not allow")
    cluster.kill("r1")
    directory, saved = data(cluster, "r1"), cluster.workdir / "saved"
    directory.rename(saved)
    directory.mkdir()
    on_a_small_disk = """
        data=$1 saved=$2; shift 2
        mount -t tmpfs -o size=2m,mode=700 none "$data" && cp "$saved"/* "$data" || exit 99
        "$@"; status=$?
        cp "$data"/* "$saved"; exit $status"""
    server = cluster.start(
        "r1", *in_private_mounts, "sh", "-c", on_a_small_disk, "sh", directory, saved)
    assert cluster.leader() == "r1"

    acknowledged = []
    for name in map(str, range(SUBMITS_MAX)):
        result = submit_bulk(cluster, name)
        if result.returncode:
            break
        acknowledged.append(name)
    assert (result.returncode, result.stdout) == (3, "")
    assert server.wait(PATIENCE) == 1
    assert re.search("fatal .*data.*disk is full", (cluster.workdir / "r1.log").read_text())

    directory.rmdir()
    saved.rename(directory)
    cluster.up()
    # The last was never answered, so either outcome is right for it.
    assert acknowledged and stored_names(cluster) in (acknowledged, [*acknowledged, name])
