"""Private network, mount, UTS and PID namespaces for a benchmark.

The only interface is loopback, and everything that was started ends when the PID namespace does.
State is written under $TMPDIR, which must be on a real disk.
"""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from processes import run

ROOT_VARIABLE = "BENCH_ROOT"
SYNC_VARIABLE = "BENCH_SYNC_MS"
SYNC_MS_MAX = 1000


def _run_again_inside(sync_ms: int) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="bench-") as root:
        if run("stat", "--file-system", "--format=%T", root).strip() in ("tmpfs", "ramfs"):
            sys.exit("a sync costs nothing in memory: set TMPDIR to a directory on a real disk")
        unshare = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        if os.geteuid():
            unshare.append("--map-root-user")
        # The shell stays as PID 1 to reap the orphans that daemons and job launchers leave.
        init = ["bash", "-c", '"$@"; exit $?', "init"]
        environment = {"PATH": os.environ["PATH"], "HOME": root, ROOT_VARIABLE: root}
        if sync_ms:
            init += ["allot-slow-sync", str(sync_ms)]
            environment[SYNC_VARIABLE] = str(sync_ms)
        return subprocess.call([*unshare, *init, sys.executable, "-B", *sys.argv], env=environment)


def has_root() -> bool:
    """False where a user namespace only lends the name."""
    return Path("/proc/self/setgroups").read_text() == "allow\n"


def enter(keeps_cgroups: bool, syncs_ms: Sequence[int] = (0,)) -> int:
    """Return only in a copy of this program that runs in isolation, in an empty directory.

    One copy runs after another for each delay that is added to syncs, and gets that delay back.
    """
    if ROOT_VARIABLE not in os.environ:
        statuses = [_run_again_inside(sync_ms) for sync_ms in syncs_ms]
        sys.exit(next(filter(None, statuses), 0))
    if os.getppid() != 1:
        sys.exit(f"{ROOT_VARIABLE} is internal; unset it")
    os.chdir(os.environ[ROOT_VARIABLE])
    os.environ["PWD"] = os.getcwd()
    run("ip", "link", "set", "lo", "up")
    # Hide the host's cgroups, so that no system alters them and none pays for using them.
    if not keeps_cgroups and os.path.ismount("/sys/fs/cgroup"):
        if has_root():
            run("umount", "--recursive", "/sys/fs/cgroup")
        else:
            run("mount", "-t", "tmpfs", "-o", "ro", "none", "/sys/fs/cgroup")
    return int(os.environ.pop(SYNC_VARIABLE, 0))


def busy_cpu_seconds() -> float:
    """Of the whole machine, interrupts included."""
    ticks = list(map(int, Path("/proc/stat").read_text().split()[1:8]))
    return (sum(ticks[:3]) + sum(ticks[5:])) / os.sysconf("SC_CLK_TCK")


def foreign_cpu_seconds() -> float:
    """The machine's busy time, less that of this benchmark's finished processes."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    orphans = sum(map(int, Path("/proc/1/stat").read_text().split()[15:17]))
    return (user + nice + system - orphans) / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])
