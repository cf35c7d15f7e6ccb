"""Waiting for conditions, so that no test depends on how fast the machine is."""

import time

# Seconds. Only a hang should reach this, even under a sanitizer on a busy machine.
PATIENCE = 60


def wait_until(condition, what, timeout=PATIENCE):
    """Return the first true value of condition(); fail, naming `what`, if none comes in time."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(pause)
        pause = min(2 * pause, 0.2)
    return value


def holds_for(seconds, condition, what):
    """Fail if condition() is false at any look during the next `seconds`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        last_look = time.monotonic() >= deadline
        assert condition(), f"expected for {seconds} s that {what}"
        if last_look:
            return
        time.sleep(0.1)
