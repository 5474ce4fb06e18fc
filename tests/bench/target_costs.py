"""What being profiled costs a JVM. Each part takes a number of rounds and returns its rows."""

import collections
import contextlib
import math
import statistics
import time
from typing import NamedTuple

from figures import Goal, Row
from profilers import (AGENT, ASYNC_PROFILER, BARE_TICK, BASELINE, FLIGHT_RECORDER, OUTSIDE, PERF,
                       available, interleaved)
from targets import (WARM_JAVACS, WARMING_SECONDS_PER_ROUND, cpu_seconds, java, jit_cpu_seconds,
                     on_one_cpu, work, work_together)

PARKED = ("parked-*", r"java/lang/Thread\.run")
# Longer gaps are other threads at work.
LONGEST_PAUSE_NS = 250_000


def pauses(process, seconds):
    """How many there were of each length."""
    counts = dict(map(int, word.split(":")) for word in work(process, seconds))
    return collections.Counter({length: count for length, count in counts.items()
                                if length < LONGEST_PAUSE_NS})


def sampling_pause_ns(profiled, quiet, samples):
    """The median of the longest pauses that profiling added, taking one for each sample."""
    added = 0
    for length in sorted({*profiled, *quiet}, reverse=True):
        added += profiled[length] - quiet[length]
        if added >= samples / 2:
            return length
    return 0


def pause(rounds):
    seconds = 0.25
    row = Row("Pause of a thread for a sample, 100 Java frames deep, 2 kHz", "µs",
              Goal(OUTSIDE.name, "≤", 0.33, ASYNC_PROFILER.name),
              Goal(OUTSIDE.name, "≤", 1.2, BARE_TICK.name),
              Goal(AGENT.name, "≤", 1, ASYNC_PROFILER.name))
    summed = Row("… with the interrupts that take no sample", "µs")
    with java("Gaps") as process:
        work(process, 2)
        for profiler in interleaved(rounds, OUTSIDE, AGENT, BASELINE, ASYNC_PROFILER, BARE_TICK,
                                    PERF, FLIGHT_RECORDER):
            quiet = pauses(process, seconds)
            with profiler.record(process.pid, interval_us=500) as recording:
                work(process, 0.3)
                start = time.time()
                profiled = pauses(process, seconds)
            whole = recording.whole()
            samples = recording.samples_between(start, start + seconds) if whole else 2000 * seconds
            row.add(profiler.name, sampling_pause_ns(profiled, quiet, samples) / 1000, whole)
            profiled.subtract(quiet)
            summed.add(profiler.name,
                       sum(length * count for length, count in profiled.items()) / samples / 1000)
    return [row, summed]


def recording_size(rounds):
    """The profilers run at the same time. The first round meets a new JVM, unless a part before
    this one has warmed it."""
    twins = WARM_JAVACS.after(0)
    row = Row("Recording size, 8 s of javac at 10 ms", "KB",
              Goal(OUTSIDE.name, "≤", 0.25, ASYNC_PROFILER.name))
    profilers = available(FLIGHT_RECORDER, PERF, ASYNC_PROFILER, BASELINE, OUTSIDE)
    for _ in range(min(rounds, 5)):
        with contextlib.ExitStack() as stack:
            recordings = {profiler.name: stack.enter_context(profiler.record(twins[0].pid))
                          for profiler in profilers}
            work_together(twins, 8)
        for name, recording in reversed(recordings.items()):
            row.add(name, recording.path.stat().st_size / 1000, recording.whole())
    return [row]


class Window(NamedTuple):
    """A stretch in which two javacs shared one CPU, and one of them was profiled."""
    slowdown: float
    jvm_seconds: float
    helper_seconds: float


def compile_together(profiled, other, helpers):
    def clocks():
        return [*(cpu_seconds(each.pid) - jit_cpu_seconds(each.pid) for each in (profiled, other)),
                cpu_seconds(*helpers)]
    before = clocks()
    (count,), (other_count,) = work_together([profiled, other], 0.7)
    used, other_used, helper_used = (now - then for now, then in zip(clocks(), before))
    return Window(used / int(count) / (other_used / int(other_count)), used, helper_used)


def paused_share(process):
    seconds = 0.2
    return sum(length * count for length, count in pauses(process, seconds).items()) / seconds / 1e9


def profile_one_twin(profiler, profiled, other, bystander, interval_us, count):
    """Returns that many windows, the samples for a second of the JVM's CPU, whole stacks, and the
    share of its time that a process loses without being profiled."""
    quiet = paused_share(bystander)
    with profiler.record(profiled.pid, interval_us=interval_us) as recording:
        # The collector's caches must fill.
        work_together([profiled, other], 4 if profiler in (OUTSIDE, BASELINE) else 0.3)
        start = time.time()
        windows = [compile_together(profiled, other, recording.helpers) for _ in range(count)]
        end = time.time()
        shared = paused_share(bystander) - quiet
    rate = 1e6 / interval_us
    if whole := recording.whole():
        rate = recording.samples_between(start, end) / sum(each.jvm_seconds for each in windows)
    recording.path.unlink()
    return windows, rate, whole, shared


def cpu_per_sample(rounds):
    """Two javacs take turns on one CPU every few milliseconds, so the host's changes of speed meet
    both alike. Each is profiled in turn, which cancels the difference between their own speeds.
    A timer on the CPU interrupts both, so what it costs a bystander is added."""
    twins = WARM_JAVACS.after(WARMING_SECONDS_PER_ROUND * rounds)
    row = Row("All CPU for a sample of warm javac, 5 kHz", "µs",
              Goal(OUTSIDE.name, "≤", 0.5, ASYNC_PROFILER.name))
    share = Row("… of which outside the JVM", "µs")
    with java("Gaps") as bystander, on_one_cpu(twins):
        work(bystander, 2)
        for profiler in interleaved(math.ceil(rounds / 3), OUTSIDE, BASELINE, ASYNC_PROFILER, PERF):
            windows, rates, wholes, shared = zip(*(
                profile_one_twin(profiler, *order, bystander, 200, min(rounds, 3))
                for order in (twins, twins[::-1])))
            rate = statistics.mean(rates)
            row.stacks[profiler.name] += filter(None, wholes)
            for first, second in zip(*windows):
                slowdown = math.sqrt(first.slowdown * second.slowdown)
                inside = 1 - (1 - statistics.mean(shared)) / slowdown
                outside = ((first.helper_seconds + second.helper_seconds)
                           / (first.jvm_seconds + second.jvm_seconds))
                row.add(profiler.name, (inside + outside) / rate * 1e6)
                if outside:
                    share.add(profiler.name, outside / rate * 1e6)
    return [row, share]


def percent_of_a_core(seconds, *pids):
    before, start = cpu_seconds(*pids), time.monotonic()
    time.sleep(seconds)
    return 100 * (cpu_seconds(*pids) - before) / (time.monotonic() - start)


def wall(rounds):
    row = Row("`wall` at 50 ms over 2,000 parked threads: all CPU", "% of a core",
              Goal(OUTSIDE.name, "≤", 0.1, ASYNC_PROFILER.name))
    with java("ParkedThreads", 2000) as process:
        idle = percent_of_a_core(1, process.pid)
        for profiler in interleaved(min(rounds, 5), OUTSIDE, BASELINE, ASYNC_PROFILER):
            with profiler.record(process.pid, interval_us=50000, event="wall") as recording:
                time.sleep(2)
                used = percent_of_a_core(2, process.pid, *recording.helpers)
            row.add(profiler.name, used - idle, recording.whole(*PARKED))
    return [row]
