"""While nothing new happens the collector sleeps for long, and must still miss nothing."""

import re
import shlex
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest

import harness
import procfs
from agent_harness import wait_until
from enough import takes
from recorder import KNOWN_CALLS, recording

pytestmark = pytest.mark.usefixtures("root")


def count_sleeps(pid):
    return sum(int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])
               for status in procfs.threads(pid, "status").values())


def wait_for_dozing(collector):
    """One that does not doze wakes 25 times in half a second."""
    def has_dozed():
        before = count_sleeps(collector.pid)
        time.sleep(0.5)
        return count_sleeps(collector.pid) - before <= 8

    wait_until(has_dozed, "the collector wakes only a few times a second")


def count_own_sleeps(collector):
    """Of the draining thread."""
    status = Path(f"/proc/{collector.pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.M)[1])


def wait_for_a_step(collector):
    """After this, an idle collector's next step is nearly a second away."""
    before = count_own_sleeps(collector)
    wait_until(lambda: count_own_sleeps(collector) != before, "the collector has woken")


def find_calm_sleep(collector):
    """The number of the draining thread's sleep and its length in seconds, if it is in one that
    samples do not end."""
    number = count_own_sleeps(collector)
    call = Path(f"/proc/{collector.pid}/syscall").read_text().split()
    # The fourth argument of epoll_wait. A thread that has been woken shows only `running`.
    timeout_ms = int(call[4], 16) if len(call) > 4 else 0
    is_calm = 150 <= timeout_ms <= 250 and count_own_sleeps(collector) == number
    return (number, timeout_ms / 1000) if is_calm else None


def ends_a_calm_sleep(collector, act):
    """Tries until `act` is done before the sleep can have ended by itself. The collector need not
    get a CPU, so a crowded machine only makes for more tries."""
    deadline = time.monotonic() + 60
    while (earliest_start := time.monotonic()) < deadline:
        before = count_own_sleeps(collector)
        time.sleep(0.02)
        sleep = find_calm_sleep(collector)
        if sleep and sleep[0] != before:
            act()
            time.sleep(0.03)
            has_ended = find_calm_sleep(collector) != sleep
            if time.monotonic() < earliest_start + sleep[1]:
                return has_ended
    pytest.fail("the collector had no calm sleep that was long enough")


@pytest.mark.parametrize("cause", ["a signal", "its target's end"])
def test_an_idle_collector_rarely_wakes_and_still_stops_at_once(start, cause):
    target = start(["sleep", 600], ready=None)
    with recording(target) as collector:
        wait_for_dozing(collector)
        wait_for_a_step(collector)
        stopped = time.time()
        (collector if cause == "a signal" else target).popen.send_signal(signal.SIGTERM)
        assert collector.wait() == 0, collector.output

    assert datetime.fromisoformat(harness.info()["end"]).timestamp() < stopped + 0.5


def test_a_fork_and_an_exec_wake_a_collector_that_samples_do_not(start):
    obey = 'echo ready; while read line; do eval "$line"; done'
    shell = start(["sh", "-c", obey, obey])
    steady = start([KNOWN_CALLS, "spin", 600])

    def wakes(line):
        def act():
            shell.send(line)
            shell.expect("ready")

        return ends_a_calm_sleep(collector, act)

    with recording(shell, "-p", steady.pid) as collector:
        assert wakes("(echo ready)")
        assert wakes('exec sh -c "$0" "$0"')
        # A process's first sample in a while is news too, so this may take more tries.
        assert not all(ends_a_calm_sleep(collector, lambda: None) for _ in range(3))


@pytest.mark.parametrize("neighbour", ["sleep 60", "sha256sum /dev/zero"], ids=["idle", "steady"])
def test_a_short_program_without_a_file_is_named_after_a_quiet_time(neighbour):
    """Its file can be opened only while it runs, which is less long than the collector sleeps."""
    script = f"""
        {neighbour} &
        for pause in 0.7 0.75 1; do
            cp {shlex.quote(str(KNOWN_CALLS))} brief
            exec 3< brief
            rm brief
            sleep $pause
            /proc/self/fd/3 spin 0.12
        done
        kill $!"""
    for take in takes():
        harness.asprof("record", "--", "sh", "-c", script)
        named = harness.collapsed().holding("outer_(heavy|light)")
        assert len({stack[0] for stack in named}) == 3
        take.needs(named.total(), 30)
