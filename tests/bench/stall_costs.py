"""Prints what `stalls` costs a target. It names neighbours, so it needs a PID namespace of its own.

A server's speed varies by far more than that cost. So this measures the cost of one context switch,
in two threads that do nothing else, and how often a server switches for each second of CPU time.
"""

import argparse
import contextlib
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
from targets import BENCH, cpu_seconds, jdk, running, serving_tomcat, work

RUNS_PER_ROUND = 9


@contextlib.contextmanager
def stalls(pid):
    """Gives the collector's pid."""
    with OUTSIDE.record(pid, event="stalls") as recording:
        wait_until(lambda: any(each["java"] for each in harness.info(recording.path)["processes"]),
                   "the collector knows the JVM")
        yield recording.helpers[0]


def count_switches(pid):
    return sum(int(count) for task in Path(f"/proc/{pid}/task").iterdir()
               for count in re.findall(r"ctxt_switches:\s*(\d+)", (task / "status").read_text()))


def seconds_per_switch(pid, do_work):
    seconds, switches = cpu_seconds(pid), count_switches(pid)
    do_work()
    return (cpu_seconds(pid) - seconds) / (count_switches(pid) - switches)


def percent_of_a_core(pid, do_work):
    seconds, start = cpu_seconds(pid), time.monotonic()
    do_work()
    return 100 * (cpu_seconds(pid) - seconds) / (time.monotonic() - start)


def print_row(name, switch_seconds, added_seconds, collector_percent):
    """`added_seconds` has the quartiles."""
    low, middle, high = (100 * each / switch_seconds for each in added_seconds)
    print(f"| {name} | {1 / switch_seconds:,.0f} | {middle:.2f} % ({low:.2f} to {high:.2f}) | "
          f"{collector_percent:.2f} % |", flush=True)


def handovers(rounds):
    """Returns the quartiles of the seconds that a recording adds to a switch."""
    with running(["taskset", "-c", 0, jdk().tool("java"), "-cp", BENCH, "Handovers"]) as process:
        def runs():
            return [seconds_per_switch(process.pid, lambda: work(process, 0.03))
                    for _ in range(RUNS_PER_ROUND)]

        work(process, 1)
        plain, recorded = [], []
        for _ in range(rounds):
            with stalls(process.pid):
                # The recorder learns from a long park that the class is no lock.
                work(process, 0.1)
                recorded += runs()
            plain += runs()
        with stalls(process.pid) as collector:
            work(process, 1)
            used = percent_of_a_core(collector, lambda: work(process, 2))
    # The machine's speed varies, so each tenth of the runs is held against its like.
    usual = statistics.median(plain)
    deciles = (statistics.quantiles(each, n=10) for each in (recorded, plain))
    quartiles = statistics.quantiles(usual * (slow / fast - 1) for slow, fast in zip(*deciles))
    print(f"A switch takes {usual * 1e6:.2f} µs, and this many more under stalls, by quartile: "
          f"{', '.join(f'{each * 1e6:.2f}' for each in quartiles)}\n\n"
          "| Work | Switches in a second of CPU time | Added | The collector, of a core |\n"
          "|---|---|---|---|")
    print_row("Two Java threads that wake each other", usual, quartiles, used)
    return quartiles


def server(name, pid, load, added_seconds):
    load(15)
    with stalls(pid) as collector:
        load(2)
        switch_seconds = seconds_per_switch(pid, lambda: load(3))
        print_row(name, switch_seconds, added_seconds,
                  percent_of_a_core(collector, lambda: load(3)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--no-servers", action="store_true")
    options = parser.parse_args()
    os.environ.pop("SUDO_UID", None)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        added_seconds = handovers(options.rounds)
        if options.no_servers:
            return
        with running(shop.command(), ready=None) as process:
            url = f"http://127.0.0.1:{shop.Shop(process).port}/item"
            server("Tomcat under wrk, a row of H2 by its key", process.pid,
                   lambda seconds: harness.run(["wrk", "-t1", "-c16", f"-d{seconds}s", url]),
                   added_seconds)
        with serving_tomcat() as (process, load):
            server("Tomcat under wrk, a small file", process.pid, load, added_seconds)


if __name__ == "__main__":
    main()
