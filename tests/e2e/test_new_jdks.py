"""JDKs newer than those tested. None can be installed, so a JDK 25 claims their number."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

import harness
import procfs
from agent_harness import wait_until
from harness import asprof
from thread_dumps import deadlocks, dump, frames, named

pytestmark = pytest.mark.usefixtures("root")

VERSION = "_ZN19Abstract_VM_Version17_vm_major_versionE"
NEWER = "JDK 99 is newer than any that asprof-sys knows"


def variables(jdk, jvm):
    """A function that overwrites one of libjvm's variables."""
    symbols = harness.run([harness.need_program("nm"), "-p", jdk.libjvm()]).stdout
    maps = Path(f"/proc/{jvm.pid}/maps").read_text()
    base = int(re.search(r"^(\w+)-.*/libjvm\.so$", maps, re.MULTILINE)[1], 16)

    def write(name, byte):
        end = symbols.index(f" {name}\n")
        with open(f"/proc/{jvm.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(base + int(symbols[symbols.rfind("\n", 0, end):end].split()[0], 16))
            memory.write(bytes([byte]))
    return write


def assert_threads_are_read(jvm):
    threads = dump(jvm.pid)
    assert deadlocks(threads) == [["lock-c", "lock-d"], ["monitor-a", "monitor-b"]]
    assert named(threads, "req-0")["waits"]["class"] == "Stuck$Ledger"
    assert frames(named(threads, "req-0"))[0] == "java.lang.Thread.run"


def record(jvm):
    """What `record` and `info` print, and the summary's field."""
    notes = asprof("record", "-p", jvm.pid, "-d", "0.2", "--sampler", "perf").stderr
    return (notes, asprof("info").stdout,
            json.loads(asprof("report", "--json").stdout)["trust"]["jdk"])


def start_tested_jvm(start, jdk, *flags):
    jvm = start(jdk.java(*flags, "Stuck"))
    assert_threads_are_read(jvm)
    notes, info, summary = record(jvm)
    assert "JDK" not in notes and "because" not in info and summary is None
    return jvm


def test_a_tested_jdk_gets_no_caveat(start):
    start_tested_jvm(start, harness.find_jdk(17))


@pytest.mark.parametrize("version", [25])
def test_a_newer_jdk_is_named_and_its_objects_are_read_only_if_they_fit(version, start):
    jdk = harness.find_jdk(version)
    jvm = start_tested_jvm(start, jdk, "-XX:+UseCompactObjectHeaders")
    write = variables(jdk, jvm)
    write(VERSION, 99)
    assert_threads_are_read(jvm)
    notes, info, summary = record(jvm)
    assert NEWER in notes and NEWER in info and summary == NEWER
    assert "no Java thread names" not in info
    assert f"\n{NEWER}.\n" in asprof("report").stdout

    # The JVM itself would not survive this, so it never runs again.
    os.kill(jvm.pid, signal.SIGSTOP)
    wait_until(lambda: procfs.is_stopped(jvm.pid), "it has stopped")
    write("UseCompactObjectHeaders", 0)
    assert ("a thread's header does not lead to java.lang.Thread"
            in asprof("threads", "-p", jvm.pid, status=1).stderr)
