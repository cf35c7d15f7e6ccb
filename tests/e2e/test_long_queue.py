"""A queue of several pages, and the programs that fill and weigh one for the benchmarks."""

import json

from harness import BIN, commands

JOBS = 4100


def test_a_listing_of_several_pages_is_whole_and_aligned(cluster):
    cluster.budgets(team=1)
    wide = cluster.submit("true", name="模型\x1b[2J", hold=True)
    cluster.allot("submit", "--budget=team", "--gpus=1", "--min-runtime=0", f"--array=1-{JOBS}",
                  "--name=sweep", "--hold", "--", "true")

    assert [job["id"] for job in cluster.json("queue")] == list(range(wide, wide + JOBS + 1))
    heading, first, *rest = cluster.allot("queue").stdout.splitlines()
    column = heading.index("NAME")
    assert first[column:] == "模型\\x1b[2J"
    assert [row.split()[0] for row in rest] == [str(wide + 1 + n) for n in range(JOBS)]
    assert all(row.endswith("  sweep") and row.index("held") == heading.index("STATE")
               for row in rest)


def test_the_filler_submits_as_many_different_jobs_as_it_is_told(cluster):
    cluster.budgets(team=1)
    cluster.allot("node", "drain", "n1", "--reason", "so that they wait")
    config = cluster.config.with_name("filler.yaml")
    config.touch(mode=0o600)
    config.write_text(cluster.allot("user", "add", "filler", "--budget", "team").stdout)

    figures = json.loads(commands.run(BIN / "allot-fill", "--jobs", 100, config).stdout)
    assert figures["environment_bytes"] > 3000
    assert len({job["name"] for job in cluster.json("queue", "--user", "filler")}) == 100

    census = json.loads(commands.run(BIN / "allot-census", cluster.dir / "r1/data").stdout)
    size = (cluster.dir / "r1/data/data.mdb").stat().st_size
    assert 0 < sum(part for _, part in census["bytes"]) <= size
