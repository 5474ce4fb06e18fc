"""The agent's signal and descriptors upset nothing in the JVM."""

import json
import os
import signal

import pytest

import harness
import procfs
from agent_harness import assert_unharmed, java_process, maps, use_cpu, wait_until
from harness import collapsed, info
from recorder import agent_recording, recording

pytestmark = pytest.mark.usefixtures("root")


@pytest.fixture
def victim(start, any_jdk):
    return start(any_jdk.java("SignalVictim"))


def ask(victim, line):
    victim.send(line)
    return int(victim.expect(r"result (-?\d+)")[1])


def agent_stacks():
    return info()["java_stacks"]["agent"]


def test_native_waits_never_end_with_eintr(victim):
    with agent_recording(victim, "-i", "200us"):
        use_cpu(victim, 0.2)
        assert [ask(victim, "waits") for _ in range(2)] == [0, 0]
    assert agent_stacks() > 100
    assert collapsed().holding("SignalVictim.waits").total() > 500


def test_a_long_fork_takes_its_usual_time(victim):
    usual_us = ask(victim, "forks")
    assert usual_us > 2000, "the fork must span several samples"
    with agent_recording(victim, "-i", "1ms"):
        assert 0 < ask(victim, "forks") < 3 * usual_us
    assert agent_stacks() > 100
    assert_unharmed(victim)


def test_exec_from_a_busy_thread_kills_nothing(victim):
    with agent_recording(victim, "-i", "200us"):
        use_cpu(victim, 0.2)
        assert ask(victim, "exec") == 0
        assert victim.alive() and "signalled" not in victim.output
    assert agent_stacks() > 100


def test_the_applications_sigprof_keeps_its_own_rate(victim):
    ask(victim, f"own {signal.SIGPROF.value}")
    with agent_recording(victim, "-i", "1ms"):
        before = victim.cpu_seconds()
        ask(victim, "timer")
        use_cpu(victim, 1)
        count = ask(victim, "counted")
        expected = (victim.cpu_seconds() - before) * 100
    assert count == pytest.approx(expected, rel=0.3)
    assert agent_stacks() > 500


def test_a_signal_with_an_owner_is_never_sent(victim):
    ask(victim, f"own {signal.SIGURG.value}")
    with agent_recording(victim, "-i", "1ms"):
        use_cpu(victim, 0.3)
    assert agent_stacks() > 50

    ask(victim, f"own {signal.SIGWINCH.value}")
    with agent_recording(victim, "-i", "1ms"):
        use_cpu(victim, 0.3)
    assert agent_stacks() == 0 and "SIGURG" in java_process()["reason"]
    assert collapsed().holding("SignalVictim.spin").total() > 50
    assert ask(victim, "counted") == 0


def test_a_handler_that_the_application_kept_does_nothing_in_a_later_recording(victim):
    with agent_recording(victim):
        ask(victim, f"chain {signal.SIGURG.value}")
    [busy] = [int(task.name) for task in procfs.threads_named(victim.pid, "busy")]
    # This one listens for classes, as AsyncGetCallTrace needs, and has no buffers for it.
    with agent_recording(victim, "-e", "wall", "--no-walker"):
        for _ in range(20):
            before = ask(victim, "counted")
            os.kill(busy, signal.SIGURG)
            wait_until(lambda before=before: ask(victim, "counted") > before, "it has been handled")
    assert_unharmed(victim)


def test_flight_recorder_goes_on_sampling(start, any_jdk):
    jvm = start(any_jdk.java("-XX:StartFlightRecording=filename=own.jfr,settings=profile",
                             "Split", 120))
    with agent_recording(jvm, "-i", "1ms"):
        began = harness.run(["date", "-u", "+%FT%T.%N"]).stdout
        use_cpu(jvm, 1)
        # What share it leaves to the walker depends on leftovers in the compiled frames.
        wait_until(lambda: agent_stacks() > 500, "the agent has given stacks")
        jvm.popen.terminate()
        jvm.wait()
    assert agent_stacks() > 500
    printed = harness.run([any_jdk.tool("jfr"), "-J-Duser.timezone=UTC", "print", "--json",
                           "--events", "jdk.ExecutionSample", "own.jfr"]).stdout
    events = json.loads(printed)["recording"]["events"]
    assert sum(event["values"]["startTime"] > began for event in events) > 20


@pytest.mark.parametrize("which, count", [("first", 1), ("all", 2)])
def test_sockets_that_took_the_agents_descriptors_are_left_alone(victim, which, count):
    with agent_recording(victim, "-i", "1ms"):
        assert ask(victim, f"usurp {which}") == count
        use_cpu(victim, 0.3)
    assert "closed the agent's descriptor" in java_process()["reason"]
    use_cpu(victim, 0.3)
    with recording(victim, "--java", "agent") as collector:
        collector.expect(".*agent does not answer .its descriptor has been closed")
    assert ask(victim, "untouched") == count
    assert_unharmed(victim)


def test_a_locked_file_in_the_place_of_the_agents_does_not_keep_it_at_work(victim):
    with agent_recording(victim):
        assert ask(victim, "lock") == 1
    wait_until(lambda: "asprof-shared" not in maps(victim.pid), "the agent has stopped")
    assert_unharmed(victim)
