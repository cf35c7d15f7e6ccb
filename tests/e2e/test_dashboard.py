"""The dashboard in a real browser. Browsers are costly, so one visit makes every check."""

import pytest
from selenium.webdriver.common.keys import Keys

from harness import BIN, wait_until
from harness.browser import Browser

MARKUP = "<script>document.title='run'</script><img src=x>"
VIEWS = {"overview": ".tile", "timeline": ".bar", "jobs": "td", "budgets": ".gauge",
         "nodes": ".node", "nodes/n1": "td", "ledger": ".verdict", "jobs/1": ".output"}

pytestmark = pytest.mark.skipif(
    b"__asan_init" in (BIN / "allot-server").read_bytes(),
    reason="the browser is not run again under the sanitizers")


@pytest.fixture
def browser(sandbox, tmp_path):
    browser = Browser(tmp_path / "profile")
    yield browser
    browser.close()


def sign_in(cluster, browser, *flags, **options):
    browser.driver.get(cluster.json("dashboard", *flags, **options)["url"])
    browser.find(".pulse", "Live")


def weights(cluster):
    return {row["budget"]: row["weight"] for row in cluster.json("budget", "tree")}


def arrive(cluster, browser, replica):
    browser.driver.get(cluster.members()[replica]["http"])
    browser.find(".door", "allot dashboard")
    sign_in(cluster, browser, "--replica", replica)
    browser.find(".tile", "0 of 16 GPUs")
    browser.press("3")
    browser.find(".empty", "No jobs yet")


def watch_a_job(cluster, browser):
    script = 'echo "$0"; until [ -e go ]; do sleep 0.1; done; printf "10%%\\r99%%\\n"; sleep 600'
    job = cluster.submit("sh", "-c", script, MARKUP, name=MARKUP, gpus=8, min_runtime="1h")
    browser.find("tbody tr", "running")
    browser.find("td a", MARKUP).click()
    browser.find("h1", MARKUP)
    browser.find(".output", MARKUP)
    (cluster.workdir / "go").touch()
    assert browser.find(".output", "99%").text == f"{MARKUP}\n99%"
    browser.find(".attempts td", cluster.job(job)["attempts"][0]["nodes"][0])
    assert browser.count("main script, main img") == 0
    return job


def read_the_future(cluster, browser):
    large = cluster.submit("sleep", "600", budget="lab/a", gpus=16, min_runtime="2h", name="large")
    browser.go(f"/jobs/{large}")
    browser.find(".why", "Promised to start by")
    browser.go("/timeline?span=6h")
    browser.find(".bar.promised", "large")
    assert browser.count(".bar.promised") == 2

    # The line for the present, the end of an hour's protection, and the promise after it.
    lanes, live, promised = (browser.find(selector).rect
                             for selector in (".lanes", ".bar.live", ".bar.promised"))
    hour = lanes["width"] / 6
    assert live["width"] == pytest.approx(hour, abs=2)
    assert promised["width"] == pytest.approx(2 * hour, abs=2)
    assert 0 <= promised["x"] - (live["x"] + live["width"]) < hour / 10

    browser.run("document.querySelector('.bar[tabindex=\"0\"]').focus()")
    browser.find(".tip", MARKUP)
    browser.press(Keys.ARROW_RIGHT)
    browser.find(".tip", "Starts by")
    browser.press(Keys.ENTER)
    browser.find("h1", "large")
    return large


def search(browser):
    browser.press("3")
    browser.find("td", MARKUP)
    browser.press("/", "LARG")
    wait_until(lambda: browser.texts("td.name") == ["large"], "the search to narrow the list")
    assert browser.driver.current_url.endswith("#/jobs?q=LARG")
    browser.go("/jobs/999")
    browser.find(".empty", "no job 999")


def see_every_view_on_a_phone(browser):
    browser.resize(375, 700)
    for view, part in VIEWS.items():
        browser.go("/" + view)
        browser.find(f"main {part}")
        assert browser.run("const page = document.documentElement;"
                           "return page.scrollWidth <= page.clientWidth"), view
    browser.resize(1440, 900)


def edit_a_budget(cluster, browser):
    browser.go("/budgets")
    browser.find("button", "Edit weights").click()
    weight = browser.find("input[aria-label='Weight of team']")
    weight.send_keys(Keys.CONTROL, "a", Keys.NULL, "lots")
    browser.find(".preview .problem", "must be a number")
    assert not browser.find("button", "Apply").is_enabled()
    weight.send_keys(Keys.CONTROL, "a", Keys.NULL, "3")
    assert "+672 GPU-hours a week" in browser.find(".preview li", "50% → 75%").text
    assert weights(cluster)["team"] == 1
    browser.find("button:enabled", "Apply").click()
    browser.find(".tree td", "75%")
    assert weights(cluster)["team"] == 3
    browser.go("/ledger")
    browser.find("tr", "weight 1 → 3")
    browser.find(".verdict.good", cluster.allot("ledger", "head").stdout.strip())


def cancel(cluster, browser, job):
    browser.go(f"/jobs/{job}")
    browser.find("button", "Cancel job").click()
    browser.find("dialog button", "Keep it").click()
    assert cluster.job(job)["state"] == "running"
    browser.find("button", "Cancel job").click()
    browser.find("dialog button", "Cancel the job").click()
    browser.find("h1 .badge", "cancelled")
    assert cluster.job(job)["state"] == "cancelled"


def count_cores(cluster, browser):
    cluster.allot("dev", "up", "--dir", cluster.dir, "--nodes", 3, "--gpus", 0)
    cluster.submit("sleep", "600", gpus=0, cpus=3, min_runtime="1h", name="tokenize")
    browser.go("/overview?pool=cpu")
    browser.find(".holders li", "3 cores")
    browser.find("nav a", "Jobs").click()
    wait_until(lambda: browser.texts("td.name") == ["tokenize"], "the list to keep to the pool")
    browser.find("td", "3 cores")


def lose_the_leader(cluster, browser, job):
    """The page came from the leader, so it has to move; and then it loses its quorum."""
    members = cluster.members()
    browser.go(f"/jobs/{job}")
    browser.find("h1 .badge", "running")
    if cluster.leader() != (first := serving(browser, members)):
        cluster.allot("cluster", "transfer", first)
    cluster.kill(first)
    wait_until(lambda: serving(browser, members) != first, "the page to move")
    browser.find("h1", "large")
    browser.find(".pulse", "Live")

    (other,) = set(cluster.replicas) - {first, serving(browser, members)}
    cluster.pause(other)
    browser.find(".notice", "Stale since")
    browser.find(".pulse", "Stale")
    browser.find("h1", "large")
    cluster.resume(other)
    browser.find(".pulse", "Live")
    cluster.allot("cancel", job)
    browser.find("h1 .badge", "cancelled")
    browser.go("/overview")
    browser.find(".replicas", "2 of 3 answering")


def serving(browser, members):
    url = browser.driver.current_url
    return next(name for name, member in members.items()
                if url.startswith(f"{member.get('http')}/"))


def manage_only_a_subtree(cluster, browser, config, job):
    sign_in(cluster, browser, config=config)
    browser.go("/budgets")
    browser.find("button", "Edit weights").click()
    browser.find("input[aria-label='Weight of lab/a']")
    assert browser.count("input.weight") == 1
    browser.go(f"/jobs/{job}")
    browser.find(".empty", "Its output is private")
    browser.go("/ledger")
    browser.find(".empty", "for auditors")
    browser.find("button[aria-label='Sign out']").click()
    browser.find(".door", "allot dashboard")


@pytest.mark.cluster(nodes=2)
def test_a_visit_to_the_dashboard(cluster, browser):
    cluster.budgets(**{"lab/a": 1})
    manager = cluster.write_config(cluster.allot("user", "add", "lead", "--manager", "lab").stdout)
    arrive(cluster, browser, cluster.leader())
    first = watch_a_job(cluster, browser)
    large = read_the_future(cluster, browser)
    search(browser)
    see_every_view_on_a_phone(browser)
    edit_a_budget(cluster, browser)
    cancel(cluster, browser, first)
    count_cores(cluster, browser)
    lose_the_leader(cluster, browser, large)
    manage_only_a_subtree(cluster, browser, manager, first)
    assert browser.errors() == []
