"""`allot shell`, `attach` and `exec`, on a pseudo-terminal and on pipes."""

import os
import random
import signal
import subprocess

import pytest

from harness import BIN, PATIENCE, is_running, wait_until
from harness.terminal import Terminal

pytestmark = pytest.mark.cluster(replicas=1)

DETACH = "\x1dd"
PROMPT = "ready> "
ENVIRONMENT = {"SHELL": "/bin/sh", "PS1": PROMPT, "TERM": "dumb"}


@pytest.fixture
def on_terminal(cluster):
    opened = []

    def start(*arguments, config=None, **options):
        opened.append(Terminal(BIN / "allot", *arguments, config=config or cluster.config,
                               cwd=cluster.workdir, env=ENVIRONMENT, **options))
        return opened[-1]

    yield start
    for terminal in opened:
        terminal.close()


@pytest.fixture
def shell(on_terminal):
    def start(*arguments, **options):
        terminal = on_terminal("shell", "--budget", "team", *arguments, **options)
        terminal.expect(PROMPT)
        return terminal

    return start


def ask(terminal, command):
    """Run a command at the prompt, and return the line that it prints."""
    terminal.type(f"echo \"<<\"$({command})\">>\"\n")
    answer = terminal.expect(r"<<([^\"\n]*)>>")[1]
    terminal.expect(PROMPT)
    return answer


def sleeper(cluster, **options):
    job = cluster.submit("sleep", 300, **options)
    cluster.wait_state(job, "running")
    return job


def test_a_shell_is_a_real_terminal(cluster, shell):
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])  # As a parent may leave it.
    terminal = shell("--gpus", 2, size=(31, 111))
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    assert ask(terminal, "stty size </dev/tty; echo $CUDA_VISIBLE_DEVICES") == "31 111 0,1"
    terminal.resize(40, 100)
    wait_until(lambda: ask(terminal, "stty size") == "40 100", "the new size")

    terminal.type("sh -c 'echo bus$$y; exec sleep 300'\n")
    pid = int(terminal.expect(r"bus(\d+)y")[1])
    terminal.type("\x03")
    terminal.expect(PROMPT)
    assert not is_running(pid)

    terminal.type("od -An -c\n\x1d\x1d\x1dx\n\x04")
    terminal.expect(r"035 035   x")
    terminal.type("exit 7\n")
    assert terminal.wait() == 7
    assert cluster.job(1)["exit_code"] == 7
    assert "<<40 100>>" in cluster.allot("logs", 1).stdout


def test_detach_attach_and_take_over(cluster, shell, on_terminal):
    first = shell()
    first.type("kept=yes; printf '\\033[?1049;25h\\033[?25l'; until [ -e go ]; do sleep 0.02; done;"
               " seq 200000; touch done\n")
    first.expect("\x1b\\[\\?25l")
    first.type(DETACH)
    assert first.wait() == 0
    first.expect("\x1b\\[\\?25h\x1b\\[\\?1049l(?s:.*)allot attach 1")

    (cluster.workdir / "go").touch()
    wait_until((cluster.workdir / "done").exists, "output to pass with nobody attached")
    second = on_terminal("attach", 1, size=(50, 90))
    second.expect("200000\r\n" + PROMPT)
    assert ask(second, "echo $kept; stty size") == "yes 50 90"

    third = on_terminal("attach", 1)
    third.expect(PROMPT)
    assert second.wait() == 1
    second.expect("attached elsewhere")
    third.type("exit\n")
    assert third.wait() == 0
    assert "has ended" in cluster.allot("attach", 1, status=1).stderr


@pytest.mark.parametrize("signum, status", [
    (signal.SIGTERM, 128 + signal.SIGTERM), (signal.SIGHUP, 128 + signal.SIGHUP),
    (signal.SIGXCPU, -signal.SIGXCPU)])
def test_a_signal_restores_the_terminal_and_spares_the_job(cluster, shell, signum, status):
    terminal = shell()
    assert terminal.modes() != terminal.first_modes
    terminal.process.send_signal(signum)
    assert terminal.wait() == status
    assert cluster.job(1)["state"] == "running"


@pytest.mark.cluster(replicas=3)
def test_a_shell_survives_its_relay_the_leader_and_the_executor(cluster, shell):
    leader = cluster.leader()
    terminal = shell(config=cluster.config_via(leader, *cluster.followers()))
    pid = ask(terminal, "echo $$")
    cluster.kill(leader, "n1")
    terminal.type("count=$((count + 1))\n")
    cluster.up()
    assert ask(terminal, "echo $$ $count") == f"{pid} 1"

    cluster.kill(*cluster.replicas)
    terminal.type(DETACH)
    assert terminal.wait() == 0
    cluster.up()


def test_warnings_come_before_a_preemption(cluster, on_terminal):
    cluster.budgets(other=100)
    terminal = on_terminal("shell", "--budget=team", "--gpus=8", "--min-runtime=0", "--grace=30s")
    terminal.expect("job 1 is not protected")
    terminal.type("sh -c 'trap \"echo sa\"\"ved; exit\" TERM; echo bu\"\"sy;"
                  " while :; do sleep 0.02; done'\n")
    terminal.expect("busy")
    newcomer = cluster.submit("true", budget="other", gpus=8, min_runtime="1m")
    terminal.expect("has its stop notice, and is killed in")
    wait_until(lambda: "saved" in cluster.allot("logs", 1).stdout, "the command's checkpoint")
    terminal.type(DETACH)
    assert terminal.wait() == 0
    cluster.allot("wait", newcomer)
    assert cluster.job(1)["attempts"][0]["exit_code"] == 128 + signal.SIGHUP
    assert cluster.job(1)["state"] == "preempted"


def test_the_notice_reaches_a_pipeline_whose_first_command_has_ended(cluster, shell):
    terminal = shell("--grace=10m")
    terminal.type("true | sh -c 'trap \"echo sa\"\"ved; exit\" TERM; cat; echo bu\"\"sy;"
                  " while :; do sleep 0.02; done'\n")
    terminal.expect("busy")
    cluster.allot("cancel", 1)
    terminal.expect("saved")


def test_the_end_of_the_protection_is_announced(on_terminal):
    terminal = on_terminal("shell", "--budget=team", "--min-runtime=1s")
    terminal.expect("job 1 is no longer protected")


def test_a_short_command_and_one_that_cannot_run(on_terminal):
    terminal = on_terminal("shell", "--budget=team", "--", "sh", "-c", "tty; exit 3")
    assert terminal.wait() == 3
    assert terminal.screen.count("/dev/pts/") == 1
    terminal = on_terminal("shell", "--budget=team", "--", "no\x1b[2Jthing")
    assert terminal.wait() == 127
    terminal.expect(r'on n1: cannot run "no\\x1b\[2Jthing": No such file')


def test_ctrl_c_in_the_queue_cancels(cluster, on_terminal):
    terminal = on_terminal("shell", "--budget=team", "--hold")
    terminal.expect("job 1 is queued")
    terminal.type("\x03")
    assert terminal.wait() == 125
    assert cluster.job(1)["state"] == "cancelled"


@pytest.mark.cluster(replicas=1, nodes=2)
def test_exec_has_the_jobs_setting_on_each_rank(cluster, on_terminal):
    job = sleeper(cluster, nodes=2, gpus=4, env="PS1=" + PROMPT)
    show = "echo $ALLOT_NODE_RANK $CUDA_VISIBLE_DEVICES $X $PWD; [ -t 0 ] || echo no >&2; exit 9"
    result = cluster.allot("exec", job, "--rank=1", "--env=X=x", "--", "sh", "-c", show, status=9)
    assert (result.stdout, result.stderr) == (f"1 0,1 x {cluster.workdir}\n", "no\n")

    terminal = on_terminal("exec", job, "--", "sh", size=(33, 77))
    terminal.expect(PROMPT)
    assert ask(terminal, "stty size; echo $TERM $ALLOT_NODE_RANK") == "33 77 dumb 0"
    pid = int(ask(terminal, "echo $$"))
    terminal.type(DETACH)
    assert terminal.wait() == 128 + signal.SIGHUP
    wait_until(lambda: not is_running(pid), "the hang-up")

    assert "on n1: cannot run" in cluster.allot("exec", job, "--", "nothing", status=127).stderr
    assert "no rank 2" in cluster.allot("exec", job, "--rank=2", status=1).stderr
    assert "has no terminal" in cluster.allot("attach", job, status=1).stderr
    assert "is queued" in cluster.allot("exec", cluster.submit("true", hold=True), status=1).stderr
    assert cluster.job(job)["state"] == "running"


@pytest.mark.cluster(replicas=3)
def test_pipes_are_exact_through_failures(cluster):
    job = sleeper(cluster)
    dice = random.Random(1)
    leader = cluster.leader()
    process = cluster.spawn(
        "exec", job, "--", "sh", "-c", "echo >>starts; exec tee /dev/stderr", text=False,
        stdin=subprocess.PIPE, stderr=open(cluster.workdir / "err", "wb"),
        config=cluster.config_via(leader, *cluster.followers()))
    sent = b""
    for fault in (lambda: cluster.pause(leader), lambda: cluster.kill(leader, "n1")):
        piece = dice.randbytes(200_000)
        process.stdin.write(piece)
        process.stdin.flush()
        assert process.stdout.read(len(piece)) == piece
        sent += piece
        fault()
    cluster.up()
    rest = dice.randbytes(3_000_000)
    assert process.communicate(rest, timeout=PATIENCE)[0] == rest
    assert (cluster.workdir / "err").read_bytes() == sent + rest
    assert (process.returncode, (cluster.workdir / "starts").read_text()) == (0, "\n")


def test_exec_forwards_signals_and_dies_with_the_job(cluster):
    job = sleeper(cluster)
    script = "trap 'echo got' USR1; echo $$; while :; do sleep 0.02; done 2>/dev/null"
    first, second, unread = (cluster.spawn("exec", job, "--", *command) for command in (
        ["sh", "-c", script], ["sh", "-c", script], ["sh", "-c", "echo $$; exec yes"]))
    pids = [int(process.stdout.readline()) for process in (first, second, unread)]
    first.send_signal(signal.SIGUSR1)
    assert first.stdout.readline() == "got\n"
    first.terminate()
    assert first.wait(PATIENCE) == 128 + signal.SIGTERM
    unread.stdout.close()
    assert unread.wait(PATIENCE) == 128 + signal.SIGPIPE
    wait_until(lambda: not is_running(pids[2]), "the hang-up")

    cluster.allot("cancel", job)
    assert "ended on n1, and the command with it" in second.communicate(timeout=PATIENCE)[1]
    assert second.returncode == 128 + signal.SIGKILL
    assert not any(map(is_running, pids))


@pytest.mark.skipif(os.geteuid() != 0, reason="running jobs as another user needs root")
def test_only_the_owner_or_an_administrator_enters_and_as_the_owner(cluster, on_terminal):
    owner = cluster.add_user("owner", "team", "--unix-user", "nobody")
    stranger = cluster.add_user("stranger", "team", "--unix-user", "nobody")
    job = int(cluster.allot("shell", "--budget=team", "--chdir=/", "--detach", config=owner,
                            env=ENVIRONMENT).stdout)
    terminal = on_terminal("attach", job, config=owner)
    terminal.expect(PROMPT)
    inside = "id -un; stat -Lc %U /dev/stdin; md5sum </proc/self/cgroup; ls /proc/self/fd"
    seen = ask(terminal, inside).split()
    assert seen[:2] == ["nobody", "nobody"] and seen[-4:] == ["0", "1", "2", "3"]
    for config in (owner, cluster.config):
        assert cluster.allot("exec", job, "--", "sh", "-c", inside, config=config
                             ).stdout.split() == seen

    refusal = cluster.allot("exec", job, "--", "true", config=stranger, status=1)
    assert "only its owner, owner, or an administrator may enter" in refusal.stderr
    intruder = on_terminal("attach", job, config=stranger)
    assert intruder.wait() == 1
    intruder.expect("only its owner")
    assert ask(terminal, "echo still") == "still"


@pytest.mark.cluster(replicas=1, nodes=3)
def test_each_rank_has_a_terminal_and_the_first_ends_the_job(cluster, shell, on_terminal):
    first = shell("--nodes=3", "--grace=15m")
    second = on_terminal("attach", 1, "--rank=1")
    second.expect(PROMPT)
    assert ask(second, "echo $ALLOT_NODE_RANK") == "1"
    second.type("exit 0\n")
    assert second.wait() == 0
    assert ask(first, "echo $ALLOT_NODE_RANK") == "0"
    first.type("exit 0\n")
    assert first.wait() == 0
    assert (cluster.job(1)["state"], cluster.job(1)["exit_code"]) == ("succeeded", 0)
