"""Among many sleeping threads, the wall event visits only those that stir. None may escape it."""

import sys
import time
from datetime import datetime

import pytest

from enough import takes
from harness import collapsed
from recorder import now, recording

pytestmark = [pytest.mark.quick, pytest.mark.usefixtures("root")]

# At each line of input, a new thread sleeps until the next line.
SLEEPERS = """
import sys, threading
for _ in range(100):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    print("born", thread.native_id, flush=True)
    sys.stdin.readline()
    done.set()
    thread.join()
    print("gone", flush=True)
"""


def test_a_thread_that_comes_and_goes_among_sleepers_counts_while_it_lives(start):
    sleepers = start([sys.executable, "-c", SLEEPERS])
    for take in takes():
        with recording(sleepers, "-e", "wall", "-i", "10ms"):
            time.sleep(0.5)
            sleepers.send()
            tid = sleepers.expect(r"born (\d+)")[1]
            born = now()
            time.sleep(1)
            leaving = now()
            sleepers.send()
            sleepers.expect("gone")
            time.sleep(0.5)
            gone = now()
            time.sleep(0.5 * take.scale)

        alive = collapsed("--filter", tid, "--total", "--from", born, "--to", leaving)
        lifetime = datetime.fromisoformat(leaving) - datetime.fromisoformat(born)
        assert alive.total() / 1e9 == pytest.approx(lifetime.total_seconds(), abs=0.3)
        later_threads = len(collapsed("-t", "--from", gone))
        assert later_threads <= 101
        take.needs(later_threads, 101, "threads")


# Enough threads for the wall event to listen to wake-ups, instead of looking at each sleeper.
CROWD = """
import select, sys, threading
for _ in range(300):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print("ready", flush=True)
sys.stdin.readline()
print("moved", flush=True)
select.select([], [], [])
"""


def test_a_long_sleeper_in_a_crowd_shows_its_new_stack_from_the_next_tick(start):
    crowd = start([sys.executable, "-c", CROWD])
    with recording(crowd, "-e", "wall", "-i", "50ms"):
        time.sleep(1)
        crowd.send()
        crowd.expect("moved")
        time.sleep(0.3)
        moved = now()
        time.sleep(0.5)

    assert collapsed("--filter", crowd.pid, "--to", moved).holding(r".*read.*").total() >= 10
    later = collapsed("--filter", crowd.pid, "--from", moved)
    assert later.holding(r".*select.*").total() == later.total() >= 5
