"""Targets on a file system that has stopped answering."""

import re
import sys
import time
from pathlib import Path

import pytest

import harness
from agent_harness import wait_until
from fuse_mount import freeze, mount
from harness import collapsed, info
from namespace import words
from recorder import KNOWN_CALLS

pytest_plugins = ["namespace"]

# Each kind of child of the workload: its name, its frames, and its milliseconds of CPU time.
HEALTHY = (("long", ("main", "long_spin", "spin"), 300),
           ("brief", ("main", "brief_spin", "spin"), 10 * 10),
           ("known_calls", ("main", "inner_spin"), 10 * 20))
HUNG_MILLISECONDS = 100 * 4 + 100


def threads_in_fuse(host, pid):
    """Spare workers may end meanwhile."""
    return int(host.run(f"grep -slE 'fuse|request_wait_answer' /proc/{pid}/task/*/wchan | wc -l"))


def samples_of(process):
    return harness.Stacks.parse(
        harness.asprof("report", "-o", "collapsed", "-p", process, status=None).stdout)


def test_hung_targets_cost_no_other_process_a_sample_or_a_name_and_record_ends(host, on_cpu):
    # The workload's children close files of these mounts.
    servers = [mount(host, folder, "NO_FLUSH=1") for folder in ("dead", "revived")]
    log = Path("record.log")
    log.touch()
    collector = int(host.run(words(
        harness.ASPROF, "record", "-i", "1ms", "--memory", "96m", "--",
        harness.WORKLOADS / "hanging", "dead", "revived", KNOWN_CALLS, "spin", 0.02) +
        f" >{log} 2>&1 & echo $!"))
    wait_until(lambda: "ready" in log.read_text(), "the workload is ready")
    workload = re.search(r"ready (\d+)", log.read_text())[1]
    # The kernel's ring must not overflow merely because 100 processes start at once.
    host.run(f"renice -n -20 -p {collector}")
    for server in servers:
        freeze(host, server)
    host.run(f"kill -USR1 {workload}")
    wait_until(lambda: "done" in log.read_text(), "the workload is done")
    wait_until(lambda: samples_of("long").total() > 0, "the last child is in the growing file")

    host.run(f"kill -TERM {collector}")
    wait_until(lambda: "Recorded" in log.read_text(), "the recording has ended")
    assert "reading the files or memory of 101 process(es) hangs" in log.read_text()
    # Half of the workers wake after their session has ended, and half never do.
    assert threads_in_fuse(host, collector) == 101
    host.run(f"kill -CONT {servers[1]}")
    wait_until(lambda: threads_in_fuse(host, collector) == 51, "half have woken")
    host.run(f"kill -USR1 {workload}; wait {collector}")

    for name, frames, milliseconds in HEALTHY:
        stacks = samples_of(name)
        assert stacks.total() / 1000 == on_cpu(milliseconds / 1000, rel=0.25), name
        assert stacks.holding(r"\[lost\]").total() == 0, name
        assert stacks.share(*frames) > 0.85, stacks
    hung = collapsed("-p", "hung")
    assert hung.total() / 1000 == on_cpu(HUNG_MILLISECONDS / 1000, rel=0.25)
    assert info()["lost_by_cause"]["target hangs"] == pytest.approx(hung.total(), rel=0.2)


def record_in_background(host, *options):
    pid = int(host.run(words(harness.ASPROF, "record", *options) + " >record.log 2>&1 & echo $!"))
    wait_until(Path("asprof.data").exists, "the recording has begun")
    return pid


def test_a_file_held_on_a_mount_that_hangs_delays_neither_an_attach_nor_the_exit(host, any_jdk):
    server = mount(host, "mount")
    target = host.start("echo ready; exec mount/1 spin 600")
    collector = record_in_background(host, "--java", "agent")
    wait_until(lambda: samples_of(target).holding("inner_spin"), "the file has given names")
    freeze(host, target)
    freeze(host, server)

    jvm = host.start(words("exec", *any_jdk.java("Split", 600)))
    wait_until(lambda: any((each["pid"], each["java"]) == (jvm, "agent")
                           for each in info()["processes"]), "the agent is loaded", timeout=20)
    host.run(f"kill -TERM {collector}")
    wait_until(lambda: not host.run(f"ls /proc/{collector}/task 2>/dev/null", status=None).strip(),
               "the collector has exited", timeout=20)
    host.run(f"wait {collector}")


@pytest.mark.threaded
def test_the_wall_time_of_a_hung_target_is_counted_and_the_wait_for_it_is_not(host):
    server = mount(host, "mount")
    target = host.start(words("exec", sys.executable, "-c", """if True:
        import ctypes, mmap, os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        fd = os.open("mount/1", os.O_RDONLY)
        print("ready", flush=True)
        signal.sigwait([signal.SIGUSR1])
        ctypes.CDLL(None).mmap(None, 4096, mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE, fd, 0)
        signal.pause()"""))
    # A sanitized build's leak check would wait for the worker that hangs.
    host.run("export LSAN_OPTIONS=detect_leaks=0")
    started = time.monotonic()
    collector = record_in_background(host, "-e", "wall", "-i", "10ms", "-p", target)
    wait_until(lambda: info()["samples"], "the first ticks are written")
    freeze(host, server)
    host.run(f"kill -USR1 {target}")
    wait_until(lambda: threads_in_fuse(host, collector), "a worker hangs")
    hung = time.monotonic()
    wait_until(lambda: time.monotonic() > hung + 1, "it has hung for 100 ticks")
    host.run(f"kill -TERM {collector}")
    seconds = time.monotonic() - started
    host.run(f"wait {collector}")

    summary = info()
    assert summary["duration_seconds"] < seconds + 1
    assert summary["samples"] == pytest.approx(summary["duration_seconds"] * 100, rel=0.15)
    assert 90 < summary["lost_by_cause"]["target hangs"] < summary["samples"]
