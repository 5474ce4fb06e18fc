"""A host of a test's own: a PID and mount namespace, in which recording everything is harmless.

PYTEST_DONT_REWRITE
"""

import contextlib
import re
import shlex
import uuid
from pathlib import Path

import pytest

import harness
import procfs
from agent_harness import wait_until

NESTED = shlex.join(harness.NEW_PID_NAMESPACE)
both_samplers = pytest.mark.parametrize("sampler", ["bpf", "perf"])


def words(*command):
    return shlex.join(map(str, command))


def container_script(jdk, setup, runner):
    """For a new mount namespace: runs `setup`, then becomes a JVM that runs Split.

    `setup` may mount a new /tmp, so the workloads, and a JDK that is there, are mounted elsewhere.
    """
    program = jdk.tool("java")
    if jdk.home.is_relative_to("/tmp"):
        setup, program = f"mount --bind {words(jdk.home)} /srv; {setup}", "/srv/bin/java"
    java = words(*runner, program, "-cp", "/mnt", "Split", 600)
    return f"mount --bind -o ro {words(harness.WORKLOADS)} /mnt; cd /; {setup}; exec {java}"


def recorder_pid(start_output):
    return int(re.search(r"\(pid (\d+)\)", start_output)[1])


class Host:
    """The shell that is the namespace's pid 1. `asprof-sys` is on its PATH."""

    def __init__(self, *unshare_options):
        self.shell = harness.Process([*harness.NEW_PID_NAMESPACE, *unshare_options, "bash"])
        self.run(harness.OWN_COUNTERS)
        self.run(f"asprof-sys() {{ {words(harness.ASPROF)} \"$@\"; }}; "
                 f"export ASPROF_RUN_DIR={words(Path.cwd() / 'run')}")

    def run(self, script, status=0):
        """Returns what the script printed."""
        begin = len(self.shell.output)
        self.shell.send(f"{{ {script}\n}} </dev/null; echo \"\n@status $?\"")
        end = self.shell.expect(r"@status (\d+)")
        output = self.shell.output[begin:end.start() - 1]
        assert status is None or int(end[1]) == status, f"{script}\n{output}"
        return output

    def start(self, script):
        """Returns the pid of the background script, once that has printed `ready`."""
        log = Path(f"{uuid.uuid4()}.out")
        log.touch()
        pid = int(self.run(f"{{ {script}; }} >{log} 2>&1 & echo $!"))
        wait_until(lambda: "ready" in log.read_text(), f"'{script}' is ready")
        return pid

    def child_of(self, pid):
        return int(self.run(f"cat /proc/{pid}/task/{pid}/children"))

    def cpu_seconds(self, pid):
        return procfs.cpu_seconds(self.run(f"cat /proc/{pid}/stat"))

    def use_cpu(self, pid, seconds):
        goal = self.cpu_seconds(pid) + seconds
        wait_until(lambda: self.cpu_seconds(pid) >= goal, "the process has run")

    @contextlib.contextmanager
    def recording(self, *options):
        """Records into asprof.data throughout the body, which gets the collector's pid."""
        started = self.run(words("nice", "-n", -15, harness.ASPROF, "start", *options))
        # On a busy machine the collector must still reach a short-lived target before its end. A
        # session's niceness, where the kernel has that, comes before its threads'.
        self.run(f"echo -15 >/proc/{recorder_pid(started)}/autogroup", status=None)
        yield recorder_pid(started)
        self.run("asprof-sys stop")

    def close(self):
        self.shell.kill()


@pytest.fixture
def host(root):
    """A test module gets it with `pytest_plugins = ["namespace"]`."""
    started = Host()
    yield started
    started.close()


def processes_named(name, recording="asprof.data"):
    return [each for each in harness.info(recording)["processes"] if each["name"] == name]
