"""Runs `record` around a part of a test."""

import contextlib
import signal
from datetime import datetime, timezone
from pathlib import Path

import harness
from agent_harness import wait_until

KNOWN_CALLS = harness.WORKLOADS / "known_calls"
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@contextlib.contextmanager
def recording(process, *options, path="asprof.data"):
    """Samples the process throughout the body, which begins once the collector knows it."""
    collector = harness.Process([harness.ASPROF, "record", "-p", process.pid, "-f", path, *options])
    is_jvm = "/libjvm.so" in Path(f"/proc/{process.pid}/maps").read_text()

    def is_ready():
        if not collector.alive():
            return True
        if not Path(path).exists():
            return False
        return not is_jvm or any(each["java"] for each in harness.info(path)["processes"])

    try:
        wait_until(is_ready, "the recording has begun")
        assert collector.alive(), collector.kill()
        yield collector
        collector.popen.send_signal(signal.SIGINT)
        assert collector.wait() == 0, collector.output
    finally:
        collector.kill()


def now():
    """The time, as --from and --to take it."""
    return datetime.now(timezone.utc).isoformat()
