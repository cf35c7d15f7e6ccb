"""Slurm: a primary and a backup slurmctld that share a directory, and one slurmd.

It neither replicates a job nor syncs it before it answers. There is no slurmdbd, so nothing is
accounted and the queue is first in, first out.
"""

import contextlib
import itertools
import os
import re
import shutil
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from isolation import has_root
from launcher import Command, closed_loop
from processes import daemon, run, wait_for
from system import PAYLOAD, SLOTS, Figures, Scheduler, fresh_name

CONTROLLERS = ("primary", "backup")
HOSTS = "127.0.0.1 localhost node\n127.0.0.2 primary\n127.0.0.3 backup\n"
SPLIT_JOBS = 5000
BACKUP_WATCHES_AFTER_S = 5

CONFIG = """\
ClusterName=bench
CommunicationParameters=NoCtldInAddrAny
SlurmUser=root
PluginDir={plugins}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmdPidFile={home}/slurmd.pid
DebugFlags=NO_CONF_HASH
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MaxJobCount=2000000
MaxArraySize=1000001
NodeName=node CPUs={slots}
PartitionName=main Nodes=node Default=YES
"""

# Log little, schedule as early as Slurm allows, and take over in seconds and not in two minutes.
PROFILE = """\
SlurmctldDebug=error
SlurmdDebug=error
MinJobAge=10
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,default_queue_depth={slots}
SlurmctldTimeout=1
"""
BACKUP_PROFILE = "MessageTimeout=1\n"  # How long it waits for a frozen primary to answer.

SBATCH = ["sbatch", "--parsable", "--output=/dev/null"]


def _plugins() -> Path:
    prefix = Path(str(shutil.which("slurmctld"))).parent.parent
    folders = [*prefix.glob("lib*/slurm*"), *prefix.glob("lib/*/slurm*")]
    return next(folder for folder in folders if (folder / "libslurmfull.so").exists())


@contextlib.contextmanager
def _libraries() -> Iterator[None]:
    """Programs that were only unpacked would look for theirs under /usr."""
    os.environ["LD_LIBRARY_PATH"] = str(_plugins())
    try:
        yield
    finally:
        del os.environ["LD_LIBRARY_PATH"]
        os.environ.pop("SLURM_CONF", None)


def _node_is_idle() -> bool:
    return run("sinfo", "-h", "-o%t").strip() == "idle"


class Slurm(Scheduler):
    name = "slurm"
    probe_interval_s = 0.1

    def __init__(self) -> None:
        self._home = Path()
        self._pids: dict[str, int] = {}
        self._cleanup = contextlib.ExitStack()

    def obstacle(self) -> str:
        for program in ("slurmctld", "slurmd", "slurmstepd", "sbatch", "munged"):
            if not shutil.which(program):
                return f"{program} is not on PATH"
        return "" if has_root() else "it needs root"

    def version(self) -> str:
        with _libraries():
            return "Slurm " + run("slurmctld", "-V").split()[1]

    def _configure(self, slots: int) -> None:
        home = self._home
        (home / "hosts").write_text(HOSTS)
        run("mount", "--bind", str(home / "hosts"), "/etc/hosts")
        self._cleanup.callback(run, "umount", "/etc/hosts")
        # Slurm resolves with AI_ADDRCONFIG, which fails if 127.0.0.1 is the only address.
        run("ip", "address", "replace", "127.0.0.2/8", "dev", "lo")
        self._cleanup.callback(socket.sethostname, socket.gethostname())
        socket.sethostname("node")
        # Cgroups are unused, but slurmd exits if it has to detect their version and cannot.
        (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        common = (CONFIG + PROFILE).format(home=home, slots=slots, plugins=_plugins())
        both = common + "".join(f"SlurmctldHost={host}\n" for host in CONTROLLERS)
        (home / "slurm.conf").write_text(both)
        for host in CONTROLLERS:
            # A controller stops any other that shares its pid file.
            own = f"SlurmctldPidFile={home}/{host}.pid\n" + BACKUP_PROFILE * (host == "backup")
            (home / f"{host}.conf").write_text(both + own)
            Path(self._target(host)).write_text(f"{common}SlurmctldHost={host}\n")
        (home / "state").mkdir()
        (home / "spool").mkdir()
        os.environ["SLURM_CONF"] = str(home / "slurm.conf")

    def _start(self, name: str, *argv: str) -> None:
        self._pids[name] = self._cleanup.enter_context(daemon(self._home / f"{name}.log", *argv))

    def _start_controller(self, host: str) -> None:
        """It takes its role from its host name."""
        self._start(host, "unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host,
                    "slurmctld", "-D", "-f", f"{self._home}/{host}.conf")
        wait_for(f"the {host}", lambda: run("env", f"SLURM_CONF={self._target(host)}",
                                            "scontrol", "ping").count("UP"))

    def _target(self, host: str) -> str:
        return str(self._home / f"to-{host}.conf")

    @contextlib.contextmanager
    def cluster(self, directory: Path, idle: bool = False, slots: int = SLOTS) -> Iterator[None]:
        self._home, self._pids = directory, {}
        with _libraries(), self._cleanup:
            self._configure(slots)
            run("mungekey", "--create", f"--keyfile={directory}/munge.key")
            # --force, or it wants every folder above its socket to be open to all users.
            self._start(
                "munged", "munged", "--foreground", "--force", "--num-threads=10",
                f"--socket={directory}/munge.socket",
                *(f"--{kind}-file={directory}/munge.{kind}" for kind in ("key", "pid", "seed")))
            wait_for("munged", (directory / "munge.socket").exists)
            self._start_controller("primary")
            self._start("node", "slurmd", "-D", "-d", str(shutil.which("slurmstepd")))
            wait_for("the node", _node_is_idle)
            if not idle:
                run("salloc", "--no-shell", f"--cpus-per-task={slots}")
            yield

    def replicas(self) -> dict[str, int]:
        return {self._target(host): self._pids[host] for host in CONTROLLERS if host in self._pids}

    def await_standby(self) -> None:
        """The backup runs only from now on: it is so eager that it might depose a busy primary."""
        self._start_controller("backup")
        time.sleep(BACKUP_WATCHES_AFTER_S)

    def write_command(self, target: str, name: str) -> Command:
        os.environ["SLURM_CONF"] = target
        return [*SBATCH, f"--job-name={name}", f"--wrap=true {PAYLOAD}"]

    def write(self, target: str, name: str, timeout_ms: int = 10000) -> None:
        run(*self.write_command(target, name), timeout=timeout_ms / 1000)

    def load(self, target: str, connections: int, seconds: float) -> Figures:
        commands = (self.write_command(target, fresh_name()) for _ in itertools.count())
        return closed_loop(commands, connections, seconds)

    def stored(self, target: str) -> set[str]:
        os.environ["SLURM_CONF"] = target
        return set(run("squeue", "--noheader", "--format=%j", "--states=all").split())

    def job_command(self, script: str, is_attached: bool = False) -> Command:
        return ["srun", "/bin/sh", "-c", script] if is_attached else [*SBATCH, f"--wrap={script}"]

    def await_idle(self) -> None:
        # The node's state is cheaper to ask for than the queue.
        wait_for("an idle Slurm", lambda: _node_is_idle() and not run("squeue", "--noheader"),
                 limit=600, pause=0.1)

    def succeeded(self) -> int:
        counters = dict(re.findall(r"Jobs (\w+): +(\d+)", run("sdiag")))
        return int(counters["completed"]) - int(counters["failed"])

    def queue_up(self, count: int) -> None:
        """One array, split into a record for each job: as many sbatch calls take many minutes."""
        job = run(*SBATCH, f"--array=1-{count}", f"--wrap=true {PAYLOAD}").strip()
        # The last keeps the array's own record. A change to all of them would split off none.
        for first in range(1, count, SPLIT_JOBS):
            last = min(first + SPLIT_JOBS, count) - 1
            run("scontrol", "update", f"JobId={job}_[{first}-{last}]", "Comment=split")
        if (records := len(set(run("squeue", "-h", "-r", "-tPD", "-o%A").split()))) != count:
            raise OSError(f"Slurm keeps {count} jobs in {records} records")

    def list_command(self) -> Command:
        return ["squeue", "--array"]

    def node_processes(self) -> list[int]:
        return [self._pids["node"]]
