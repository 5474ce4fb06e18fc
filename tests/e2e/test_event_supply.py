"""An event that no target can give ends the recording with status 1, as soon as that is certain."""

from pathlib import Path

import pytest

import harness
from agent_harness import agent_copies
from harness import ASPROF, asprof, collapsed, info, run
from namespace import words
from recorder import KNOWN_CALLS, recording

pytestmark = pytest.mark.usefixtures("root")

NO_TARGET = "cannot be recorded for any target"


def refusal(*options):
    return asprof("record", *options, "-d", 600, status=1, timeout=60).stderr


@pytest.mark.parametrize("event", ["alloc", "cpu,lock", "exceptions"])
def test_a_java_event_of_a_program_that_is_no_jvm(start, event):
    target = start([KNOWN_CALLS, "calls", 1])
    assert f"{NO_TARGET}: known_calls (pid {target.pid}): it is no JVM" in refusal(
        "-p", target.pid, "-e", event)
    assert NO_TARGET in asprof("info").stdout


def test_alloc_of_a_jvm_that_forbids_attaching(start, any_jdk):
    jvm = start(any_jdk.java("-XX:+DisableAttachMechanism", "Split", 600))
    assert "DisableAttachMechanism" in refusal("-p", jvm.pid, "-e", "cpu,alloc")


@pytest.mark.parametrize("options", [("-e", "alloc"), ("-e", "cpu,alloc", "--java", "agent")])
def test_alloc_of_jdk_8_is_refused_without_an_attach(start, options):
    jvm = start(harness.find_jdk(8).java("Split", 600))
    assert "lacks JVMTI heap sampling" in refusal("-p", jvm.pid, *options)
    assert agent_copies(jvm.pid) == 0 and not Path(f"/tmp/.java_pid{jvm.pid}").exists()


def test_one_target_that_gives_the_event_is_enough(start, any_jdk):
    native = start([KNOWN_CALLS, "calls", 1])
    closed = start(any_jdk.java("-XX:+DisableAttachMechanism", "Waiting", 0, 20))
    jvm = start(any_jdk.java("AgentEvents"))
    with recording(jvm, "-p", f"{native.pid},{closed.pid}", "-e", "alloc", ready=lambda: any(
            each["java"] == "agent" for each in info()["processes"])):
        jvm.send("buffers")
        jvm.expect("truth")
    assert collapsed().holding("AgentEvents.buffers").total() > 0


def test_a_command_has_until_its_end_to_start_a_jvm_that_gives_the_event(any_jdk):
    old_java, java = (words(*jdk.java("ShortLived")) for jdk in (harness.find_jdk(8), any_jdk))
    asprof("record", "-e", "alloc", "--", "sh", "-c", f"{old_java}; {java}")
    assert collapsed().holding("ShortLived.allocate").total() > 0
    assert f"{NO_TARGET}: none was a JVM" in asprof("record", "-e", "alloc", "--", "true",
                                                    status=1).stderr


def test_a_library_that_is_never_mapped_is_told_at_once_and_fails_at_the_end(start):
    target = start([KNOWN_CALLS, "calls", 1])
    collector = start([ASPROF, "record", "-p", target.pid, "-e", "uprobe:libabsent:f"],
                      ready=".*has not mapped that library")
    collector.popen.terminate()
    assert collector.wait() == 1 and f"{NO_TARGET}: none mapped that library" in collector.output


def test_alloc_of_a_host_without_an_agent():
    result = run([*harness.NEW_PID_NAMESPACE, ASPROF, "record", "-e", "alloc"], status=1)
    assert NO_TARGET in result.stderr and "--java agent" in result.stderr
