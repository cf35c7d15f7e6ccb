"""A data directory and a backup of each feature level still open, and hold what they held."""

import hashlib
import hmac
import json
import os
import platform
import secrets
import shutil
import signal
import socket
import tarfile

import pytest
import yaml

from harness import commands, wait_until
from harness.commands import BIN, ROOT

SAMPLES = ROOT / "tests/formats"
REWRITE = "ALLOT_REWRITE" in os.environ
LEVELS = sorted(path.name for path in SAMPLES.glob("level-*"))
KEPT = {
    ("queue", "--all"): ("id", "name", "state", "budget", "user", "gpus"),
    ("budget", "tree"): ("budget", "weight", "share", "guarantee", "limit"),
    ("node", "list"): ("name", "pool", "gpus", "labels"),
    ("token", "list"): ("id", "user", "kind", "name", "read_only", "created_ms", "expires_ms"),
}
SCALING = ("provider", "min_nodes", "max_nodes", "spare_nodes", "node_gpus", "node_labels",
           "shrink_after_ms", "deadline_ms", "retry_after_ms", "grow_for", "interruptible")


def observe(config, ledger_lines=None):
    """What time and a restore leave alone."""
    def ask(*words):
        return json.loads(commands.allot(*words, "--json", config=config).stdout)

    seen = {" ".join(words): [{key: row[key] for key in keys} for row in ask(*words)]
            for words, keys in KEPT.items()}
    # The node that was ordered goes when its deadline has passed.
    seen["node list"] = [node for node in seen["node list"] if node["pool"] == "default"]
    seen["attempts"] = [
        [[one[key] for key in ("attempt", "nodes", "start_ms", "end_ms", "outcome")]
         for one in ask("status", job["id"])["attempts"]] for job in seen["queue --all"]]
    seen["scaling"] = {pool["name"]: {key: pool["scaling"][key] for key in SCALING}
                       for pool in ask("pool", "list")}
    listed = ask("reserve", "list")
    ledger = commands.allot("ledger", "export", config=config).stdout.splitlines()
    # A year on, the booking is over. Its end is then in the ledger, written from the same record.
    ended = [line for line in map(json.loads, ledger)
             if (line["kind"], line.get("event")) == ("booking", "ended")]
    seen["bookings"] = [
        [one["booking"], one["budget"], one["milli_gpus"] // 1000, one["from_ms"], one["to_ms"]]
        for one in ended
    ] or [[row[key] for key in ("id", "budget", "gpus", "from_ms", "until_ms")] for row in listed]
    seen["ledger"] = ledger[:ledger_lines]
    return seen


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


@pytest.mark.skipif(not REWRITE, reason="only tests/formats/remake runs this")
def test_remake(make_cluster):
    cluster = make_cluster(replicas=1, nodes=2, checkpoint_entries=16, trailing_entries=4)
    cluster.kill("r1", signum=signal.SIGTERM)
    with open(cluster.server_config("r1"), "a") as file:
        yaml.safe_dump({"providers": [{"name": "none", "grow": "true", "shrink": "true"}]}, file)
    cluster.up()
    cluster.allot("cluster", "set", "--job-retention=3650d")
    cluster.budgets(**{"team": 1, "nlp/olmo": 2.5})
    ada = cluster.add_user("ada", "nlp")
    cluster.allot("budget", "set", "nlp", "--guarantee=2", "--limit=6")
    cluster.allot("node", "label", "n1", "rack=a")
    cluster.allot("token", "create", "nightly", "--read-only", "--expires=3650d")
    cluster.allot("pool", "set", "cloud")
    cluster.allot("pool", "scale", "cloud", "--provider=none", "--node-gpus=4", "--min=1",
                  "--max=3", "--node-label=gpu=h100", "--shrink-after=1h", "--retry-after=1m")
    wait_until(lambda: cluster.json("pool", "list")[1]["scaling"]["coming"], "an order")

    def submit(*command, **options):
        words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        return int(cluster.allot("submit", "--budget=team", "--gpus=2", "--min-runtime=1h",
                                 "--clean-env", *words, "--", *command, cwd="/").stdout.split()[0])

    cluster.allot("wait", submit("/bin/true"), submit("/bin/false", retries=1), status=1)
    cluster.allot("cancel", cluster.submit("true", hold=True, clean_env=True, chdir="/"))
    running = submit("/bin/sleep", "600", name="running")
    cluster.wait_state(running, "running")
    submit("/bin/true", after=running, array="1-2")
    submit("/bin/true", after=running, gpus="4,0.5", require="rack=a", placement="spread")
    cluster.submit("true", budget="nlp/olmo", hold=True, clean_env=True, chdir="/", config=ada)
    cluster.allot("reserve", "--budget=team", "--gpus=8", "--from=+365d", "--for=1h", "--name=run")

    folder = SAMPLES / f"level-{cluster.json('upgrade', 'status')['level']}"
    folder.mkdir(exist_ok=True)
    cluster.allot("backup", "save", "--no-record", folder / "sample.backup")
    (folder / "sample.backup").chmod(0o644)
    settings = yaml.safe_load(cluster.server_config("r1").read_text())
    expected = {"cluster": settings["cluster"], "administrator": settings["administrator"],
                "holds": observe(cluster.config)}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    cluster.kill("r1", signum=signal.SIGTERM)
    data = cluster.server_config("r1").parent / settings["data"]
    with tarfile.open(folder / "data.tar.xz", "w:xz") as archive:
        for path in sorted(set(data.iterdir()) - {data / "lock.mdb"}):
            archive.add(path, f"data/{path.name}", filter=anonymous)


def write_private(path, text):
    path.touch(mode=0o600)
    path.write_text(text)
    return path


@pytest.mark.parametrize("source", ["data.tar.xz", "sample.backup"])
@pytest.mark.parametrize("level", LEVELS)
def test_a_sample_holds_what_it_held(tmp_path, level, source):
    expected = json.loads((SAMPLES / level / "expected.json").read_text())
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    secret, identity = secrets.token_bytes(32), expected["administrator"]
    write_private(tmp_path / "secret", secret.hex())
    config = write_private(tmp_path / "server.yaml", yaml.safe_dump({
        "cluster": expected["cluster"], "name": "r1", "data": "data", "secret_file": "secret",
        "administrator": identity, "listen": address,
        "replicas": [{"id": 1, "name": "r1", "address": address}]}))
    client = write_private(tmp_path / "client.yaml", yaml.safe_dump({
        "replicas": [address], "identity": identity,
        "key": hmac.new(secret, f"allot key 1 {identity}".encode(), hashlib.sha256).hexdigest()}))

    if source == "sample.backup":
        commands.run(BIN / "allot-server", "restore", SAMPLES / level / source, "--config", config,
                     "--scratch", "--yes")
    elif platform.architecture()[0] != "64bit" or platform.machine() == "s390x":
        pytest.skip("LMDB's files suit only one word size and byte order")
    else:
        with tarfile.open(SAMPLES / level / source) as archive:
            (tmp_path / "data").mkdir()
            for member in archive:
                with open(tmp_path / member.name, "wb") as out:
                    shutil.copyfileobj(archive.extractfile(member), out)
    with open(tmp_path / "server.log", "w") as log:
        server = commands.spawn(BIN / "allot-server", "--config", config, stdout=log, stderr=log)
    assert observe(client, len(expected["holds"]["ledger"])) == expected["holds"]
    exported = commands.allot("ledger", "export", config=client).stdout
    commands.allot("ledger", "verify", "-", input=exported)
    server.terminate()
    assert server.wait() == 0
