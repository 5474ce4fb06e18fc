"""What the collector itself takes. Each part takes a number of rounds and returns its rows."""

import contextlib
import json
import re
import time
from datetime import datetime
from pathlib import Path

import harness
from agent_harness import wait_until
from figures import Goal, Row
from namespace import Host
from profilers import (AGENT, ASYNC_PROFILER, BASELINE, BASELINE_BUILD, FLIGHT_RECORDER, OUTSIDE,
                       PERF, available, interleaved)
from target_costs import PARKED, percent_of_a_core
from targets import (BENCH, WARM_JAVACS, WARMING_SECONDS_PER_ROUND, children, cpu_seconds, java,
                     jdk, peak_megabytes, running, several_java, work)

# 256 busy CPUs at the default interval.
LARGE_HOST_RATE = 25600


def four_jvms(rounds, kind, goal, warming_seconds, *workload):
    """The profilers run at the same time, so that they meet the same JVMs."""
    cpu = Row(f"Collector's CPU against that of 4 busy JVMs at 10 ms, {kind}", "%",
              Goal(OUTSIDE.name, "≤", goal))
    memory = Row("… peak memory, with rings and BPF maps", "MB", Goal(OUTSIDE.name, "≤", 100))
    with several_java(4, *workload) as jvms, contextlib.ExitStack() as stack:
        pids = [jvm.pid for jvm in jvms]
        recordings = {profiler.name: stack.enter_context(profiler.record(*pids))
                      for profiler in available(OUTSIDE, AGENT, BASELINE, PERF)}

        def clocks():
            return [cpu_seconds(*pids),
                    *(cpu_seconds(*each.helpers) for each in recordings.values())]

        time.sleep(warming_seconds)
        for _ in range(rounds):
            before = clocks()
            time.sleep(2)
            targets_used, *used = (now - then for now, then in zip(clocks(), before))
            for name, seconds in zip(recordings, used):
                cpu.add(name, 100 * seconds / targets_used)
        for name, each in recordings.items():
            memory.add(name, peak_megabytes(*each.helpers))
        stack.close()
    for name, each in recordings.items():
        cpu.stacks[name] += filter(None, [each.whole()])
    return [cpu, memory]


def collector(rounds):
    """Four javacs on a small host take many minutes to settle, so they stand for the worst case."""
    return [*four_jvms(rounds, "steady, 100 frames deep", 0.3, 8, "DeepRecursion", 100),
            *four_jvms(rounds, "javac with its JIT still at work", 0.7, 3 * rounds, "JavacLoop")]


def idle_host(rounds):
    """The host is a PID namespace."""
    cpu = Row("An idle host with 500 processes: collector's CPU", "% of a core",
              Goal(OUTSIDE.name, "≤", 0.05))
    memory = Row("… peak memory", "MB", Goal(OUTSIDE.name, "≤", 30))
    with contextlib.closing(Host()) as host:
        host.run("for each in $(seq 500); do sleep infinity & done")
        first_process, = children(host.shell.pid)
        for profiler in available(OUTSIDE, BASELINE):
            path = Path(f"idle-{profiler.name}.data").resolve()
            with running(["nsenter", "--pid", "--mount", "--target", first_process,
                          profiler.program, "record", "-f", path], ready=None) as entered:
                wait_until(path.exists, "the recording has begun")
                recorder, = children(entered.pid)
                time.sleep(8)
                for _ in range(min(rounds, 5)):
                    cpu.add(profiler.name, percent_of_a_core(5, recorder))
                memory.add(profiler.name, peak_megabytes(recorder))
    return [cpu, memory]


def replayed(build, process, rounds):
    with running([Path(build, "bench/replay_rate"), process.pid, rounds], ready=None) as replayer:
        while replayer.alive():
            work(process, 0.5)
        assert replayer.wait() == 0, replayer.output
    return map(json.loads, replayer.output.splitlines())


def replay(rounds):
    rate = Row("Walking and recording javac's snapshots on one core", "a second",
               Goal(OUTSIDE.name, "≥", 150_000))
    serial = Row(f"… the share of a core at {LARGE_HOST_RATE:,} samples a second", "%",
                 compared=False)
    process, _ = WARM_JAVACS.after(WARMING_SECONDS_PER_ROUND * rounds)
    for profiler in interleaved(2, OUTSIDE, BASELINE):
        build = BASELINE_BUILD if profiler is BASELINE else BENCH.parent
        for figures in replayed(build, process, (rounds + 1) // 2):
            count = figures["samples"]
            rate.add(profiler.name, count * 1e9 / (figures["work_ns"] + figures["write_ns"]),
                     (figures["java_stacks"] - figures["incomplete"], figures["java_stacks"]))
            if profiler is BASELINE:
                continue
            for who, spent_ns in (("all workers", figures["work_ns"]),
                                  ("the draining thread", figures["drain_ns"]),
                                  ("the writing thread and the clock's", figures["write_ns"]),
                                  ("the recorder's lock",
                                   figures["held_ns"] + figures["taken_ns"])):
                serial.add(who, spent_ns / count * LARGE_HOST_RATE / 1e7)
    return [rate, serial]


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
    row = Row("From launch to the first sample, at 10 ms", "s", Goal(OUTSIDE.name, "≤", 0.3))
    for profiler in interleaved(min(rounds, 5), OUTSIDE, AGENT, BASELINE, ASYNC_PROFILER,
                                FLIGHT_RECORDER):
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
    for name, pids, options in jobs * min(rounds, 5):
        with OUTSIDE.record(*pids, **options) as recording:
            time.sleep(1)
            used = percent_of_a_core(1, *recording.helpers)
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
