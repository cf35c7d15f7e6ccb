"""deploy/demo checks its own claims; these tests check that it gets to the end of them."""

import json
import shlex
import urllib.parse
import urllib.request

from harness import BIN, ROOT, commands, processes


def demo(directory, **options):
    script = ROOT / "deploy/demo"
    return commands.run(script, "--dir", directory, "--bin", BIN, timeout=240, **options)


def test_the_demo_replaces_its_last_cluster_and_its_advice_works(tmp_path):
    directory = tmp_path / "a demo"
    directory.mkdir()
    (directory / ".allot-demo").touch()
    commands.allot("dev", "up", "--dir", directory / "cluster", "--replicas", 1, "--nodes", 1)
    previous = processes.started_under(tmp_path)
    assert previous

    story = demo(directory, cwd="/").stdout
    assert not any(map(processes.is_running, previous))
    assert "checked: by its own clock, finetune had all 15 s" in story

    advice = story.partition("== Your turn")[2].splitlines()
    *things_to_try, stop, link = (line for line in advice if line.startswith("  "))
    assert story.endswith(link + "\n")
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                          urllib.request.HTTPCookieProcessor())
    browser.open(link.strip()).close()
    with browser.open(urllib.parse.urljoin(link.strip(), "/v1/timeline")) as reply:
        nodes = json.load(reply)["nodes"]
    assert {bar["kind"] for node in nodes for bar in node["bars"]} >= {"ended", "live"}
    assert any(node["bookings"] for node in nodes)
    tried = commands.run("bash", "-ec", "\n".join(things_to_try), cwd=tmp_path)
    assert "finetune" in tried.stdout
    commands.run(*shlex.split(stop))
    assert processes.started_under(tmp_path) == []


def test_the_demo_leaves_other_peoples_files_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("precious")
    assert "not the demo's" in demo(tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]
