"""`allot dev`, which every other end-to-end test relies on."""

import json
import os
import pwd
import shutil
import stat
import tempfile
from pathlib import Path

import pytest
import yaml

from harness import BIN, PATIENCE, allot, commands, is_running


def test_up_starts_only_what_is_not_running(cluster):
    before = cluster.members()
    assert sorted(before[name]["role"] for name in cluster.replicas) == [
        "follower", "follower", "leader"]
    settings = cluster.dir / "r2/server.yaml"
    settings.write_text(edited := settings.read_text() + "# An edit\n")

    cluster.kill("r2", "n1")
    members = cluster.members()
    assert (members["r2"]["role"], members["r2"]["pid"], members["n1"]["pid"]) == (
        "down", None, None)

    allot("dev", "up", "--dir", cluster.dir, "--nodes", 2, "--gpus", 4)
    after = cluster.members()
    assert {name for name in before if before[name]["pid"] != after[name]["pid"]} == {"r2", "n1"}
    assert settings.read_text() == edited
    nodes = cluster.json("node", "list")
    assert [(node["name"], node["state"], node["gpus"]) for node in nodes] == [
        ("n1", "up", 8), ("n2", "up", 4)]


def test_status_and_down_need_no_quorum(cluster):
    recorder = cluster.recorder(on_notice="ignore")
    cluster.submit(*recorder.command)
    pids = [recorder.wait().pid] + [member["pid"] for member in cluster.members().values()]
    cluster.kill("r1")
    cluster.pause("r2")
    members = cluster.members()
    assert [members[name]["role"] == "down" for name in cluster.replicas] == [True, True, False]

    allot("dev", "down", "--dir", cluster.dir)
    cluster._paused.clear()
    assert not any(map(is_running, pids))
    cluster.up()
    assert [budget["budget"] for budget in cluster.json("budget", "tree")] == ["team"]


def test_a_daemon_that_cannot_start_is_reported(make_cluster):
    cluster = make_cluster(replicas=1)
    cluster.down()
    with open(cluster.dir / "r1/server.yaml", "a") as settings:
        settings.write("lissten: 127.0.0.1:1\n")
    result = allot("dev", "up", "--dir", cluster.dir, status=1)
    assert 'did you mean "listen"' in result.stderr
    assert [member["pid"] for member in cluster.members().values()] == [None, None]


def test_a_reused_process_id_is_left_alone(make_cluster):
    cluster = make_cluster(replicas=1, nodes=0)
    cluster.down()
    with commands.spawn("sleep", "300") as bystander:
        try:
            record = cluster.dir / "r1/pid"
            record.write_text(f"{bystander.pid}\n" + record.read_text().split("\n", 1)[1])
            assert cluster.pid("r1") is None
            cluster.down()
            assert bystander.poll() is None
        finally:
            bystander.kill()


def test_clusters_can_start_together(tmp_path):
    # The first two race for one directory. Reading to the end shows that no daemon holds a pipe.
    directories = [tmp_path / name for name in ("a", "a", "b c")]
    starts = [
        commands.spawn(BIN / "allot", "dev", "up", "--dir", directory, "--nodes", 1)
        for directory in directories]
    for start in starts:
        _, errors = start.communicate(timeout=PATIENCE)
        assert start.returncode == 0, errors
    addresses = set()
    for directory in directories[1:]:
        config = directory / "client.yaml"
        addresses.update(yaml.safe_load(config.read_text())["replicas"])
        assert len(json.loads(allot("node", "list", "--json", config=config).stdout)) == 1
        allot("dev", "down", "--dir", directory)
    assert len(addresses) == 6


def test_other_users_can_reach_a_spool_whatever_the_umask(tmp_path):
    directory = tmp_path / "new/dev"
    up = ["dev", "up", "--dir", directory, "--replicas", 1, "--nodes", 1]
    allot(*up, umask=0o077)
    allot("dev", "down", "--dir", directory)
    settings = directory / "n1/executor.yaml"
    settings.write_text(settings.read_text().replace("spool: spool", "spool: lib/spool"))
    allot(*up, umask=0o077)
    allot("dev", "down", "--dir", directory)

    live = (directory / "n1/lib/spool/live").relative_to(tmp_path)
    for path in [live, *live.parents][:-1]:
        assert (tmp_path / path).stat().st_mode & stat.S_IXOTH, path
    assert stat.S_IMODE((directory / "r1").stat().st_mode) == 0o700


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_user_with_no_name_can_run_a_cluster():
    uid = min(set(range(50000, 60000)) - {entry.pw_uid for entry in pwd.getpwall()})
    # That user may be able to reach neither the build nor the test's own directory.
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, uid, uid)
        for program in ("allot", "allot-server", "allot-executor"):
            shutil.copy(BIN / program, home)
            os.chown(Path(home) / program, uid, uid)

        def as_user(*words):
            return commands.run("./allot", *words, config="dev/client.yaml", cwd=home, user=uid,
                                group=uid, extra_groups=[], env={
                                    "ASAN_OPTIONS": "", "UBSAN_OPTIONS": ""}).stdout

        as_user("dev", "up", "--dir", "dev", "--replicas", 1, "--nodes", 1)
        as_user("budget", "set", "team", "--weight", 1)
        assert as_user("run", "--budget", "team", "--gpus", 1, "--", "id", "-u") == f"{uid}\n"
        as_user("dev", "down", "--dir", "dev")


def test_a_directory_with_a_very_long_path(tmp_path):
    directory = tmp_path.joinpath(*["d" * 200] * 16)
    config = directory / "client.yaml"
    (script := tmp_path / "job.sh").write_text("#ALLOT --budget team --gpus 1\necho ran\n")
    allot("dev", "up", "--dir", directory, "--replicas", 1, "--nodes", 1)
    allot("budget", "set", "team", "--weight", 1, config=config)
    assert allot("run", script, config=config).stdout == "ran\n"
    allot("dev", "down", "--dir", directory)
