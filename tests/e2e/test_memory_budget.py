"""A collector with little memory lives, and accounts for every sample."""

import contextlib
import fcntl
import os
import re
import signal
from pathlib import Path

import pytest

import harness
import limits
from agent_harness import maps, wait_until
from harness import collapsed, info
from recorder import agent_recording, recording

MB = 1 << 20
INTERVAL_SECONDS = 500e-6
# The kernel keeps 15 bytes of a thread's name.
LONG_PREFIX = "http-nio-8080-exec-"


@pytest.fixture
def plain_build():
    if b"__asan_init" in harness.ASPROF.read_bytes():
        pytest.skip("a sanitized build needs more memory than this for itself")


@pytest.fixture
def small_cgroup(plain_build):
    with limits.cgroup("memory", 64 * MB) as group:
        yield group


def pause(process):
    process.popen.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


def run_for(process, seconds, meanwhile=lambda: None):
    """Lets a paused process use about that much CPU time, and returns how much it was."""
    before = process.cpu_seconds()
    process.popen.send_signal(signal.SIGCONT)
    wait_until(lambda: meanwhile() or process.cpu_seconds() >= before + seconds, "it has run")
    pause(process)
    return process.cpu_seconds() - before


def starve_workers(collector, busy_cpu):
    """The worst case: the first thread goes on filling the queues, and the others hardly run."""
    assert collector.alive(), f"the collector ended with {collector.popen.returncode}"
    for tid in map(int, os.listdir(f"/proc/{collector.pid}/task")):
        if tid != collector.pid:
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(tid, [busy_cpu])
                os.sched_setscheduler(tid, os.SCHED_IDLE, os.sched_param(0))


def heap_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) << 10


def test_starved_of_cpu_on_deep_stacks_it_counts_what_it_cannot_keep(small_cgroup, start, any_jdk,
                                                                     on_cpu):
    # If the first thread preempted the JVM at each sample, the kernel's account would be too low.
    busy_cpu, other_cpu = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    with limits.cgroup("cpu") as rivals:
        jvm = start(rivals.command(
            ["taskset", "-c", busy_cpu, *any_jdk.java("-Xint", "DeepRecursion", 1500)]))
        pause(jvm)
        collector = start(small_cgroup.command(rivals.command(
            ["taskset", "-c", other_cpu, harness.ASPROF, "record", "-p", jvm.pid, "-i", "500us"])),
            ready=None)
        wait_until(lambda: Path("asprof.data").exists() and info()["processes"], "the JVM is known")
        seconds = run_for(jvm, 2, meanwhile=lambda: starve_workers(collector, busy_cpu))
        collector.popen.send_signal(signal.SIGINT)
        assert collector.wait() == 0, collector.output

    stacks = collapsed()
    assert stacks.total() * INTERVAL_SECONDS == on_cpu(seconds, rel=0.05)
    assert stacks.holding(r"\[lost\]").total() == info()["lost"]
    assert info()["lost_by_cause"]["collector too slow"] > 0
    assert "memory budget of" in collector.output
    kept = stacks.holding("DeepRecursion.spin")
    assert kept.total() > 20
    assert all(stack.count("DeepRecursion.descend") == 1500 for stack in kept)


def test_while_the_output_blocks_it_counts_what_it_cannot_keep(small_cgroup, start, on_cpu):
    target = start([harness.WORKLOADS / "branching"])
    pause(target)
    os.mkfifo("pipe.data")
    collector = start(small_cgroup.command(
        [harness.ASPROF, "record", "-p", target.pid, "-i", "500us", "-f", "pipe.data"]), ready=None)
    with open("pipe.data", "rb", buffering=0) as pipe:
        written = pipe.read(1)
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        heap_before = heap_bytes(collector)
        seconds = run_for(target, 2)
        # The stacks alone would take 32 MB. The queue may hold 16.
        wait_until(lambda: heap_bytes(collector) < heap_before + 16 * MB, "the heap is small")
        collector.popen.send_signal(signal.SIGINT)
        Path("asprof.data").write_bytes(written + pipe.readall())
    assert collector.wait() == 0, collector.output

    summary = info()
    blocked = summary["lost_by_cause"]["output blocked"]
    assert f"{blocked} (output blocked)" in collector.output
    result = harness.asprof("report", "-o", "collapsed")
    stacks = harness.Stacks.parse(result.stdout)
    assert stacks.total() * INTERVAL_SECONDS == on_cpu(seconds, rel=0.05)
    assert stacks["[lost]",] == summary["lost"]
    assert stacks.total() > summary["lost"]
    assert "damaged" not in result.stderr


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_sleepers_whose_stacks_find_no_room_are_copied_again(root, plain_build, start, any_jdk,
                                                             sampler):
    """Their first copies are several times what the queues hold."""
    count = 4000
    jvm = start(any_jdk.java("Stuck", count))

    def sleepers():
        return collapsed("-t").holding(r"\[sleeper-.*")

    with recording(jvm, "-e", "wall", "-i", "100ms", "--memory", "32m", "--sampler", sampler):
        wait_until(lambda: len({stack[0] for stack in sleepers()}) == count, "each is written")
    assert sleepers().share("java/lang/Thread.run", "java/lang/Thread.sleep.*") == 1


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
@pytest.mark.parametrize("pattern_start", ["*", LONG_PREFIX], ids=["pattern", "name"])
def test_chosen_threads_keep_their_time_through_a_shortage_and_get_stacks_after_it(
        root, plain_build, start, any_jdk, sampler, pattern_start):
    jvm = start(any_jdk.java("Stuck", 3, LONG_PREFIX))
    collector = start(
        ["env", f"LD_PRELOAD={harness.WORKLOADS / 'libballast.so'}", harness.ASPROF, "record",
         "-p", jvm.pid, "-e", "wall", "-i", "10ms", "--memory", "200m", "--sampler", sampler,
         "--thread", pattern_start + "sleeper-1", "--thread", pattern_start + "spinner"],
        ready=None)
    no_room = r"\[incomplete: no room\]"

    def ticks(name, *frames):
        """0 while the file has no samples."""
        text = harness.asprof("report", "-o", "collapsed", "-t", status=None).stdout
        return harness.Stacks.parse(text).holding(rf"\[{LONG_PREFIX}{name} .*", *frames).total()

    wait_until(lambda: ticks("sleeper-1", "java/lang/Thread.sleep.*") and
               ticks("spinner", "Stuck.spin"), "both have stacks")
    collector.popen.send_signal(signal.SIGUSR1)
    wait_until(lambda: ticks("spinner", no_room), "the budget is spent")
    # Every thread begins a new sleep.
    pause(jvm)
    jvm.popen.send_signal(signal.SIGCONT)
    wait_until(lambda: ticks("sleeper-1", no_room) > 100, "the first copies are used up")
    collector.popen.send_signal(signal.SIGUSR1)
    before = ticks("sleeper-1", "java/lang/Thread.sleep.*")
    wait_until(lambda: ticks("sleeper-1", "java/lang/Thread.sleep.*") > before + 50,
               "the sleeper has its stack again")
    collector.popen.send_signal(signal.SIGINT)
    assert collector.wait() == 0, collector.output

    assert ticks("spinner") == pytest.approx(ticks("sleeper-1"), rel=0.05)
    assert ticks("spinner") + ticks("sleeper-1") == collapsed().total()


def test_an_agents_ring_is_sized_by_the_budget(root, start, any_jdk):
    jvm = start(any_jdk.java("Split", 600))
    with agent_recording(jvm, "-e", "cpu,lock", "--memory", "128m"):
        low, high = re.search(r"^(\w+)-(\w+) .*/memfd:asprof-shared", maps(jvm.pid), re.M).groups()
    assert int(high, 16) - int(low, 16) < 128 * MB / 8 / 8
