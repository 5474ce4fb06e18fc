"""What recording native allocations costs a JVM that does nothing else."""

import contextlib

import harness
from figures import Goal, Row
from profilers import ASYNC_PROFILER, OUTSIDE, Recording, async_profiler_tool, helped_by
from targets import cpu_seconds, java, work

INTERVAL = "16k"
UNLIMITED = "asprof-sys --probe-time 100"


def ours(pid, *options):
    recording = Recording(".data")
    return helped_by([harness.ASPROF, "record", "-p", pid, "-e", "nativemem", "-i", INTERVAL,
                      *options, "-f", recording.path], recording)


@contextlib.contextmanager
def async_profilers(pid):
    recording = Recording(".jfr")
    asprof = async_profiler_tool("asprof")
    harness.run([asprof, "start", "--nativemem", INTERVAL, "-o", "jfr", "-f", recording.path, pid])
    yield recording
    harness.run([asprof, "stop", pid])


def pairs_per_second(process, seconds):
    """For each second of CPU time."""
    before = cpu_seconds(process.pid)
    return int(work(process, seconds)[0]) / (cpu_seconds(process.pid) - before)


def run_in(process, seconds):
    until = cpu_seconds(process.pid) + seconds
    while cpu_seconds(process.pid) < until:
        work(process, 0.1)


def nativemem(rounds):
    """Each figure has a JVM of its own, as async-profiler's hooks stay. The limit on asprof-sys
    takes hold within the first second."""
    cost = Row("nativemem: added to a malloc and its free, in a flood of them", "ns")
    slowdown = Row("… the flood's slowdown", "times", Goal(OUTSIDE.name, "≤", 3))
    ways = [(OUTSIDE.name, ours, 3),
            (UNLIMITED, lambda pid: ours(pid, "--probe-time", 100), 0.5)]
    if ASYNC_PROFILER.available:
        ways.append((ASYNC_PROFILER.name, async_profilers, 0.5))
    for _ in range(min(rounds, 3)):
        for name, record, seconds in ways:
            with java("Mallocs") as process:
                run_in(process, 0.3)
                alone = pairs_per_second(process, 0.3)
                with record(process.pid):
                    run_in(process, 1.5)
                    profiled = pairs_per_second(process, seconds)
            cost.add(name, 1e9 / profiled - 1e9 / alone)
            slowdown.add(name, alone / profiled)
    return [cost, slowdown]
