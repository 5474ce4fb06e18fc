"""Prints what `stalls` costs a target. It names neighbours, so it needs a PID namespace of its own.

A round measures the same work with and without a recording, in either order by turns.
"""

import argparse
import contextlib
import math
import os
import re
import statistics
import tempfile
import time
from pathlib import Path

import harness
import shop
from agent_harness import wait_until
from profilers import OUTSIDE
from targets import BENCH, cpu_seconds, jdk, running, work


@contextlib.contextmanager
def stalls(pid):
    with OUTSIDE.record(pid, event="stalls") as recording:
        wait_until(lambda: any(each["java"] for each in harness.info(recording.path)["processes"]),
                   "the collector knows the JVM")
        yield recording.helpers


def count_switches(pid):
    return sum(int(count) for task in Path(f"/proc/{pid}/task").iterdir()
               for count in re.findall(r"ctxt_switches:\s*(\d+)", (task / "status").read_text()))


def measure(pid, do_work, helpers=()):
    """The target's and the helpers' CPU seconds for a piece of work, the target's switches for one,
    and the pieces in a second."""
    def clocks():
        return cpu_seconds(pid), cpu_seconds(*helpers), count_switches(pid), time.monotonic()

    before = clocks()
    count = do_work()
    own, helping, switches, seconds = (late - early for late, early in zip(clocks(), before))
    return own / count, helping / count, switches / count, count / seconds


def with_interval(values):
    """The mean, and how far it can be off 19 times in 20."""
    half = 2.1 * statistics.stdev(values) / math.sqrt(len(values))
    return f"{statistics.mean(values):.2f} ± {half:.2f}"


def compare(name, pid, do_work, rounds):
    def recorded():
        with stalls(pid) as helpers:
            return measure(pid, do_work, helpers)

    pairs = []
    for turn in range(rounds):
        first = recorded() if turn % 2 else None
        plain = measure(pid, do_work)
        pairs.append((plain, first or recorded()))
    own, _, switches, rate = (statistics.mean(each) for each in zip(*(plain for plain, _ in pairs)))
    added = [(during[0] - plain[0]) / plain[0] for plain, during in pairs]
    collector = statistics.mean(during[1] * during[3] for _, during in pairs)
    print(f"| {name} | {own * 1e6:.1f} µs | {switches * rate:,.0f} | "
          f"{with_interval([100 * each for each in added])} % | "
          f"{with_interval([1e6 * each * own / switches for each in added])} µs | "
          f"{100 * collector:.2f} % |", flush=True)


def handovers(rounds):
    command = ["taskset", "-c", 0, jdk().tool("java"), "-cp", BENCH, "Handovers"]
    with running(command) as process:
        work(process, 1)
        compare("Two Java threads that wake each other", process.pid,
                lambda: int(work(process, 0.3)[0]), rounds)


def tomcat(rounds):
    with running(["taskset", "-c", 0, *shop.command()], ready=None) as process:
        port = shop.Shop(process).port

        def load(path, seconds=1):
            report = harness.run(["taskset", "-c", 1, "wrk", "-t1", "-c16", f"-d{seconds}s",
                                  f"http://127.0.0.1:{port}{path}"]).stdout
            assert "Non-2xx" not in report, report
            return int(re.search(r"(\d+) requests in", report)[1])

        load("/item", 25)
        compare("Tomcat, a row of H2 by its key", process.pid, lambda: load("/item"), rounds)


def main():
    parts = {"handovers": handovers, "tomcat": tomcat}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("parts", nargs="*", default=list(parts))
    options = parser.parse_args()
    os.environ.pop("SUDO_UID", None)
    print("| Work | CPU time for one | Switches a second | Added | For each switch | "
          "Collector, of a core |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in options.parts:
            parts[part](options.rounds)


if __name__ == "__main__":
    main()
