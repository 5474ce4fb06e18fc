"""Waits for locks that began before the recording, outlast it, or span several of its files."""

import collections
import time
from datetime import datetime
from pathlib import Path

import pytest

import harness
from agent_harness import java_process, wait_until
from harness import collapsed, find_jdk, info
from recorder import agent_recording, recording

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("root")]

LEAVES = {"monitor": (r"Jams\.lambda\$monitor\$\d+", r"Jams\$Door"),
          "lock": (r".*/ReentrantLock\.lock", r".*/Unsafe\.park", r".*ReentrantLock\$NonfairSync")}
DEADLOCKED = [f"{side}-{kind}" for side in ("left", "right") for kind in LEAVES]
# Printed times are rounded, and taken a moment before or after the wait.
SLACK = 0.1
# A wait is found by looks, four a second, where BPF cannot tell when it began.
TWO_LOOKS = 0.5


def period_of(*paths):
    facts = info(*paths)
    return [datetime.fromisoformat(facts[key]).timestamp() for key in ("start", "end")]


def seconds_waited(*paths):
    """By thread, of the whole stacks of the thread's kind of lock. No other wait may be long."""
    stacks = collapsed("--total", "-t", *paths)
    seconds = collections.Counter()
    for kind, leaves in LEAVES.items():
        for stack in stacks.holding(rf"\[\w+-{kind} .*", "java/lang/Thread.run", *leaves):
            seconds[stack[0][1:].split()[0]] += stacks.pop(stack) / 1e9
    assert stacks.total() < TWO_LOOKS * 1e9, stacks
    return seconds


@pytest.mark.parametrize("version, flags, options", [
    (8, [], []),
    (11, [], ["--sampler", "perf"]),
    (21, ["-XX:+UseZGC"], ["--java", "outside"]),
    (25, ["-XX:+UseCompactObjectHeaders"], []),
], ids=["jdk8", "jdk11-perf", "jdk21-zgc-outside", "jdk25-compact"])
def test_waits_count_for_their_part_inside_the_recording(start, version, flags, options):
    jvm = start(find_jdk(version).java("-Xmx64m", *flags, "Jams"))
    record = recording if "outside" in options else agent_recording
    with record(jvm, "-e", "lock", *options) as collector:
        known = time.time()
        time.sleep(0.6)
        jvm.send()
        times = dict(jvm.expect(r"(\S+-\S+) (\d+)").groups() for _ in range(4))
        time.sleep(1)
    begin, end = period_of()
    seconds = seconds_waited()

    for kind in LEAVES:
        # BPF times a park exactly, but one of a monitor's waiters wakes now and then.
        is_exact = kind == "lock" and "perf" not in options
        first, missed = (begin, SLACK) if is_exact else (known, TWO_LOOKS)
        freed, blocked = (int(times[f"{when}-{kind}"]) / 1000 for when in ("early", "late"))
        for name in (f"left-{kind}", f"right-{kind}"):
            assert end - first - missed < seconds[name] < end - begin + SLACK
        assert freed - first - missed < seconds[f"early-{kind}"] < freed - begin + SLACK
        assert end - blocked - missed < seconds[f"late-{kind}"] < end - blocked + SLACK
    assert "still blocked" not in (java_process()["reason"] or "")
    assert "virtual threads that are still blocked" not in collector.output


@pytest.mark.parametrize("version", [8, 17])
def test_the_agent_alone_counts_a_wait_that_began_before_it_came(start, version):
    jvm = start(find_jdk(version).java("Jams"))
    with agent_recording(jvm, "-e", "lock", "--no-walker"):
        known = time.time()
        time.sleep(0.4)
        jvm.send()
        sent = time.time()
        jvm.expect("early-monitor")
    begin, end = period_of()
    assert sent - known - SLACK < seconds_waited()["early-monitor"] < end - begin


def test_each_file_of_a_loop_has_its_part_of_a_deadlock_until_the_jvm_is_killed(start, any_jdk):
    jvm = start(any_jdk.java("Jams"))
    collector = start([harness.ASPROF, "record", "-p", jvm.pid, "-e", "lock", "--loop", "1300ms",
                       "-f", "%t.data"], ready=None)
    wait_until(lambda: len(list(Path().glob("*.data"))) >= 3, "a third file has begun")
    time.sleep(0.7)
    killed = time.time()
    jvm.kill()
    assert collector.wait() == 0, collector.output
    files = sorted(Path().glob("*.data"))
    begin, end = period_of(files[1])
    second, later = seconds_waited(files[1]), seconds_waited(*files[1:])
    for name in DEADLOCKED:
        assert second[name] == pytest.approx(end - begin, abs=0.25)
        assert later[name] == pytest.approx(killed - begin, abs=0.25)
