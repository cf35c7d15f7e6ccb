"""`allot shell --name`: what comes back, from where, and what never reaches the cluster's log."""

import shutil
import stat

import pytest

from harness import BIN, commands, wait_until
from harness.nodes import wait_node_state
from harness.terminal import Terminal

pytestmark = pytest.mark.cluster(replicas=1, nodes=2, gpus=1)

DETACH = "\x1dd"
PROMPT = "ready> "
SECRET = "hunter" + "2-9f31"


class Person:
    def __init__(self, cluster, shell):
        self.cluster = cluster
        self.home = cluster.workdir / "home"
        self.home.mkdir()
        for name in (".bashrc", ".zshrc"):
            (self.home / name).write_text(
                f"PS1='{PROMPT}'; alias mv='mv -i'; set -o noclobber; export FROM_RC=1\n")
        self.env = {"SHELL": shell, "HOME": str(self.home), "XDG_STATE_HOME": "", "ZDOTDIR": "",
                    "TERM": "dumb", "DOOMED": "1"}
        self.opened = []

    def open(self, *arguments):
        self.terminal = Terminal(BIN / "allot", *arguments, config=self.cluster.config,
                                 cwd=self.cluster.workdir, env=self.env, size=(24, 500))
        self.opened.append(self.terminal)
        return self.terminal

    def sit(self, *arguments):
        self.open(*arguments).expect(PROMPT)

    def ask(self, command):
        self.terminal.type(f"{command}; echo \"<<\"$R\">>\"\n")
        answer = self.terminal.expect(r"<<([^\"\n]*)>>")[1]
        self.terminal.expect(PROMPT)
        return answer

    def folder(self):
        return next(self.home.glob(".local/state/allot/shells/*/*/work"))

    def move_site(self):
        """From now on the nodes see nothing that they wrote before."""
        for parcel in ("prompt", "files"):
            shutil.rmtree(self.folder() / parcel)


@pytest.fixture(params=["bash", "zsh"])
def person(request, cluster):
    person = Person(cluster, shutil.which(request.param))
    yield person
    for terminal in person.opened:
        terminal.close()


def add_pool(cluster, pool, node):
    cluster.allot("pool", "set", pool)
    config = cluster.write_config(
        cluster.allot("node", "add", node, "--pool", pool, "--gpus", 1,
                      "--spool", cluster.workdir / node).stdout
        + "pretend_gpus: true\nallow_root: true\ncgroup: none\n")
    with open(cluster.workdir / f"{node}.log", "w") as log:
        cluster._started_by_hand.append(
            commands.spawn(BIN / "allot-executor", "--config", config, stdout=log, stderr=log))
    wait_node_state(cluster, node, "up")


def test_a_named_shell_comes_back(cluster, person):
    place = cluster.workdir / "a b'c"
    place.mkdir()
    cluster.allot("node", "drain", "n2", "--reason", "later")
    person.sit("shell", "--budget", "team", "--name", "work", "--min-runtime", 0, "--grace", "30s")
    person.ask(f"cd \"{place}\"; export TOKEN={SECRET[:6]}''{SECRET[6:]} ODD=$'a\\n$(b)\\'' "
               "ALLOT_SHELL_SKIP='MY_*' MY_KEY=k CUDA_VISIBLE_DEVICES=7; unset DOOMED")
    person.ask('allot_save() { echo "$ALLOT_JOB_ID" >| "$ALLOT_SHELL_FILES/last"; '
               'head -c 700000 /dev/zero >| "$ALLOT_SHELL_FILES/big"; }; '
               'allot_restore() { WAS=$(cat "$ALLOT_SHELL_FILES/last"); }')
    refusal = cluster.allot("shell", "--budget", "team", "--name", "work", "--detach",
                            env=person.env, status=1)
    assert "`allot attach work` returns to it" in refusal.stderr

    # Preempted in the middle of a command, and back where no file is shared.
    person.terminal.type("sh -c 'echo begun$$; exec sleep 321'\n")
    person.terminal.expect(r"begun\d")
    cluster.submit("sleep", 300, min_runtime="1h")
    person.terminal.expect(PROMPT)
    person.terminal.type("exit\n")
    person.terminal.expect("`allot attach work` brings this shell back")
    assert cluster.job(1)["state"] == "preempted"
    assert stat.S_IMODE(person.folder().stat().st_mode) == 0o700
    person.move_site()
    cluster.allot("node", "resume", "n2")
    person.sit("attach", "work")
    assert cluster.job(3)["attempts"][0]["nodes"] == ["n2"]
    assert person.ask("R=$PWD") == str(place)
    assert person.ask("R=$(printf %s \"$ODD\" | tr '\\n' N)") == "aN$(b)'"
    assert person.ask(f"[ $TOKEN = {SECRET[:5]}''{SECRET[5:]} ]; R=$?") == "0"
    assert person.ask("R=$WAS,${DOOMED-gone},${MY_KEY-gone},$FROM_RC,$CUDA_VISIBLE_DEVICES") == (
        "1,gone,gone,1,0")
    assert person.ask('R=$(wc -c < "$ALLOT_SHELL_FILES/big")') == "700000"
    assert person.ask("R=$(fc -l -30 | grep -c 'sleep 32[1]')") == "1"

    # Stopped while nobody is attached: the node's own copy is the newer.
    person.terminal.type(DETACH)
    assert person.terminal.wait() == 0
    cluster.allot("cancel", 3)
    cluster.wait_state(3, "cancelled")
    person.sit("attach", "work")
    assert person.ask("R=$WAS,$ALLOT_JOB_ID") == "3,4"

    # Its node dies with no notice, and it returns in another pool.
    person.ask("export LATE=kept-$ALLOT_JOB_ID")
    wait_until(lambda: b"kept-4" in (person.folder() / "prompt.copy").read_bytes(), "the copy")
    add_pool(cluster, "west", "w1")
    person.terminal.type(DETACH)
    person.terminal.wait()
    cluster.kill("n2")
    cluster.allot("node", "remove", "n2", "--force", "--reason", "it burned")
    person.move_site()
    person.sit("attach", "work")
    assert cluster.job(5)["pool"] == "west"
    assert person.ask("R=$LATE,$PWD") == f"kept-4,{place}"

    assert not [path for path in (cluster.dir / "r1").rglob("*")
                if path.is_file() and SECRET.encode() in path.read_bytes()]
    person.ask("allot_forget")
    person.terminal.type("exit\n")
    assert person.terminal.wait() == 0
    assert not list(person.home.glob(".local/state/allot/shells/*/*/*"))
    person.open("attach", "work").expect("you have no shell named work")


def test_a_time_limit_runs_the_save_hook_at_an_idle_prompt(cluster, person):
    with open(person.home / ".bashrc", "a") as bash, open(person.home / ".zshrc", "a") as zsh:
        for file in (bash, zsh):
            file.write("allot_save() { export SAVED=by-$ALLOT_JOB_ID; echo hooked; }\n")
    wrong = cluster.allot("shell", "--budget", "team", "--name", 7, "--detach", env=person.env,
                          status=2)
    assert "would be taken for a job's id" in wrong.stderr
    person.open("shell", "--budget", "team", "--name", "work", "--time", "1s", "--grace", "10m")
    person.terminal.expect("hooked")
    person.terminal.type("exit\n")
    person.terminal.expect("brings this shell back")
    assert cluster.job(1)["attempts"][0]["outcome"] == "timed_out"
    person.move_site()
    person.sit("shell", "--budget", "team", "--name", "work")
    assert person.ask("R=$SAVED") == "by-1"
    # A script that was sourced may leave these on.
    assert person.ask("set -eu; export R=strict") == person.ask(":") == "strict"


@pytest.mark.parametrize("person", ["bash"], indirect=True)
def test_files_that_are_too_large_stay_behind_and_the_rest_is_copied(person):
    person.sit("shell", "--budget", "team", "--name", "work")
    # Links take no room in the folder, and 512 bytes each in an archive.
    person.ask('allot_save() { cd "$ALLOT_SHELL_FILES"; truncate -s 16000K a; '
               "seq 2000 | sed 's,^,/,' | xargs ln -s -t .; export LATE=yes; }")
    person.terminal.type("exit 3\n")
    person.terminal.expect("holds too much to copy")
    assert person.terminal.wait() == 3
    assert b"export LATE=yes" in (person.folder() / "prompt.copy").read_bytes()
    assert not (person.folder() / "files.copy").exists()
