"""A request that cannot be granted gets an error that names the cause, and changes nothing."""

import pytest

pytestmark = pytest.mark.parametrize("replicas", [1, 3])


def submit(*changes, command=("true",)):
    options = {"--budget": "team", "--gpus": 1, "--min-runtime": "1m"}
    options.update(zip(changes[::2], changes[1::2]))
    return ["submit", *(word for option in options.items() for word in option), "--", *command]


def state(cluster):
    return {
        "pids": {name: member["pid"] for name, member in cluster.members().items()},
        "budgets": [(row["budget"], row["weight"]) for row in cluster.json("budget", "tree")],
        "jobs": cluster.json("queue", "--all"),
        "ledger": cluster.allot("ledger", "export").stdout,
    }


def test_bad_requests_name_their_cause_and_store_nothing(cluster, replicas):
    cluster.budgets(**{"lab/vision": 1})
    before = state(cluster)
    refused, wrong_usage = 1, 2
    for arguments, status, causes in [
        (submit("--gpsu", 1), wrong_usage, ["--gpsu"]),
        (submit("--min-runtime", 90), wrong_usage, ["90"]),
        (submit("--budget", "tema"), refused, ["tema", "team"]),
        (submit("--budget", "lab"), refused, ["lab"]),
        (submit("--pool", "nowhere"), refused, ["nowhere"]),
        (submit("--min-runtime", "8h1s"), refused, ["8h"]),
        (submit("--grace", "16m"), refused, ["15m"]),
        (submit("--gpus", 16), refused, ["16", "8"]),
        (submit(command=["true", *["x" * 100000] * 11]), refused, ["environment", "1 MiB"]),
        (["budget", "set", "/".join("a" * 17), "--weight", 1], refused, ["16"]),
        (["cancel", 99], refused, ["99"]),
    ]:
        result = cluster.allot(*arguments, status=status)
        assert result.stdout == ""
        for cause in causes:
            assert cause in result.stderr
    assert state(cluster) == before
    assert cluster.submit("true") == 1


def test_requests_just_inside_the_limits_work(cluster, replicas):
    deepest = "/".join("a" * 16)
    cluster.budgets(**{deepest: 1})
    job = cluster.submit(
        "sh", "-c", 'printf %s "$@" | wc -c', "sh", *["x" * 100000] * 10,
        budget=deepest, gpus=8, min_runtime="8h", grace="15m")
    cluster.allot("wait", job)
    assert cluster.allot("logs", job).stdout == "1000000\n"


def test_a_request_id_cannot_be_used_for_another_request(cluster, replicas):
    job = cluster.submit("true", min_runtime="1m", request_id="once")
    result = cluster.allot(*submit("--request-id", "once", command=["false"]), status=1)
    assert "once" in result.stderr
    assert [row["id"] for row in cluster.json("queue", "--all")] == [job]
