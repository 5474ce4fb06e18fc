"""Measures asprof-sys beside its peers, and prints a Markdown table. Run it with `make bench`.

It profiles only processes that it started, and needs root and an otherwise idle machine.
"""

import argparse
import contextlib
import os
import platform
import re
import sys
import tempfile
import time
from pathlib import Path

import pytest

import collector_costs
import harness
import native_costs
import report_costs
import tag_costs
import target_costs
from figures import HEADER
from profilers import ASYNC_PROFILER, PERF, async_profiler_tool
from targets import jdk

PARTS = {
    "pause": target_costs.pause,
    "size": target_costs.recording_size,
    "cpu": target_costs.cpu_per_sample,
    "replay": collector_costs.replay,
    "wall": target_costs.wall,
    "tags": tag_costs.tags,
    "nativemem": native_costs.nativemem,
    "collector": collector_costs.collector,
    "idle": collector_costs.idle_host,
    "report": report_costs.report,
    "day": report_costs.day,
    "launch": collector_costs.launch,
    "samples": collector_costs.more_samples,
    "threads": collector_costs.more_threads,
    "processes": collector_costs.more_processes,
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9,
                        help="figures behind each median (default: 9; slow parts take fewer)")
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART",
                        help=f"{', '.join(PARTS)} (default: all)")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"no part '{unknown[0]}'; choose from {', '.join(PARTS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be 1 or more")
    return arguments


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    print(f"{os.cpu_count()} CPUs ({model}), Linux {platform.release()}, JDK {jdk().version}, "
          f"load {os.getloadavg()[0]:.1f}")
    print(harness.run([async_profiler_tool("asprof"), "--version"]).stdout.strip()
          if ASYNC_PROFILER.available else
          "async-profiler is left out: ASYNC_PROFILER_HOME names no folder with bin/asprof")
    print(harness.run(["perf", "--version"]).stdout.strip() if PERF.available else
          "perf is left out: it is not installed")


def main():
    arguments = parse_arguments()
    if os.geteuid() != 0:
        sys.exit("the benchmark records with BPF, which needs root; use 'sudo make bench'")
    for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
        os.environ.pop(name, None)
    describe_machine()
    print(f"\n{HEADER}", flush=True)
    start = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="asprof-bench-") as folder, contextlib.chdir(folder):
        for part in arguments.parts:
            try:
                print(*PARTS[part](arguments.rounds), sep="\n", flush=True)
            except pytest.skip.Exception as reason:
                print(f"| {part} | | left out: {reason} | | | |", flush=True)
    print(f"\nMeasured in {time.monotonic() - start:.0f} s.")


if __name__ == "__main__":
    main()
