"""Finding and ending the processes that a test started, daemons included."""

import contextlib
import os
import signal
from pathlib import Path

from harness.waiting import wait_until

# Holds the test's own directory. Daemons and jobs inherit it, wherever they are reparented.
OWNER_VARIABLE = "E2E_TEST_DIRECTORY"


def _read(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def _thread_states(pid):
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return set()
    lines = filter(None, (_read(pid, f"task/{thread}/stat") for thread in threads))
    return {line.rpartition(b")")[2].split()[0].decode() for line in lines}


def is_running(pid):
    """Whether the process still holds its files and sockets, which a zombie does not."""
    return bool(_thread_states(pid) - {"Z", "X"})


def kill(*pids, signum=signal.SIGKILL):
    """Signal all the processes at once, then wait until they have gone."""
    assert all(pid > 1 for pid in pids)
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signum)
    wait_until(lambda: not any(map(is_running, pids)), f"the end of processes {pids}")


def pause(pid):
    """Send SIGSTOP, and wait until every thread has stopped."""
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: _thread_states(pid) == {"T"}, f"process {pid} to stop")


def started_under(directory):
    """The processes of the test that owns `directory`.

    A shim has a clean environment, but its arguments or working directory are in its spool.
    """
    inherited = f"{OWNER_VARIABLE}={directory}\0".encode()
    inside = f"{directory}/"

    def is_ours(pid):
        if inherited in _read(pid, "environ"):
            return True
        with contextlib.suppress(OSError):
            if Path(os.readlink(f"/proc/{pid}/exe")).name.startswith("allot"):
                place = f"{os.readlink(f'/proc/{pid}/cwd')}/"
                return place.startswith(inside) or inside.encode() in _read(pid, "cmdline")
        return False

    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return [pid for pid in pids if pid != os.getpid() and is_ours(pid)]


def kill_all_under(directory):
    """Repeats, since a process may fork between the look and the kill."""
    def none_left():
        pids = started_under(directory)
        kill(*pids)
        return not pids

    wait_until(none_left, f"the end of every process under {directory}")
