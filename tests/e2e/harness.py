"""Runs the program and its targets for the end-to-end tests.

Every process that a test profiles is one that it started.
"""

import collections
import contextlib
import functools
import glob
import json
import os
import re
import select
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

import procfs

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build"))
ASPROF = Path(os.environ.get("ASPROF", BUILD / "asprof-sys"))
WORKLOADS = BUILD / "workloads"
JDKS = Path(os.environ.get("JDKS", BUILD / "jdks"))
JDK_VERSIONS = (8, 11, 17, 21, 25)
NEW_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
# A script for such a namespace. A JVM deletes the counters' files of all pids that it cannot see.
OWN_COUNTERS = ("mkdir -p /tmp/hsperfdata_root && "
                "mount -t tmpfs -o mode=755 none /tmp/hsperfdata_root")

# No test asks a server for debug files, unless it has started that server itself.
os.environ.pop("DEBUGINFOD_URLS", None)


def cannot_run(reason):
    """Skips the test and says why. In CI, where all must be there, fails it."""
    if os.environ.get("CI"):
        pytest.fail(f"cannot run: {reason}")
    pytest.skip(reason)


def need_root():
    if os.geteuid() != 0:
        cannot_run("recording with BPF needs root; use 'sudo make test'")


def need_program(name):
    return shutil.which(name) or cannot_run(f"{name} is not installed; run 'sudo make setup'")


@functools.cache
def find_pprof():
    """Found once, because `go tool` checks its whole build on every call."""
    return run([need_program("go"), "tool", "-n", "pprof"], timeout=600).stdout.strip()


def need_variable(name):
    """For a test that is marked `outside`."""
    return os.environ.get(name) or cannot_run(f"{name} is not set")


@dataclass(frozen=True)
class Jdk:
    version: int
    home: Path

    def tool(self, name):
        return self.home / "bin" / name

    def libjvm(self):
        return next(self.home.glob("**/server/libjvm.so"))

    def java(self, *arguments):
        """The command line that runs a workload: JVM flags, then the class and its arguments."""
        access = ["--enable-native-access=ALL-UNNAMED"] if self.version >= 24 else []
        return [self.tool("java"), "-cp", WORKLOADS, f"-Djava.library.path={WORKLOADS}", *access,
                *arguments]

    def stripped(self, home):
        """A copy without symbols. The launcher finds the JVM's other files from the folder that
        libjvm really lies in."""
        run(["cp", "-rs", self.home, home])
        for path in "bin/java", "lib/libjli.so", "lib/server/libjvm.so":
            (home / path).unlink()
            run([need_program("strip"), "-o", home / path, self.home / path])
        return Jdk(self.version, home)


@functools.cache
def installed_jdks():
    """The JDKs under $JDKS (where `make jdks` puts them) and the system's, by version."""
    found = {}
    for pattern in (f"{JDKS}/*/lib/jvm", f"{JDKS}/*", "/usr/lib/jvm/*"):
        for home in map(Path, sorted(glob.glob(pattern))):
            if not (home / "bin/javac").exists() or not (home / "include/jni.h").exists():
                continue
            if (home / "release").exists():
                text = (home / "release").read_text()
            else:
                text = run([home / "bin/java", "-version"]).stderr
            version = int(re.search(r'(?:JAVA_VERSION=|version )"(?:1\.)?(\d+)', text)[1])
            found.setdefault(version, Jdk(version, home.resolve()))
    return found


def usual_jdk_version():
    found = installed_jdks()
    return 17 if 17 in found else max(found, default=17)


def find_jdk(version):
    return installed_jdks().get(version) or cannot_run(f"no JDK {version}; run 'make jdks'")


def find_old_jdk(release):
    """An early update with a fault that later ones lack, such as `11.0.1`."""
    home = JDKS / "old" / release
    if not (home / "bin/java").exists():
        cannot_run(f"no JDK {release}; run 'make jdks'")
    return Jdk(int(release.split(".")[0]), home)


def run(command, status=0, timeout=180, **options):
    """Runs a command to its end and checks its exit status, unless `status` is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8",
                            timeout=timeout, **options)
    assert status is None or result.returncode == status, (
        f"{command} ended with {result.returncode}\n{result.stdout[-2000:]}{result.stderr[-4000:]}")
    return result


def asprof(*arguments, **options):
    return run([ASPROF, *arguments], **options)


def info(*inputs):
    return json.loads(asprof("info", "--json", *inputs).stdout)


class Process:
    """A started program in a process group of its own, with its output in one pipe."""

    def __init__(self, command, **options):
        started = time.time()
        self.popen = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, bufsize=0, start_new_session=True, **options)
        self.pid = self.popen.pid
        # A killed JVM leaves its attach socket. The next with that pid removes it, if it may.
        if "setpriv" in self.popen.args:
            socket = Path(f"/tmp/.java_pid{self.pid}")
            with contextlib.suppress(FileNotFoundError):
                if socket.lstat().st_mtime < started:
                    socket.unlink()
        self.output = ""
        self._searched = 0

    def _read(self, timeout):
        if not select.select([self.popen.stdout], [], [], timeout)[0]:
            return False
        chunk = self.popen.stdout.read(65536)
        self.output += chunk.decode(errors="replace")
        return bool(chunk)

    def expect(self, pattern, timeout=90):
        """Waits for the next whole line that `pattern` matches the start of."""
        line = re.compile(f"^(?:{pattern}).*\n", re.MULTILINE)
        while not (match := line.search(self.output, self._searched)):
            assert self._read(timeout), f"no '{pattern}' in the output:\n{self.output[-4000:]}"
        self._searched = match.end()
        return match

    def skip_output(self):
        """Makes `expect` look only at what is printed from now on."""
        while self._read(0):
            pass
        self._searched = len(self.output)

    def send(self, line=""):
        self.popen.stdin.write(f"{line}\n".encode())

    def alive(self):
        return self.popen.poll() is None

    def cpu_seconds(self):
        """What the kernel has accounted to all its threads."""
        return procfs.cpu_seconds(Path(f"/proc/{self.pid}/stat").read_text())

    def wait(self, timeout=90):
        """Waits for its end, and returns its exit status."""
        while self._read(timeout):
            pass
        return self.popen.wait(timeout=1 + timeout / 10)

    def kill(self):
        """Ends it and its children, and returns all that it printed."""
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()
        while not self.popen.stdout.closed and self._read(0):
            pass
        self.popen.stdin.close()
        self.popen.stdout.close()
        return self.output


class Stacks(collections.Counter):
    """Collapsed stacks: from tuples of frames, root first, to their counts."""

    @classmethod
    def parse(cls, text):
        stacks = cls()
        for line in filter(None, text.split("\n")):
            frames, count = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += float(count)
        return stacks

    def where(self, test):
        return Stacks({stack: count for stack, count in self.items() if test(stack)})

    def holding(self, *patterns):
        """The stacks with frames that these regular expressions match whole, in this order."""
        def in_order(stack):
            frames = iter(stack)
            return all(any(re.fullmatch(pattern, frame) for frame in frames)
                       for pattern in patterns)
        return self.where(in_order)

    def share(self, *patterns):
        assert self.total() > 0, "no samples"
        return self.holding(*patterns).total() / self.total()


def collapsed(*arguments):
    return Stacks.parse(asprof("report", "-o", "collapsed", *arguments).stdout)
