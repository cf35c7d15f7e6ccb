"""Rotating the cluster's secret while it serves."""

import shutil

import pytest
import yaml

from harness.waiting import wait_until


def own_secret_files(cluster):
    """As on separate machines, where each replica must be handed the new secret."""
    cluster.kill(*cluster.replicas)
    paths = []
    for name in cluster.replicas:
        config = cluster.server_config(name)
        settings = yaml.safe_load(config.read_text())
        paths.append(config.with_name("own-secret"))
        shutil.copy(config.parent / settings["secret_file"], paths[-1])
        config.write_text(yaml.safe_dump(settings | {"secret_file": "own-secret"}))
    cluster.up()
    return paths


def behind(cluster):
    return sorted(one["name"] for one in cluster.json("secret", "status")["old_keys"])


def test_both_secrets_work_until_the_old_is_retired(cluster):
    cluster.allot("cluster", "set", "--node-silence=12s")  # For more frequent heartbeats.
    files = own_secret_files(cluster)
    old = files[0].read_text().strip()
    ada, bob = cluster.add_user("ada", "team"), cluster.add_user("bob", "team")
    adas_copy = cluster.write_config(ada.read_text())
    recorder = cluster.recorder()
    job = cluster.submit(*recorder.command)
    recorder.wait()

    absent = cluster.followers()[0]
    cluster.kill(absent)
    rotation = cluster.spawn("secret", "rotate", "--timeout=2m")
    wait_until(lambda: cluster.json("secret", "status")["rotation"] == "spreading", "the start")
    assert f"replica {absent}" in cluster.allot("secret", "status").stdout
    cluster.kill_leader()
    cluster.up()
    assert "Both the new secret and the old one work" in rotation.communicate()[0]
    assert rotation.returncode == 0
    wait_until(lambda: behind(cluster) == ["ada", "bob"], "the node to take its key")
    assert "ada and 1 more" in cluster.allot("secret", "retire", status=1).stderr

    assert "has a new key" in cluster.allot("queue", config=ada).stderr
    wait_until(lambda: behind(cluster) == ["bob"], "ada's new key to be noted")
    newcomer = cluster.add_user("eve", "team")
    cluster.allot("secret", "retire", "--force")
    wait_until(lambda: all(old not in path.read_text() for path in files), "the old secret to go")
    assert len({path.read_text() for path in files}) == 1

    cluster.kill(*cluster.replicas, "n1")
    cluster.up()
    for config in (ada, newcomer):
        assert cluster.allot("queue", config=config).stderr == ""
    for config in (bob, adas_copy):
        assert "rejected" in cluster.allot("queue", config=config, status=1).stderr
    recorder.release()
    cluster.allot("wait", job)
    assert len(recorder.runs()) == 1

    cluster.allot("backup", "save", "a.backup")
    kept = [cluster.workdir / "a.backup", *cluster.dir.glob("*/data/*"),
            *cluster.dir.rglob("*.log")]
    for hidden in (files[0].read_text().split()[-1], old, yaml.safe_load(ada.read_text())["key"]):
        for path in kept:
            data = path.read_bytes()
            assert hidden.encode() not in data and bytes.fromhex(hidden) not in data, path

    cluster.allot("secret", "rotate")
    assert "ada" in behind(cluster)


@pytest.mark.cluster(replicas=1, nodes=0)
def test_the_old_secret_is_not_retired_under_a_replica_that_joined_with_it(cluster):
    # The name is too long for a temporary file beside it, so the new secret cannot be stored.
    stale = cluster.dir / ("s" * 255)
    shutil.copy(cluster.dir / "secret", stale)
    cluster.allot("secret", "rotate")
    cluster.allot("cluster", "add", "r2=127.0.7.2:7400", "--dir", cluster.dir)
    config = cluster.server_config("r2")
    settings = config.read_text()
    config.write_text(yaml.safe_dump(yaml.safe_load(settings) | {"secret_file": str(stale)}))
    joiner = cluster.start("r2")
    cluster.allot("cluster", "wait")
    wait_until(lambda: "replica r2:" in cluster.allot("secret", "status").stdout, "its trouble")
    assert "replica r2" in cluster.allot("secret", "retire", "--force", status=1).stderr

    joiner.terminate()
    joiner.wait()
    config.write_text(settings)
    cluster.up()
    wait_until(lambda: cluster.allot("secret", "retire", status=None).returncode == 0, "r2")


@pytest.mark.cluster(replicas=1, nodes=0)
def test_a_replica_is_not_added_with_a_secret_from_before_a_rotation(cluster):
    kept = cluster.workdir / "kept"
    shutil.copytree(cluster.dir, kept, ignore=shutil.ignore_patterns("data"))
    cluster.allot("secret", "rotate")
    add = ("cluster", "add", "r2=127.0.7.2:7400", "--dir", kept)
    assert "before a rotation" in cluster.allot(*add, status=1).stderr
    assert len(cluster.json("cluster", "status")["replicas"]) == 1
    shutil.copy(cluster.dir / "secret", kept)
    cluster.allot(*add)
