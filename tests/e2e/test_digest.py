"""`allot cluster digest`, which shows whether replicas hold the same records."""

from harness import wait_until


def agreed_pages(cluster):
    """The replicas' pages, checked to be the same once all are at one index."""
    configs = [cluster.config_via(name) for name in cluster.replicas]
    cluster.json("cluster", "status")

    def at_one_index():
        each = [cluster.json("cluster", "digest", "--stale", config=path) for path in configs]
        return len({page["index"] for pages in each for page in pages}) == 1 and each

    first, *others = wait_until(at_one_index, "the replicas to reach one index")
    assert all(pages == first for pages in others)
    return first


def test_replicas_agree_page_by_page_and_a_change_shows(cluster):
    [before] = agreed_pages(cluster)
    cluster.budgets(team=2)
    [after] = agreed_pages(cluster)
    assert after["sha256"] != before["sha256"] and after["index"] > before["index"]

    for number in range(6):
        script = cluster.workdir / "large.sh"
        script.write_text(f"#!/bin/sh\nexit 0\n{str(number) * 900_000}\n")
        job = cluster.allot("submit", "--budget=team", "--gpus=1", "--min-runtime=0", script)
        cluster.allot("wait", job.stdout.strip())
    first, second = agreed_pages(cluster)
    assert (first["from"], second["from"], second["next"]) == ("", first["next"], None)
    assert second["records"] > 0


def test_only_an_administrator_may_ask(cluster):
    user = cluster.add_user("ada", "team")
    assert "administrator" in cluster.allot("cluster", "digest", config=user, status=1).stderr
