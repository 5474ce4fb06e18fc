"""Allocations and contended monitors, against amounts that the JVM itself measured."""

import contextlib
import math
import re
import signal
import time
import zipfile
from pathlib import Path

import pytest

from agent_harness import java_process, wait_until
from harness import asprof, collapsed, find_jdk, info
from recorder import agent_recording

pytestmark = pytest.mark.usefixtures("root")


def truth(jvm, action):
    jvm.send(action)
    return int(jvm.expect(r"truth (\d+)")[1])


@contextlib.contextmanager
def held_up(collector):
    collector.popen.send_signal(signal.SIGSTOP)
    yield
    collector.popen.send_signal(signal.SIGCONT)


@pytest.mark.quick
def test_allocations_add_up_and_small_arrays_weigh_as_much_as_large(start, jdk):
    jvm = start(jdk.java("-Xmx256m", "AgentEvents"))
    if jdk.version == 8:
        result = asprof("record", "-p", jvm.pid, "-e", "alloc", status=1)
        assert "lacks JVMTI heap sampling" in result.stderr
        return
    with agent_recording(jvm, "-e", "alloc", "-i", "512k"):
        allocated = truth(jvm, "allocate")
    stacks = collapsed("-e", "alloc", "--total").holding("AgentEvents.allocate")
    assert stacks.total() == pytest.approx(allocated, rel=0.05)
    assert stacks.share("AgentEvents.manySmall", r"byte\[\]") == pytest.approx(0.5, abs=0.03)
    assert stacks.share("AgentEvents.oneLarge", r"byte\[\]") == pytest.approx(0.5, abs=0.03)


def test_allocations_are_thinned_and_not_lost_while_the_collector_is_held_up(start, any_jdk):
    jvm = start(any_jdk.java("-Xmx256m", "AgentEvents"))
    with agent_recording(jvm, "-e", "alloc", "-i", "8k") as collector, held_up(collector):
        allocated = truth(jvm, "buffers")
    assert "Thinned" in collector.output and "ring full" not in collector.output
    stacks = collapsed("--total").holding("AgentEvents.buffers")
    assert stacks.total() == pytest.approx(allocated, rel=0.2)
    samples = collapsed("--samples").holding("AgentEvents.buffers").total()
    assert samples == pytest.approx(100_000 * (1 - math.exp(-2)), rel=0.2)


@pytest.mark.parametrize("version", [11, 21, 25])
def test_bytes_count_although_a_thread_never_leaves_the_tlab_that_it_had(start, version):
    jvm = start(find_jdk(version).java("-XX:+UseSerialGC", "-Xmn2g", "-Xms3g", "-Xmx3g",
                                       "AgentEvents"))
    truth(jvm, "few")
    with agent_recording(jvm, "-e", "alloc", "-i", "8k"):
        allocated = truth(jvm, "few") + truth(jvm, "few")
    assert collapsed("--total", "--thread", "main").total() == pytest.approx(allocated, rel=0.15)


def test_middling_arrays_are_not_overcounted_on_jdk_11(start):
    jvm = start(find_jdk(11).java("-Xmx256m", "AgentEvents"))
    with agent_recording(jvm, "-e", "alloc", "-i", "128k"):
        allocated = truth(jvm, "buffers")
    stacks = collapsed("-e", "alloc", "--total").holding("AgentEvents.buffers")
    assert stacks.total() == pytest.approx(allocated, rel=0.05)


@pytest.mark.parametrize("ending", ["interrupt", "exit"])
@pytest.mark.quick
def test_live_keeps_what_survived_and_says_how_much_is_too_young(start, any_jdk, ending):
    jvm = start(any_jdk.java("-Xmn64m", "AgentEvents"))
    with agent_recording(jvm, "-e", "alloc", "-i", "16k", "--live") as collector:
        alive = truth(jvm, "leak")
        if ending == "exit":
            jvm.send("exit")
            collector.wait()
    assert [event["name"] for event in info()["events"]] == ["live"]
    stacks = collapsed("-e", "alloc", "--total")
    assert stacks.holding("AgentEvents.keep", r"long\[\]").total() == pytest.approx(alive, rel=0.1)
    assert not stacks.holding("AgentEvents.discard")
    young = re.search(r"leaves out ([\d.]+) MiB", java_process()["reason"])
    assert float(young[1]) == pytest.approx(2560 * 4016 / 2**20, rel=0.2)


def test_live_tells_the_truth_of_a_jvm_that_exits_while_the_collector_is_held_up(start, any_jdk):
    jvm = start(any_jdk.java("-XX:+UseSerialGC", "-Xmn512m", "-XX:TLABSize=64k", "-XX:-ResizeTLAB",
                             "AgentEvents"))
    with agent_recording(jvm, "-e", "alloc", "-i", "4k", "--live") as collector:
        with held_up(collector):
            alive = truth(jvm, "hoard")
            jvm.send("exit")
            assert jvm.wait() == 0
        collector.wait()
    reason = java_process()["reason"]
    assert "no garbage collection ran" in reason and "stuck" not in reason
    assert "Thinned" in collector.output
    kept = collapsed("--total").holding("AgentEvents.keep", r"long\[\]")
    assert kept.total() == pytest.approx(alive, rel=0.2)


def test_live_keeps_its_weight_when_the_agent_can_watch_no_more_objects(start, any_jdk):
    jvm = start(any_jdk.java("AgentEvents"))
    with agent_recording(jvm, "-e", "alloc", "-i", "1k", "--live"):
        truth(jvm, "hoard")
        truth(jvm, "hoard")
        alive = truth(jvm, "release")
    kept = collapsed("--total").holding("AgentEvents.keep", r"long\[\]")
    assert kept.total() == pytest.approx(alive, rel=0.1)


@pytest.mark.parametrize("version", [8, 11, 25])
def test_lines_are_of_the_classs_version_at_the_samples_time(start, version):
    with zipfile.ZipFile("agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF",
                     "Premain-Class: MovedLines\nCan-Redefine-Classes: true\n")
    jvm = start(find_jdk(version).java("-javaagent:agent.jar", "-Xint", "MovedLines"))
    events = ["cpu", "alloc"] if version > 8 else ["cpu"]

    def lines(event, caller):
        stacks = collapsed("-e", event, "--lines", "--samples").holding(f"MovedLines.{caller}:.*")
        return {frame for stack in stacks for frame in stack if "$Worker.work:" in frame}

    with agent_recording(jvm, "--no-walker", "-e", "cpu", "-i", "1ms",
                         *(["--alloc", "64k"] if version > 8 else [])):
        truths = {}
        for caller in ("before", "after"):
            truths[caller] = jvm.expect(r"line (\d+)")[1]
            wait_until(lambda caller=caller: all(lines(event, caller) for event in events),
                       "there are samples")
            jvm.send()
    assert truths["before"] != truths["after"]
    for event in events:
        for caller, line in truths.items():
            assert lines(event, caller) == {f"MovedLines$Worker.work:{line}"}


def test_an_unnamed_virtual_thread_goes_by_its_carrier_and_has_only_its_own_waits(start):
    source = Path(__file__).parent.parent / "workloads/virtual/Naps.java"
    jvm = start([find_jdk(25).tool("java"), source])
    with agent_recording(jvm, "-e", "alloc,lock"):
        jvm.send()
        jvm.expect("done")
    allocations = collapsed("-e", "alloc", "-t").holding("Naps.nap")
    assert allocations.share(r"\[ForkJoinPool-1-worker-\d+ tid=\d+\]") == 1
    # They sleep in Object.wait, which is no wait for a lock.
    assert collapsed("-e", "lock", "--total").holding("Naps.nap").total() < 0.2e9


def test_live_objects_outlast_a_killed_jvm(start, any_jdk):
    jvm = start(any_jdk.java("AgentEvents"))
    with agent_recording(jvm, "-e", "alloc", "-i", "16k", "--live") as collector:
        # The agent takes a census within a third of a second of a collection.
        truth(jvm, "leak")
        time.sleep(1.5)
        alive = truth(jvm, "release")
        time.sleep(1.5)
        jvm.kill()
        collector.wait()
    stacks = collapsed("-e", "alloc", "--total").holding("AgentEvents.keep")
    assert stacks.total() == pytest.approx(alive, rel=0.1)
    assert "killed" in java_process()["reason"]


def test_a_storm_of_waits_is_thinned_and_keeps_its_weight(start, any_jdk):
    jvm = start(any_jdk.java("AgentEvents"))
    with agent_recording(jvm, "-e", "lock"):
        blocked_ns = truth(jvm, "storm")
    gate = r"AgentEvents\$Gate"
    assert collapsed("--total").holding(gate).total() == pytest.approx(blocked_ns, rel=0.1)
    assert collapsed("--samples").holding(gate).total() < 3000


@pytest.mark.parametrize("version", [8, 17])
def test_a_wait_that_never_ends_is_mentioned_without_the_walker(start, version):
    jvm = start(find_jdk(version).java("-Xcheck:jni", "AgentEvents"))
    with agent_recording(jvm, "-e", "lock", "--no-walker"):
        truth(jvm, "jam")
    assert "1 thread(s) still blocked" in java_process()["reason"]


def test_only_the_chosen_threads_pay_for_stacks(start, any_jdk):
    jvm = start(any_jdk.java("-Xmx256m", "AgentEvents"))
    truth(jvm, "buffers")

    def cost(*choice):
        with agent_recording(jvm, "-e", "alloc", "-i", "1k", *choice):
            before = jvm.cpu_seconds()
            truth(jvm, "deepBuffers")
            return jvm.cpu_seconds() - before

    with agent_recording(jvm, "-e", "alloc", "-i", "1k", "--thread", "ma*"):
        allocated = truth(jvm, "buffers")
    assert collapsed("--total").total() == pytest.approx(allocated, rel=0.05)
    chosen_seconds = cost("--thread", "ma*")
    assert cost("--thread", "m?in") < 0.8 * chosen_seconds
    assert cost("--filter", jvm.pid) < 0.8 * chosen_seconds


@pytest.mark.parametrize("version, interval", [
    (8, "1us"), (11, "30ms"), (17, "1us"), (21, "30ms"), (25, "1ms")])
@pytest.mark.quick
def test_monitor_time_matches_the_time_blocked(start, version, interval):
    jdk = find_jdk(version)
    jvm = start(jdk.java("AgentEvents"))
    with agent_recording(jvm, "--lock", interval):
        blocked_ns = truth(jvm, "contend")
    stacks = collapsed("-e", "lock", "--total").holding("AgentEvents.enter", r"AgentEvents\$Gate")
    assert stacks.total() == pytest.approx(blocked_ns, rel=0.1)
