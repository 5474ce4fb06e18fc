"""What the collector itself takes. Each part takes a number of rounds and returns its rows."""

import contextlib
import json
import os
import re
import time
from datetime import datetime

import harness
from figures import Goal, Row
from profilers import AGENT, ASYNC_PROFILER, FLIGHT_RECORDER, OUTSIDE, PERF, available, interleaved
from target_costs import PARKED, percent_of_a_core
from targets import (BENCH, WARM_JAVAC, WARMING_SECONDS_PER_ROUND, cpu_seconds, java, jdk,
                     peak_megabytes, running, several_java, work)

# 256 busy CPUs at the default interval.
LARGE_HOST_RATE = 25600


def four_jvms(rounds, kind, warming_seconds, *workload):
    """The profilers run at the same time, so that they meet the same JVMs."""
    ours = (OUTSIDE.name, AGENT.name)
    cpu = Row(f"Collector at 10 ms with 4 busy JVMs, {kind}: CPU", "% of the host",
              *(Goal(name, "≤", 0.5) for name in ours))
    memory = Row("… peak memory, with rings and BPF maps", "MB",
                 *(Goal(name, "≤", 100) for name in ours))
    with several_java(4, *workload) as jvms, contextlib.ExitStack() as stack:
        recordings = {profiler.name: stack.enter_context(profiler.record(*(j.pid for j in jvms)))
                      for profiler in available(OUTSIDE, AGENT, PERF)}
        time.sleep(warming_seconds)
        for _ in range(rounds):
            before = {name: cpu_seconds(*each.helpers) for name, each in recordings.items()}
            time.sleep(2)
            for name, each in recordings.items():
                used = cpu_seconds(*each.helpers) - before[name]
                cpu.add(name, 100 * used / 2 / os.cpu_count())
        for name, each in recordings.items():
            memory.add(name, peak_megabytes(*each.helpers))
        stack.close()
    for name in ours:
        cpu.stacks[name] = memory.stacks[name] = [recordings[name].whole()]
    return [cpu, memory]


def collector(rounds):
    """Four javacs on a small host take many minutes to settle, so they stand for the worst case."""
    return [*four_jvms(rounds, "steady, 100 frames deep", 3, "DeepRecursion", 100),
            *four_jvms(rounds, "javac, JIT still at work", 6 * rounds, "JavacLoop")]


def replay(rounds):
    rate = Row("Replaying javac snapshots on one core", "samples/s", Goal("asprof-sys", "≥", 1e5))
    serial = Row(f"Share of one core at {LARGE_HOST_RATE:,} samples/s (256 CPUs)", "%")
    hold = Row("Longest hold of the recorder's lock", "µs")
    process = WARM_JAVAC.after(WARMING_SECONDS_PER_ROUND * rounds)
    with running([BENCH / "replay_rate", process.pid, rounds], ready=None) as replayer:
        while replayer.alive():
            work(process, 1)
        assert replayer.wait() == 0, replayer.output
    for figures in map(json.loads, replayer.output.splitlines()):
        count = figures["samples"]
        rate.add("asprof-sys", count * 1e9 / (figures["work_ns"] + figures["write_ns"]),
                 (figures["java_stacks"] - figures["incomplete"], figures["java_stacks"]))
        for who, spent_ns in (("the draining thread", figures["drain_ns"]),
                              ("all workers", figures["work_ns"]),
                              ("the writing thread and the clock's", figures["write_ns"]),
                              ("the recorder's lock", figures["held_ns"] + figures["taken_ns"])):
            serial.add(who, spent_ns / count * LARGE_HOST_RATE / 1e7)
        hold.add("by a worker", figures["longest_hold_ns"] / 1000)
        hold.add("by the writing thread", figures["longest_take_ns"] / 1000)
    return [rate, serial, hold]


def first_sample_time(path):
    """In Unix time, as the JDK's reader sees it."""
    if path.suffix == ".data":
        harness.asprof("report", path, "-f", path.with_suffix(".jfr"))
    events = harness.run([jdk().tool("jfr"), "print", "--json", "--stack-depth", 0, "--events",
                          "jdk.ExecutionSample", path.with_suffix(".jfr")]).stdout
    return min(datetime.fromisoformat(text).timestamp()
               for text in re.findall(r'"startTime": "(.*?)"', events))


def launch(rounds):
    """Each launch meets a new JVM, in which no profiler has been."""
    row = Row("From launch to the first sample, at 10 ms", "s", Goal(AGENT.name, "≤", 0.3))
    for profiler in interleaved(min(rounds, 3), AGENT, ASYNC_PROFILER, FLIGHT_RECORDER):
        with java("DeepRecursion", 100) as process:
            launched = time.time()
            with profiler.record(process.pid) as recording:
                time.sleep(0.7)
        row.add(profiler.name, first_sample_time(recording.path) - launched, recording.whole())
    return [row]


def growth(rounds, title, jobs, stacks=()):
    """Rows for the collector's CPU and memory in two jobs, the second ten times the first.

    A job is its name, the pids to record, and how."""
    (small, *_), (large, *_) = jobs
    cpu = Row(f"{title}: collector's CPU", "% of a core", Goal(large, "≤", 10, small))
    memory = Row("… peak memory", "MB", Goal(large, "≤", 10, small))
    for name, pids, options in jobs * min(rounds, 3):
        with OUTSIDE.record(*pids, **options) as recording:
            time.sleep(1.5)
            used = percent_of_a_core(1.5, *recording.helpers)
            memory.add(name, peak_megabytes(*recording.helpers))
        cpu.add(name, used, recording.whole(*stacks))
    return [cpu, memory]


def more_samples(rounds):
    with java("JavacLoop") as process:
        return growth(rounds, "Ten times the samples, of javac",
                      [(f"{rate:,} Hz", [process.pid], {"interval_us": 10**6 // rate})
                       for rate in (500, 5000)])


def more_threads(rounds):
    with java("ParkedThreads", 400) as few, java("ParkedThreads", 4000) as many:
        options = {"interval_us": 50000, "event": "wall"}
        return growth(rounds, "Ten times the threads, `wall` at 50 ms",
                      [("400 threads", [few.pid], options),
                       ("4,000 threads", [many.pid], options)], PARKED)


def more_processes(rounds):
    with several_java(40, "-XX:+UseSerialGC", "ParkedThreads", 20) as jvms:
        pids = [jvm.pid for jvm in jvms]
        options = {"interval_us": 50000, "event": "wall"}
        return growth(rounds, "Ten times the processes, `wall` at 50 ms",
                      [("4 JVMs", pids[:4], options), ("40 JVMs", pids, options)], PARKED)
