"""Runs `record` around a part of a test."""

import contextlib
import signal
from datetime import datetime, timezone
from pathlib import Path

import harness
import procfs
from agent_harness import is_serving, maps, wait_until

KNOWN_CALLS = harness.WORKLOADS / "known_calls"


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


AS_NOBODY = as_user(65534)


@contextlib.contextmanager
def recording(process, *options, path="asprof.data", ready=None):
    """Samples the process throughout the body, which begins once the file is there and `ready()`
    holds: by default, once the collector knows the JVM, if the process is one."""
    is_jvm = "/libjvm.so" in maps(process.pid)

    def is_known():
        return not is_jvm or any(each["java"] for each in harness.info(path)["processes"])

    ready = ready or is_known
    Path(path).unlink(missing_ok=True)
    collector = harness.Process([harness.ASPROF, "record", "-p", process.pid, "-f", path, *options])
    try:
        wait_until(lambda: not collector.alive() or (Path(path).exists() and ready()),
                   "the recording has begun")
        assert collector.alive(), collector.kill()
        yield collector
        collector.popen.send_signal(signal.SIGINT)
        assert collector.wait() == 0, collector.output
    finally:
        collector.kill()


def agent_recording(jvm, *options, path="asprof.data"):
    """Records with the agent, which is at work throughout the body."""
    def is_at_work():
        # The collector sends no signal until it has heard from the agent, which its file tells.
        return is_serving(jvm.pid) and any(
            (each["pid"], each["java"]) == (jvm.pid, "agent")
            for each in harness.info(path)["processes"])

    return recording(jvm, "--java", "agent", *options, path=path, ready=is_at_work)


def now():
    """The time, as --from and --to take it."""
    return datetime.now(timezone.utc).isoformat()


def await_probes(collector, has_breakpoints):
    """A breakpoint shows before its program is attached. The thread that sets it does not sleep
    between the two."""
    wait_until(has_breakpoints, "the breakpoints are set")
    busy = set(procfs.threads(collector.pid, "stat"))

    def has_each_slept():
        busy.intersection_update(task for task, state in procfs.states(collector.pid).items()
                                 if state in "RD")
        return not busy

    wait_until(has_each_slept, "their programs are attached")
