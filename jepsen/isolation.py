"""Private network, mount, IPC and PID namespaces.

Nothing inside can reach the machine's network. However the run ends, the kernel then ends every
process in them, and with those go the mounts, the loop devices and the hosts' namespaces.
"""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from jepsen.system import SuiteError, call, run

CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWPID, CLONE_NEWNET = 0x20000, 0x8000000, 0x20000000, 0x40000000
PR_SET_PDEATHSIG = 1
NICENESS = -10


def _exit_with(work: Callable[[], int]) -> NoReturn:
    status = 2
    try:
        status = work()
    except SuiteError as error:
        print(f"cannot run: {error}", file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)


def _status(waited: int) -> int:
    return os.WEXITSTATUS(waited) if os.WIFEXITED(waited) else 2


def _be_init(work: Callable[[], int]) -> int:
    call("prctl", PR_SET_PDEATHSIG, signal.SIGKILL)
    call("unshare", CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWNET)
    run("mount", "--make-rprivate", "/")
    run("mount", "-t", "proc", "proc", "/proc")
    # The checks on time mean more when other work on the machine yields to the cluster.
    os.setsid()
    with contextlib.suppress(OSError):
        os.nice(NICENESS)
        Path("/proc/self/autogroup").write_text(str(NICENESS))
    worker = os.fork()
    if not worker:
        _exit_with(work)
    while True:
        pid, waited = os.wait()
        if pid == worker:
            return _status(waited)


def run_isolated(work: Callable[[], int]) -> int:
    """Return the status that `work` returns, or 2 if it fails or is interrupted.

    This process can start no other afterwards.
    """
    call("unshare", CLONE_NEWPID)
    sys.stdout.flush()
    init = os.fork()
    if not init:
        _exit_with(lambda: _be_init(work))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: os.kill(init, signal.SIGKILL))
    return _status(os.waitpid(init, 0)[1])
