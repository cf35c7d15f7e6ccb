"""A cluster of real processes, made by `allot dev`."""

import itertools
import json
import os
import signal

import yaml

from harness import commands, processes
from harness.commands import BIN
from harness.recorder import Recorder
from harness.waiting import PATIENCE, wait_until


def flags(options):
    """{"min_runtime": "1s", "no_resume": True} as command-line flags. None and False give none."""
    words = []
    for name, value in options.items():
        if value is not None and value is not False:
            words += ["--" + name.replace("_", "-")] + ([] if value is True else [value])
    return words


class Cluster:
    """Replicas r1, r2... and nodes n1, n2..., with an administrator's client.yaml.

    The options are the flags of `allot dev up`. Commands run in `workdir`.
    """

    def __init__(self, directory, replicas=3, nodes=1, gpus=8, **options):
        self.dir = directory / "dev"
        self.workdir = directory / "work"
        self.workdir.mkdir(parents=True)
        self.config = self.dir / "client.yaml"
        self.options = {"replicas": replicas, "nodes": nodes, "gpus": gpus, **options}
        self.replicas = [f"r{number + 1}" for number in range(replicas)]
        self.nodes = [f"n{number + 1}" for number in range(nodes)]
        self._paused = {}
        self._started_by_hand = []
        self._serial = itertools.count(1)

    # Commands

    def allot(self, *arguments, **options):
        """Run `allot` as the administrator, with the options of commands.run."""
        __tracebackhide__ = True
        return commands.allot(*arguments, **{"config": self.config, "cwd": self.workdir} | options)

    def spawn(self, *arguments, **options):
        """Start `allot` in the background, and return its Popen."""
        defaults = {"config": self.config, "cwd": self.workdir}
        return commands.spawn(BIN / "allot", *arguments, **defaults | options)

    def json(self, *arguments, **options):
        """Run a reading command with --json, and parse what it prints."""
        __tracebackhide__ = True
        return json.loads(self.allot(*arguments, "--json", **options).stdout)

    def config_via(self, *replicas):
        """The administrator's client.yaml, naming only these replicas, in this order."""
        members = self.members()
        return self.config_with(replicas=[members[name]["address"] for name in replicas])

    def config_with(self, **changes):
        """A copy of the administrator's client.yaml with these settings changed."""
        settings = yaml.load(self.config.read_text(), yaml.BaseLoader) | changes
        return self.write_config(yaml.safe_dump(settings))

    def add_user(self, name, budget, *arguments):
        """Return the path of a new user's client.yaml."""
        result = self.allot("user", "add", name, "--budget", budget, *arguments)
        return self.write_config(result.stdout)

    def write_config(self, text):
        path = self.workdir / f"client-{next(self._serial)}.yaml"
        path.touch(mode=0o600)
        path.write_text(text)
        return path

    # Jobs

    def budgets(self, **weights):
        for path, weight in weights.items():
            self.allot("budget", "set", path, "--weight", weight)

    def submit(self, *command, budget="team", gpus=1, min_runtime="0", config=None, **options):
        """Submit a command and return its job's id. The other options become flags."""
        __tracebackhide__ = True
        words = flags({"budget": budget, "gpus": gpus, "min_runtime": min_runtime, **options})
        result = self.allot("submit", *words, "--", *command, config=config or self.config)
        return int(result.stdout)

    def recorder(self, **options):
        """A new Recorder, for `submit(*recorder.command)`."""
        return Recorder(self.workdir / f"recorder-{next(self._serial)}", **options)

    def job(self, job, **options):
        return self.json("status", job, **options)

    def wait_state(self, job, *states):
        """Return the job's status once it is in one of these states."""
        __tracebackhide__ = True

        def reached():
            status = self.job(job)
            if status["state"] in states:
                return status
            assert status["state"] in ("queued", "starting", "running", "stopping"), status
            return None

        return wait_until(reached, f"job {job} to be {' or '.join(states)}")

    # Processes

    def up(self):
        """Start whatever is not running, and return when every node can take work."""
        self.allot("dev", "up", "--dir", self.dir, *flags(self.options))

    def down(self):
        for name in list(self._paused):
            self.resume(name)
        for process in self._started_by_hand:
            process.terminate()
            process.wait(PATIENCE)
        self.allot("dev", "down", "--dir", self.dir)

    def server_config(self, replica):
        """The path of that replica's server.yaml."""
        return self.dir / replica / "server.yaml"

    def start(self, replica, *wrapper):
        """Start just this replica, under a wrapping command if given, and return its Popen."""
        with open(self.workdir / f"{replica}.log", "a") as log:
            self._started_by_hand.append(commands.spawn(
                *wrapper, BIN / "allot-server", "--config", self.server_config(replica),
                stdout=log, stderr=log))
        return self._started_by_hand[-1]

    def members(self):
        """What `allot dev status` says of each replica and node, by name."""
        status = self.json("dev", "status", "--dir", self.dir)
        return {member["name"]: member for member in status["replicas"] + status["nodes"]}

    def pid(self, name):
        return self.members()[name]["pid"]

    def address(self, replica):
        return self.members()[replica]["address"]

    def leader(self):
        """The name of the leader that a majority follows, once there is one."""
        return self.json("cluster", "status")["leader"]

    def followers(self):
        """Every replica but the leader, running or not."""
        leader = self.leader()
        return [name for name in self.replicas if name != leader]

    def kill(self, *names, signum=signal.SIGKILL):
        """End these replicas or executors together, and wait until they have gone."""
        members = self.members()
        processes.kill(*(members[name]["pid"] for name in names), signum=signum)
        for name in names:
            self._paused.pop(name, None)

    def kill_leader(self):
        """Send SIGKILL to the leader, and return its name."""
        leader = self.leader()
        self.kill(leader)
        return leader

    def pause(self, *names):
        members = self.members()
        for name in names:
            self._paused[name] = members[name]["pid"]
            processes.pause(self._paused[name])

    def resume(self, *names):
        for name in names:
            os.kill(self._paused.pop(name), signal.SIGCONT)
