"""A file system that a test can make hang, in a host of its own."""

import sys
from pathlib import Path

import harness
from agent_harness import wait_until
from namespace import words
from recorder import KNOWN_CALLS


def mount(host, folder, *environment):
    """Returns the server's pid. It dies with the host, which aborts whatever waits for it."""
    if not Path("/dev/fuse").exists():
        harness.cannot_run("there is no /dev/fuse")
    Path(folder).mkdir()
    server = Path(__file__).with_name("fuse_server.py")
    return host.start(
        words("exec", "env", *environment, sys.executable, server, folder, KNOWN_CALLS))


def freeze(host, pid):
    host.run(f"kill -STOP {pid}")
    wait_until(lambda: "stopped" in host.run(f"grep State /proc/{pid}/status"), "it has stopped")
