"""While nothing new happens the collector sleeps for long, and must still miss nothing."""

import re
import shlex
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest

import harness
from agent_harness import wait_until
from recorder import KNOWN_CALLS, recording

pytestmark = pytest.mark.usefixtures("root")


def count_sleeps(pid):
    return sum(int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status.read_text(), re.M)[1])
               for status in Path(f"/proc/{pid}/task").glob("*/status"))


def wait_for_dozing(collector):
    """One that does not doze wakes 25 times in half a second."""
    def has_dozed():
        before = count_sleeps(collector.pid)
        time.sleep(0.5)
        return count_sleeps(collector.pid) - before <= 8

    wait_until(has_dozed, "the collector wakes only a few times a second")


def wait_for_a_step(collector):
    """After this, an idle collector's next step is nearly a second away."""
    status = Path(f"/proc/{collector.pid}/status")

    def sleeps():
        return re.search(r"^voluntary_ctxt_switches:.*", status.read_text(), re.M)[0]

    before = sleeps()
    wait_until(lambda: sleeps() != before, "the collector has woken")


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
    harness.asprof("record", "--", "sh", "-c", script)

    assert harness.collapsed().holding("outer_(heavy|light)").total() >= 30
