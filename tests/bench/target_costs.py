"""What being profiled costs a JVM. Each part takes a number of rounds and returns its rows."""

import collections
import contextlib
import itertools
import re
import shutil
import socket
import time
from pathlib import Path

import harness
from figures import Goal, Row
from profilers import (AGENT, ASYNC_PROFILER, BARE_TICK, FLIGHT_RECORDER, OUTSIDE, PERF, available,
                       interleaved)
from targets import WARM_JAVAC, WARMING_SECONDS_PER_ROUND, cpu_seconds, java, jit_cpu_seconds, work

TOMCAT = Path("/usr/share/tomcat10")
PARKED = ("parked-*", r"java/lang/Thread\.run")


def gaps(process, seconds):
    return collections.Counter(dict(map(int, word.split(":")) for word in work(process, seconds)))


def median_added_gap(profiled, quiet):
    """The median of the gaps that are left when the machine's own are taken away."""
    lengths = sorted({*profiled, *quiet})
    added = list(itertools.accumulate(profiled[length] - quiet[length] for length in lengths))
    return next(length for length, count in zip(lengths, added) if count >= added[-1] / 2)


def added_share(profiled, quiet, seconds):
    """The percentage of the time in added gaps. Longer ones are other threads at work."""
    added_ns = sum(length * (profiled[length] - quiet[length])
                   for length in {*profiled, *quiet} if length < 250_000)
    return 100 * added_ns / 1e9 / seconds


def pause(rounds):
    row = Row("Pause of a thread per sample, 100 Java frames deep, 2 kHz", "µs",
              Goal(OUTSIDE.name, "≤", 0.45, ASYNC_PROFILER.name),
              Goal(OUTSIDE.name, "≤", 1.3, BARE_TICK.name),
              Goal(AGENT.name, "≤", 1.1, ASYNC_PROFILER.name))
    lost = Row("… all pauses, with interrupts that take no sample", "% of the time")
    with java("Gaps") as process:
        work(process, 2)
        for profiler in interleaved(rounds, OUTSIDE, AGENT, ASYNC_PROFILER, BARE_TICK, PERF,
                                    FLIGHT_RECORDER):
            quiet = gaps(process, 0.4)
            with profiler.record(process.pid, interval_us=500) as recording:
                work(process, 0.4)
                profiled = gaps(process, 0.4)
            row.add(profiler.name, median_added_gap(profiled, quiet) / 1000, recording.whole())
            lost.add(profiler.name, added_share(profiled, quiet, 0.4))
    return [row, lost]


def compile_for(process, seconds, helpers=()):
    """Returns the compilations done, the JVM's CPU time without its JIT's, and the helpers'."""
    def clocks():
        return cpu_seconds(process.pid) - jit_cpu_seconds(process.pid), cpu_seconds(*helpers)
    before = clocks()
    count = int(work(process, seconds)[0])
    return count, *(after - earlier for after, earlier in zip(clocks(), before))


def recording_size(rounds):
    """The profilers run at the same time. The first round meets a new JVM, unless a part before
    this one has warmed it."""
    process = WARM_JAVAC.after(0)
    row = Row("Recording size, 20 s of javac at 10 ms", "KB",
              Goal(OUTSIDE.name, "≤", 0.25, ASYNC_PROFILER.name))
    for _ in range(min(rounds, 3)):
        with contextlib.ExitStack() as stack:
            recordings = {profiler.name: stack.enter_context(profiler.record(process.pid))
                          for profiler in available(FLIGHT_RECORDER, PERF, ASYNC_PROFILER, OUTSIDE)}
            work(process, 20)
        for name, recording in reversed(recordings.items()):
            row.add(name, recording.path.stat().st_size / 1000, recording.whole())
    return [row]


def cpu_per_sample(rounds):
    process = WARM_JAVAC.after(WARMING_SECONDS_PER_ROUND * rounds)
    interval_us = 200
    row = Row("All CPU per sample on warm javac, 5 kHz", "µs",
              Goal(OUTSIDE.name, "≤", 0.75, ASYNC_PROFILER.name))
    share = Row("… of which outside the JVM", "µs")
    before = compile_for(process, 1)
    for profiler in interleaved(rounds, OUTSIDE, ASYNC_PROFILER, PERF):
        with profiler.record(process.pid, interval_us=interval_us) as recording:
            work(process, 4 if profiler is OUTSIDE else 0.5)
            start = time.time()
            count, jvm_seconds, helper_seconds = compile_for(process, 1.5, recording.helpers)
            end = time.time()
        after = compile_for(process, 1)
        unprofiled_seconds = count * (before[1] + after[1]) / (before[0] + after[0])
        before = after
        whole = recording.whole()
        samples = (recording.samples_between(start, end) if whole
                   else jvm_seconds * 1e6 / interval_us)
        row.add(profiler.name, (jvm_seconds - unprofiled_seconds + helper_seconds) * 1e6 / samples,
                whole)
        if recording.helpers:
            share.add(profiler.name, helper_seconds * 1e6 / samples)
        recording.path.unlink()
    return [row, share]


def percent_of_a_core(seconds, *pids):
    before, start = cpu_seconds(*pids), time.monotonic()
    time.sleep(seconds)
    return 100 * (cpu_seconds(*pids) - before) / (time.monotonic() - start)


def wall(rounds):
    row = Row("`wall` at 50 ms over 2,000 parked threads: all CPU", "% of a core",
              Goal(OUTSIDE.name, "≤", 0.2, ASYNC_PROFILER.name))
    with java("ParkedThreads", 2000) as process:
        idle = percent_of_a_core(1, process.pid)
        for profiler in interleaved(min(rounds, 3), OUTSIDE, ASYNC_PROFILER):
            with profiler.record(process.pid, interval_us=50000, event="wall") as recording:
                time.sleep(1)
                used = percent_of_a_core(2, process.pid, *recording.helpers)
            row.add(profiler.name, used - idle, recording.whole(*PARKED))
    return [row]


@contextlib.contextmanager
def serving_tomcat(of_jdk=None):
    """Gives its process, and a function that loads it for some seconds and returns the rate."""
    base = Path(shutil.copytree(Path(__file__).parent / "tomcat", "tomcat")).resolve()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def load(seconds):
        report = harness.run(["wrk", "-t1", "-c16", f"-d{seconds}s",
                              f"http://127.0.0.1:{port}/page.txt"]).stdout
        assert "Non-2xx" not in report, report
        return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])

    with java("-cp", f"{TOMCAT}/bin/bootstrap.jar:{TOMCAT}/bin/tomcat-juli.jar",
              f"-Dcatalina.home={TOMCAT}", f"-Dcatalina.base={base}", f"-Dbench.port={port}",
              "-Duser.language=en", "org.apache.catalina.startup.Bootstrap", "start",
              ready=".*Server startup in", of_jdk=of_jdk) as process:
        yield process, load


def tomcat(rounds):
    if not TOMCAT.exists() or not shutil.which("wrk"):
        harness.cannot_run("it needs the packages tomcat10-user and wrk")
    row = Row("Tomcat under wrk at 10 ms: throughput lost", "%")
    with serving_tomcat() as (process, load):
        load(15)
        unprofiled = [load(1)]
        for profiler in (*interleaved(rounds, OUTSIDE, AGENT, ASYNC_PROFILER),
                         *interleaved(min(rounds, 3), PERF, FLIGHT_RECORDER)):
            with profiler.record(process.pid) as recording:
                load(1)
                rate = load(1)
            unprofiled.append(load(1))
            row.add(profiler.name, 100 - 200 * rate / sum(unprofiled[-2:]),
                    recording.whole("http-nio-*", r"java/lang/Thread\.run"))
    noise = "noise: unprofiled against its neighbours"
    for earlier, rate, later in zip(unprofiled, unprofiled[1:], unprofiled[2:]):
        row.add(noise, abs(100 - 200 * rate / (earlier + later)))
    row.goals = [Goal(profiler.name, "≤", max(1, row.median(noise)))
                 for profiler in (OUTSIDE, AGENT)]
    return [row]
