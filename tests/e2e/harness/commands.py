"""Running the built programs."""

import os
import shlex
import subprocess
from pathlib import Path

from harness.waiting import PATIENCE

ROOT = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("ALLOT_BIN", ROOT / "build-tests/bin")).resolve()


def _environment(config, env):
    extra = {"ALLOT_CONFIG": str(config)} if config else {}
    return {**os.environ, **extra, **(env or {})}


def run(*argv, status=0, config=None, env=None, input="", timeout=PATIENCE, **options):
    """Run a program to its end and return its CompletedProcess, with text output.

    Fails unless it exits with `status`; None accepts any. `config` is a client.yaml, `env` adds to
    the environment, and the other options go to subprocess.run.
    """
    __tracebackhide__ = True
    argv = [str(argument) for argument in argv]
    result = subprocess.run(
        argv, env=_environment(config, env), input=input, timeout=timeout, capture_output=True,
        text=True, errors="replace", **options)
    assert status is None or result.returncode == status, (
        f"{shlex.join(argv)[:1000]}\nexited {result.returncode}, not {status}\n"
        f"stdout: {result.stdout[-4000:]}\nstderr: {result.stderr[-4000:]}")
    return result


def spawn(*argv, config=None, env=None, **options):
    """Start a program and return its Popen, by default with its text output on pipes."""
    defaults = {
        "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
        "text": True,
    }
    return subprocess.Popen(
        [str(argument) for argument in argv], env=_environment(config, env), **defaults | options)


def allot(*arguments, **options):
    """Run the `allot` command, with the options of `run`. It has no cluster without `config`."""
    __tracebackhide__ = True
    return run(BIN / "allot", *arguments, **options)
