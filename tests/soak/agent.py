"""Samples a JVM of each JDK through the agent at 5 kHz, amid class churn and deoptimisation, then
records it again and again. Fails on a crash, a hang, a wrong stack, or steady growth in either
process."""

import argparse
import concurrent.futures
import os
import re
import signal
import sys
import tempfile
import time

import harness
from agent_harness import is_serving, wait_until
from growth import Growth

# With the heap and the code cache fixed, any growth is the agent's or the JVM's on its behalf.
JVM_FLAGS = ["-Xms48m", "-Xmx48m", "-XX:+AlwaysPreTouch", "-XX:ReservedCodeCacheSize=16m"]
# Makes malloc give back what the compilers free, which could hide a leak or look like one.
JVM_ENVIRONMENT = {**os.environ, "MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "16384"}


def record(jvm, folder):
    collector = harness.Process([harness.ASPROF, "record", "-p", jvm.pid, "--java", "agent",
                                 "-i", "200us"], cwd=folder)
    wait_until(lambda: not collector.alive() or not jvm.alive() or is_serving(jvm.pid),
               "the agent serves")
    return collector


def finish(collector):
    collector.popen.send_signal(signal.SIGINT)
    assert collector.wait() == 0, collector.output
    collector.kill()


def assert_progress(jvm):
    """Output that is already waiting proves nothing, so it is skipped."""
    jvm.skip_output()
    jvm.expect("round", timeout=120)


def start_jvm(jdk, folder):
    jvm = harness.Process(jdk.java(*JVM_FLAGS, "AgentChurn", 0), cwd=folder, env=JVM_ENVIRONMENT)
    jvm.expect("round")
    return jvm


class JvmGrowth(Growth):
    """Also notes how far the workload had come at each measurement."""

    def __init__(self, jvm):
        super().__init__(jvm.pid)
        self.jvm, self.rounds = jvm, []

    def last_round(self):
        self.jvm.skip_output()
        return int(re.findall(r"round (\d+)\n", self.jvm.output[-4000:])[-1])

    def measure(self):
        assert self.jvm.alive(), self.jvm.kill()[-3000:]
        super().measure()
        self.rounds.append(self.last_round())


def repeat_unprofiled(jdk, folder, phases):
    """Some JVMs grow by themselves under this workload, so each phase gets a control."""
    jvm = start_jvm(jdk, folder)
    try:
        controls = [JvmGrowth(jvm) for _ in phases]
        for control, phase in zip(controls, phases):
            for number in phase.rounds:
                while control.last_round() < number:
                    jvm.expect("round")
                control.measure()
        return controls
    finally:
        jvm.kill()


def check_stacks(path, counts):
    """No class that the workload makes calls another, and `main` calls them through `runHot`."""
    faults, named = [], set()
    for stack, count in harness.collapsed(path).items():
        text = ";".join(stack)
        guests = set(re.findall(r"AgentChurn\$([0-9a-f]{5})\.[a-z]", text))
        named |= guests
        if len(guests) > 1 or (guests and stack[0][0] != "[" and
                               not text.startswith("AgentChurn.main;AgentChurn.runHot;")):
            faults.append(f"{count:.0f} wrong: {text}")
    if len(named) < 100:
        faults.append(f"only {len(named)} of the workload's classes are named")
    if not counts["agreed"] >= 0.995 * counts["compared"] > 0:
        faults.append("the agent and the walker disagree")
    return faults


def soak(jdk, seconds, cycles, folder):
    jvm = start_jvm(jdk, folder)
    recorded, cycled = JvmGrowth(jvm), JvmGrowth(jvm)
    collector = None
    try:
        collector = record(jvm, folder)
        own = Growth(collector.pid)
        for _ in range(300):
            time.sleep(seconds / 300)
            assert collector.alive(), collector.kill()
            recorded.measure()
            own.measure()
        assert_progress(jvm)
        finish(collector)
        summary = harness.info(f"{folder}/asprof.data")
        assert f"Recorded {summary['samples']} samples" in collector.output, collector.output
        faults = check_stacks(f"{folder}/asprof.data", summary["java_stacks"])

        for _ in range(cycles):
            collector = record(jvm, folder)
            time.sleep(0.05)
            finish(collector)
            cycled.measure()
        assert_progress(jvm)
    finally:
        jvm.kill()
        if collector:
            collector.kill()

    lines = [f"{summary['samples']} samples, {summary['lost']} lost, {summary['java_stacks']}",
             f"floors by third of the collector: {own}"]
    faults += [f"collector: {fault}" for fault in own.faults()]
    controls = repeat_unprofiled(jdk, folder, [recorded, cycled])
    for name, phase, control in zip(("JVM", "JVM over the cycles"), (recorded, cycled), controls):
        lines += [f"{name}: {phase}", f"  the same rounds unprofiled: {control}"]
        faults += [f"{name}: {fault}" for fault in phase.faults(control)]
    return lines, faults


def report(version, options):
    with tempfile.TemporaryDirectory() as folder:
        try:
            lines, faults = soak(harness.installed_jdks()[version], options.seconds, options.cycles,
                                 folder)
        except AssertionError as failure:
            lines, faults = [], [str(failure)]
    print("\n  ".join([f"JDK {version}: {'FAILED' if faults else 'passed'}", *lines, *faults]),
          flush=True)
    return not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--cycles", type=int, required=True)
    parser.add_argument("versions", type=int, nargs="*", default=sorted(harness.installed_jdks()))
    options = parser.parse_args()
    with concurrent.futures.ThreadPoolExecutor(len(options.versions)) as pool:
        return not all(list(pool.map(lambda version: report(version, options), options.versions)))


if __name__ == "__main__":
    sys.exit(main())
