"""/metrics, the alert rules, and a real Prometheus."""

import re
import shutil
import socket
import subprocess
import urllib.parse

import pytest
import yaml

from harness import PATIENCE, ROOT, commands, wait_until
from harness.api import fetch

SHIPPED = ROOT / "deploy/prometheus"
needs_prometheus = pytest.mark.skipif(
    not (shutil.which("promtool") and shutil.which("prometheus")), reason="no Prometheus on PATH")


def scrape(url):
    lines = fetch(url + "/metrics").body.decode().splitlines()
    return {key: float(value) for key, value in
            (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))}


def test_the_metrics_tell_the_state_and_name_no_job_or_user(cluster):
    cluster.budgets(**{"lab/private": 1})
    filler = cluster.submit("sleep", 600, gpus=8, min_runtime=0)
    cluster.wait_state(filler, "running")
    cluster.wait_state(cluster.submit("sleep", 600, budget="lab/private", gpus=6, min_runtime="1h",
                                      name="private"), "running")
    cluster.allot("cancel", filler)
    for _ in range(3):
        cluster.submit("true", gpus=8, min_runtime="1h")
    cluster.submit("true", hold=True)
    expected = {
        "allot_jobs": 5, "allot_jobs_submitted_total": 6, "allot_voters_up": 3, "allot_ready": 1,
        'allot_pool_preemptions_total{pool="default"}': 1,
        'allot_pool_wait_seconds_bucket{pool="default",le="3600"}': 1,
        'allot_pool_wait_seconds_count{pool="default"}': 1,
        'allot_pool_capacity{pool="default",unit="gpus"}': 8,
        'allot_pool_held{pool="default",unit="gpus",work="allocated"}': 6,
        'allot_pool_jobs{pool="default",state="queued"}': 3,
        'allot_pool_jobs{pool="default",state="running"}': 1,
        'allot_pool_nodes{pool="default",state="up"}': 1,
        'allot_budget_share_ratio{pool="default",budget="lab"}': 0.5,
        'allot_budget_jobs_queued{pool="default",budget="team"}': 3,
    }
    cluster.kill(cluster.followers()[0])
    cluster.up()
    members, leader = cluster.members(), cluster.leader()
    for name in cluster.replicas:
        wanted = expected | {"allot_leader": name == leader}
        wait_until(lambda: wanted.items() <= scrape(members[name]["http"]).items(), wanted)
    series = scrape(members[leader]["http"])
    assert all(key.startswith("allot_") and not re.search("private|admin", key) for key in series)

    names = {key.split("{")[0] for key in series}
    assert set(re.findall(r"allot_\w+", (SHIPPED / "alerts.yml").read_text())) <= names
    assert names <= set(re.findall(r"allot_\w+", (ROOT / "docs/metrics.md").read_text()))


@needs_prometheus
def test_each_rule_has_a_test_that_passes():
    commands.run("promtool", "check", "config", SHIPPED / "prometheus.yml")
    commands.run("promtool", "test", "rules", SHIPPED / "alerts_test.yml")
    rules = set(re.findall(r"alert: (\w+)", (SHIPPED / "alerts.yml").read_text()))
    assert rules == set(re.findall(r"alertname: (\w+)", (SHIPPED / "alerts_test.yml").read_text()))


@needs_prometheus
def test_prometheus_scrapes_it_and_notices_a_replica_down(cluster, tmp_path):
    urls = [cluster.members()[name]["http"] for name in cluster.replicas]
    for url in urls:
        commands.run("promtool", "check", "metrics", input=fetch(url + "/metrics").body.decode())
    config = yaml.safe_load((SHIPPED / "prometheus.yml").read_text())
    config["global"] = {"evaluation_interval": "1s"}
    config["rule_files"] = [str(SHIPPED / "alerts.yml")]
    config["scrape_configs"][0] |= {
        "scrape_interval": "1s",
        "static_configs": [{"targets": [url.removeprefix("http://") for url in urls]}]}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    victim = cluster.followers()[0]
    cluster.kill(victim)

    def has_alert():
        query = urllib.parse.quote(f'ALERTS{{alertname="AllotReplicaDown",peer="{victim}"}}')
        try:
            reply = fetch(f"http://{address}/api/v1/query?query={query}")
        except ConnectionError:
            return False
        return reply.status == 200 and reply.json["data"]["result"]

    with open(tmp_path / "prometheus.log", "w") as log:
        prometheus = commands.spawn(
            "prometheus", "--config.file", tmp_path / "prometheus.yml", "--web.listen-address",
            address, "--storage.tsdb.path", tmp_path / "tsdb", stdout=log, stderr=subprocess.STDOUT)
    try:
        wait_until(has_alert, "Prometheus to raise the alert")
    finally:
        prometheus.terminate()
        prometheus.wait(PATIENCE)
