"""A real Slurm cluster to compare with. It needs root and Debian's slurm-wlm and munge.

Its daemons, and every command run against it, are in network, mount and PID namespaces of their
own, with only loopback. Everything in them ends with the cluster.
"""

import os
import shutil
import stat
import subprocess

import pytest

from harness import commands
from harness.waiting import PATIENCE, wait_until

PROGRAMS = ("slurmctld", "slurmd", "sbatch", "munged", "mungekey", "unshare", "nsenter")
CONFIG = """\
ClusterName=peer
SlurmctldHost=control
SlurmUser=root
AuthInfo=socket={dir}/munge.socket
StateSaveLocation={dir}/state
SlurmctldPidFile={dir}/control.pid
SlurmdSpoolDir={dir}/spool-%n
SlurmdPidFile={dir}/%n.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1
SlurmdParameters=config_overrides
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_interval=1
GresTypes=gpu
NodeName=n[1-{nodes}] Port=[7001-{last_port}] CPUs={cpus} RealMemory={memory_mib} Gres=gpu:{gpus}
PartitionName=main Nodes=ALL Default=YES
"""


def require_slurm():
    """Skip the test where Slurm cannot be started."""
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        pytest.skip(f"needs Debian's slurm-wlm and munge: there is no {missing[0]}")
    if subprocess.run(["unshare", "--net", "--pid", "--fork", "true"],
                      capture_output=True).returncode:
        pytest.skip("Slurm needs root, for namespaces that have only loopback")


class Slurm:
    """Nodes n1, n2... in the partition `main`, each the size of one from `allot dev up`.

    Use it in a `with` statement. `config` is more lines for slurm.conf.
    """

    def __init__(self, directory, nodes=2, gpus=4, config=""):
        require_slurm()
        self.dir = directory
        self.nodes = [f"n{number + 1}" for number in range(nodes)]
        self._environment = {"SLURM_CONF": str(directory / "slurm.conf")}
        self._daemons = []
        (directory / "state").mkdir(parents=True)
        (directory / "slurm.conf").write_text(config + CONFIG.format(
            dir=directory, nodes=nodes, last_port=7000 + nodes, gpus=gpus,
            cpus=8 * gpus, memory_mib=65536 * gpus))
        # Cgroups are unused, but slurmd exits if it has to detect their version and cannot.
        (directory / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (directory / "gres.conf").write_text(f"Name=gpu File={directory}/gpu[0-{gpus - 1}]\n")
        (directory / "hosts").write_text("127.0.0.1 localhost\n127.0.0.2 control\n" + "".join(
            f"127.0.1.{number} {name}\n" for number, name in enumerate(self.nodes, 1)))
        for number in range(gpus):
            os.mknod(directory / f"gpu{number}", stat.S_IFCHR | 0o600, os.stat(os.devnull).st_rdev)

    def __enter__(self):
        # The shell is PID 1, which reaps orphans, until its input closes.
        self._holder = commands.spawn(
            "unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child", "bash", "-c",
            "echo ready; cat; true", stdin=subprocess.PIPE)
        try:
            assert self._holder.stdout.readline() == "ready\n"
            self._bring_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._holder.communicate(timeout=PATIENCE)
        for daemon in self._daemons:
            daemon.wait(PATIENCE)

    def _inside(self, cwd):
        there = f"/proc/{self._holder.pid}/ns"
        return ["nsenter", f"--net={there}/net", f"--uts={there}/uts", f"--mount={there}/mnt",
                f"--pid={there}/pid_for_children", "env", f"--chdir={cwd or self.dir}"]

    def run(self, *argv, cwd=None, env=None, **options):
        """Run a program beside the cluster, with the options of commands.run."""
        __tracebackhide__ = True
        return commands.run(
            *self._inside(cwd), *argv, env=self._environment | (env or {}), **options)

    def start(self, host, *argv):
        """Start a daemon that sees this as its host's name. Its output goes to HOST.out."""
        with open(self.dir / f"{host}.out", "a") as log:
            self._daemons.append(commands.spawn(
                *self._inside(None), "unshare", "--uts", "sh", "-c", 'hostname $0 && exec "$@"',
                host, *argv, env=self._environment, stdout=log, stderr=log))

    def _bring_up(self):
        self.run("ip", "link", "set", "lo", "up")
        # Slurm resolves with AI_ADDRCONFIG, which fails if 127.0.0.1 is the only address.
        self.run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        self.run("mount", "--bind", self.dir / "hosts", "/etc/hosts")
        self.run("hostname", "control")
        self.run("mungekey", "--create", f"--keyfile={self.dir}/munge.key")
        self.start("munge", "munged", "--foreground", "--force",
                   f"--socket={self.dir}/munge.socket",
                   *(f"--{kind}-file={self.dir}/munge.{kind}" for kind in ("key", "pid", "seed")))
        wait_until((self.dir / "munge.socket").exists, "munged")
        self.start("control", "slurmctld", "-D")
        wait_until(lambda: "UP" in self.run("scontrol", "ping", status=None).stdout, "slurmctld")
        for name in self.nodes:
            self.start(name, "slurmd", "-D", "-N", name)
        wait_until(lambda: self.run("sinfo", "-h", "-o%t").stdout == "idle\n", "Slurm's nodes")
