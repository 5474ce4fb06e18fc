"""Watches the agent in a JVM from outside, for the tests of attaching and of its events."""

import contextlib
import re
import time
from pathlib import Path

import harness
import procfs

AGENT = harness.BUILD / "libasprof-agent.so"


def wait_until(condition, what, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.01)


def maps(pid):
    return Path(f"/proc/{pid}/maps").read_text()


def agent_copies(pid):
    return maps(pid).count("/memfd:asprof-agent.")


def in_session(pid):
    return "/memfd:asprof-shared" in maps(pid)


def is_serving(pid):
    """Whether the agent has turned its events on: only then does it wait for its bell, the second
    word of its page, with a timeout and with the shared memory mapped."""
    mapped = maps(pid)
    bells = [hex(int(page, 16) + 4)
             for page in re.findall(r"^(\w+)-.*/memfd:asprof-agent\.", mapped, re.MULTILINE)]
    for task in procfs.threads_named(pid, "asprof-agent"):
        with contextlib.suppress(OSError):
            call = (task / "syscall").read_text().split()
            if len(call) > 4 and call[1] in bells and call[4] != "0x0":
                return "/memfd:asprof-shared" in mapped
    return False


def catches(pid, number):
    status = Path(f"/proc/{pid}/status").read_text()
    return bool(int(status.split("SigCgt:")[1].split()[0], 16) >> (number - 1) & 1)


def java_process(recording="asprof.data"):
    """What `info` says of the one JVM in the recording."""
    [process] = [each for each in harness.info(recording)["processes"] if each["java"]]
    return process


def use_cpu(process, seconds):
    """Waits until whatever has the `pid` of `process` has used that much more CPU time."""
    goal = harness.Process.cpu_seconds(process) + seconds
    wait_until(lambda: harness.Process.cpu_seconds(process) >= goal, "the process has run")


def assert_unharmed(jvm):
    assert jvm.alive(), jvm.kill()
    assert "Full thread dump" not in jvm.kill()
