"""The fixtures of the end-to-end tests."""

import contextlib
import ctypes
import itertools
import os
import subprocess

import pytest

pytest.register_assert_rewrite("harness")

from harness import Cluster, processes  # noqa: E402

CLONE_NEWNET = 0x40000000
LOG_LINES_SHOWN = 60


@pytest.fixture(scope="session", autouse=True)
def private_loopback():
    """Where allowed, keep other programs from taking the port of a replica that is down."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """Hide the user's own settings, end what the test started, and fail on a sanitizer's report."""
    for name in [name for name in os.environ if name.startswith("ALLOT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "no-config"))
    monkeypatch.setenv(processes.OWNER_VARIABLE, str(tmp_path))
    # A shim has no stderr, so its failed assertion shows only as an abort.
    monkeypatch.setenv("ASAN_OPTIONS", f"log_path={tmp_path}/sanitizer:handle_abort=1")
    monkeypatch.setenv("UBSAN_OPTIONS", f"log_path={tmp_path}/sanitizer:print_stacktrace=1")
    yield
    processes.kill_all_under(tmp_path)
    reports = [path.read_text(errors="replace") for path in tmp_path.glob("sanitizer.*")]
    # Assertions go to stderr, as do the reports of a process that lacks those variables.
    for path in tmp_path.rglob("*.log"):
        text = path.read_text(errors="replace")
        if any(sign in text for sign in ("Sanitizer", "runtime error:", "internal error at")):
            reports.append(f"{path}:\n{text[-8000:]}")
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture
def make_cluster(sandbox, tmp_path):
    """A function that starts a Cluster with its options. Each is stopped after the test."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as cleanup:
        def make(**options):
            cluster = Cluster(tmp_path / f"c{next(numbers)}", **options)
            # An orderly stop is what lets LeakSanitizer look at the daemons.
            cleanup.callback(cluster.down)
            cluster.up()
            return cluster

        yield make


@pytest.fixture
def cluster(request, make_cluster):
    """Three replicas, one node of 8 GPUs and a budget called `team`.

    Change the first two with @pytest.mark.cluster(nodes=2, ...). A test that also takes the
    `replicas` fixture, or is parametrized by that name, gets that many.
    """
    options = {}
    for marker in reversed(list(request.node.iter_markers("cluster"))):
        options.update(marker.kwargs)
    if "replicas" in request.fixturenames:
        options["replicas"] = request.getfixturevalue("replicas")
    cluster = make_cluster(**options)
    cluster.budgets(team=1)
    return cluster


@pytest.fixture(params=[3, 5])
def replicas(request):
    return request.param


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Show the end of every daemon's log beside a failure."""
    report = (yield).get_result()
    directory = getattr(item, "funcargs", {}).get("tmp_path")
    if report.failed and directory:
        for path in sorted(directory.rglob("*.log")):
            lines = path.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
            if lines:
                report.sections.append((str(path), "\n".join(lines)))
