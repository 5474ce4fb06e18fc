"""Allocations and contended monitors, against amounts that the JVM itself measured."""

import pytest

from agent_harness import java_process, recording
from harness import collapsed, find_jdk

pytestmark = pytest.mark.usefixtures("root")


def truth(jvm, action):
    jvm.send(action)
    return int(jvm.expect(r"truth (\d+)")[1])


def test_allocations_add_up_and_small_arrays_weigh_as_much_as_large(start, jdk):
    jvm = start(jdk.java("-Xmx256m", "AgentEvents"))
    with recording(jvm.pid, "-e", "alloc", "-i", "512k"):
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
    with recording(jvm.pid, "-e", "alloc", "-i", "128k"):
        allocated = truth(jvm, "buffers")
    stacks = collapsed("-e", "alloc", "--total").holding("AgentEvents.buffers")
    assert stacks.total() == pytest.approx(allocated, rel=0.05)


@pytest.mark.parametrize("jvm_exits", [False, True], ids=["interrupted", "jvm exits"])
def test_live_keeps_only_what_is_still_alive(start, any_jdk, jvm_exits):
    jvm = start(any_jdk.java("AgentEvents"))
    with recording(jvm.pid, "-e", "alloc", "-i", "32k", "--live") as collector:
        alive = truth(jvm, "leak")
        if jvm_exits:
            jvm.send("exit")
            collector.wait()
    stacks = collapsed("-e", "alloc", "--total")
    assert stacks.holding("AgentEvents.keep", r"long\[\]").total() == pytest.approx(alive, rel=0.1)
    assert not stacks.holding("AgentEvents.discard")


@pytest.mark.parametrize("version, interval", [
    (8, "1us"), (11, "30ms"), (17, "1us"), (21, "30ms"), (25, "1ms")])
def test_monitor_time_matches_the_time_blocked(start, version, interval):
    jdk = find_jdk(version)
    jvm = start(jdk.java("AgentEvents"))
    with recording(jvm.pid, "--lock", interval):
        blocked_ns = truth(jvm, "contend")
    stacks = collapsed("-e", "lock", "--total").holding("AgentEvents.enter", r"AgentEvents\$Gate")
    assert stacks.total() == pytest.approx(blocked_ns, rel=0.1)
