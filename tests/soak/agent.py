"""Samples a JVM of each JDK through the agent at 5 kHz, amid class churn and deoptimisation, then
records it again and again. Fails on a crash, a hang, or steady growth in either process."""

import argparse
import concurrent.futures
import signal
import sys
import tempfile
import time

import harness
from agent_harness import is_serving, wait_until
from growth import Growth

# With the heap and the code cache fixed, any growth is the agent's or the JVM's on its behalf.
JVM_FLAGS = ["-Xms48m", "-Xmx48m", "-XX:+AlwaysPreTouch", "-XX:ReservedCodeCacheSize=16m"]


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


def soak(jdk, seconds, cycles, folder):
    jvm = harness.Process(jdk.java(*JVM_FLAGS, "AgentChurn", 0), cwd=folder)
    collector = None
    try:
        jvm.expect("ready")
        collector = record(jvm, folder)
        watched = {"JVM": Growth(jvm.pid), "collector": Growth(collector.pid)}
        for _ in range(60):
            time.sleep(seconds / 60)
            assert jvm.alive() and collector.alive(), jvm.kill()[-3000:] + collector.kill()
            jvm.skip_output()
            for growth in watched.values():
                growth.measure()
        assert_progress(jvm)
        finish(collector)
        summary = harness.info(f"{folder}/asprof.data")

        watched["JVM over the cycles"] = Growth(jvm.pid)
        for _ in range(cycles):
            collector = record(jvm, folder)
            time.sleep(0.05)
            finish(collector)
            assert jvm.alive(), jvm.kill()[-3000:]
            watched["JVM over the cycles"].measure()
        assert_progress(jvm)
    finally:
        jvm.kill()
        if collector:
            collector.kill()

    assert summary["java_stacks"]["agent"] > 0
    lines = [f"{summary['samples']} samples, {summary['lost']} lost, {summary['java_stacks']}"]
    lines += [f"{name}, peaks by third: {growth}" for name, growth in watched.items()]
    return lines, [f"{name}: {fault}" for name, each in watched.items() for fault in each.faults()]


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
