"""Allocations and contended monitors, against amounts that the JVM itself measured."""

import re
import time

import pytest

from agent_harness import java_process
from harness import collapsed, find_jdk
from recorder import agent_recording

pytestmark = pytest.mark.usefixtures("root")


def truth(jvm, action):
    jvm.send(action)
    return int(jvm.expect(r"truth (\d+)")[1])


def test_allocations_add_up_and_small_arrays_weigh_as_much_as_large(start, jdk):
    jvm = start(jdk.java("-Xmx256m", "AgentEvents"))
    with agent_recording(jvm, "-e", "alloc", "-i", "512k"):
        allocated = truth(jvm, "allocate")
    if jdk.version == 8 and java_process()["reason"]:
        assert "lacks JVMTI heap sampling" in java_process()["reason"]
        return
    stacks = collapsed("-e", "alloc", "--total").holding("AgentEvents.allocate")
    assert stacks.total() == pytest.approx(allocated, rel=0.05)
    assert stacks.share("AgentEvents.manySmall", r"byte\[\]") == pytest.approx(0.5, abs=0.03)
    assert stacks.share("AgentEvents.oneLarge", r"byte\[\]") == pytest.approx(0.5, abs=0.03)


def test_middling_arrays_are_not_overcounted_on_jdk_11(start):
    jvm = start(find_jdk(11).java("-Xmx256m", "AgentEvents"))
    with agent_recording(jvm, "-e", "alloc", "-i", "128k"):
        allocated = truth(jvm, "buffers")
    stacks = collapsed("-e", "alloc", "--total").holding("AgentEvents.buffers")
    assert stacks.total() == pytest.approx(allocated, rel=0.05)


@pytest.mark.parametrize("ending", ["interrupt", "exit"])
def test_live_keeps_what_survived_and_says_how_much_is_too_young(start, any_jdk, ending):
    jvm = start(any_jdk.java("-Xmn64m", "AgentEvents"))
    with agent_recording(jvm, "-e", "alloc", "-i", "16k", "--live") as collector:
        alive = truth(jvm, "leak")
        if ending == "exit":
            jvm.send("exit")
            collector.wait()
    stacks = collapsed("-e", "alloc", "--total")
    assert stacks.holding("AgentEvents.keep", r"long\[\]").total() == pytest.approx(alive, rel=0.1)
    assert not stacks.holding("AgentEvents.discard")
    young = re.search(r"leaves out ([\d.]+) MiB", java_process()["reason"])
    assert float(young[1]) == pytest.approx(2560 * 4016 / 2**20, rel=0.2)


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


def test_a_wait_that_never_ends_is_mentioned(start, any_jdk):
    jvm = start(any_jdk.java("AgentEvents"))
    with agent_recording(jvm, "-e", "lock"):
        truth(jvm, "jam")
    assert "1 thread(s) still blocked" in java_process()["reason"]


def test_only_the_chosen_threads_pay_for_stacks(start, any_jdk):
    jvm = start(any_jdk.java("-Xmx256m", "AgentEvents"))
    truth(jvm, "buffers")

    def cost(*choice):
        with agent_recording(jvm, "-e", "alloc", "-i", "1k", *choice):
            before = jvm.cpu_seconds()
            allocated = truth(jvm, "buffers")
            seconds = jvm.cpu_seconds() - before
        return seconds, allocated

    chosen_seconds, allocated = cost("--thread", "ma*")
    assert collapsed("--total").total() == pytest.approx(allocated, rel=0.05)
    assert cost("--thread", "m?in")[0] < 0.8 * chosen_seconds
    assert cost("--filter", jvm.pid)[0] < 0.8 * chosen_seconds


@pytest.mark.parametrize("version, interval", [
    (8, "1us"), (11, "30ms"), (17, "1us"), (21, "30ms"), (25, "1ms")])
def test_monitor_time_matches_the_time_blocked(start, version, interval):
    jdk = find_jdk(version)
    jvm = start(jdk.java("AgentEvents"))
    with agent_recording(jvm, "--lock", interval):
        blocked_ns = truth(jvm, "contend")
    stacks = collapsed("-e", "lock", "--total").holding("AgentEvents.enter", r"AgentEvents\$Gate")
    assert stacks.total() == pytest.approx(blocked_ns, rel=0.1)
