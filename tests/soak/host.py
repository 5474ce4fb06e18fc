"""Records a PID namespace with four busy JVMs and a stream of short-lived processes.

It passes if the collector's memory, descriptors and threads stay flat, and 99 % of the leaves that
have a symbol are named.
"""

import argparse
import collections
import contextlib
import functools
import os
import re
import shlex
import signal
import sys
import tempfile
import time
from pathlib import Path

import harness
from growth import Growth
from recorder import KNOWN_CALLS

LEAST_NAMED_SHARE = 0.99
WORKLOADS = ("Split", "StubLoop", "DeoptStorm", "JavacLoop")


def start_workload(command):
    """Where the kernel shares the CPUs out by session, `nice` must be passed on to a new one."""
    process = harness.Process(command)
    with contextlib.suppress(FileNotFoundError):
        Path(f"/proc/{process.pid}/autogroup").write_text(str(os.nice(0)))
    return process


def start_workloads(seconds):
    jdks = sorted(harness.installed_jdks().values(), key=lambda jdk: -jdk.version)
    jvms = [start_workload(jdks[index % len(jdks)].java("-Xmx256m", name, 2 * seconds + 600))
            for index, name in enumerate(WORKLOADS)]
    for jvm in jvms:
        jvm.expect("ready", timeout=600)
    native, java = (shlex.join(map(str, command))
                    for command in ([KNOWN_CALLS, "spin", 0.02], jdks[0].java("Split", 0.3)))
    stream = f"while :; do for n in $(seq 50); do {native}; done; {java}; done >/dev/null"
    return [*jvms, start_workload(["sh", "-c", stream])]


def mapped_files():
    """The paths of all that is mapped in this namespace, by base name."""
    paths = collections.defaultdict(set, {KNOWN_CALLS.name: {KNOWN_CALLS}})
    for maps in Path("/proc").glob("[0-9]*/maps"):
        try:
            for path in re.findall(r"^\S+ r-xp .*? (/.*)$", maps.read_text(), re.MULTILINE):
                paths[os.path.basename(path)].add(path)
        except OSError:
            continue
    return paths


@functools.cache
def function_ranges(path):
    text = harness.run(["readelf", "--symbols", "--wide", path], status=None).stdout
    return [range(int(start, 16), int(start, 16) + int(size, 0))
            for start, size in re.findall(r": (\w+) +(\w+) I?FUNC", text)]


def judge_leaf(leaf, files):
    """Without the file to show that there is no symbol, an unnamed leaf counts as missed."""
    offset = re.fullmatch(r"(.*)\+0x(\w+)", leaf)
    if not offset:
        return "missed" if leaf.startswith("[") else "named"
    paths = files.get(offset[1], ())
    lacks = any(all(int(offset[2], 16) not in span for span in function_ranges(path))
                for path in paths)
    return "without a symbol" if lacks else "missed"


def check_leaves(files):
    counts, missed = collections.Counter(), collections.Counter()
    for stack, count in harness.collapsed().items():
        # That marker is no frame: it follows the leaf, and names other methods that it may be.
        leaf = stack[-2] if stack[-1].startswith("[approximate: ") else stack[-1]
        verdict = judge_leaf(leaf, files)
        counts[verdict] += count
        if verdict == "missed":
            missed[leaf] += count
    share = counts["named"] / (counts["named"] + counts["missed"])
    print(f"leaves: {dict(counts)}; {share:.2%} named; most missed: {missed.most_common(5)}")
    return [] if share >= LEAST_NAMED_SHARE else [f"only {share:.2%} of leaves are named"]


def soak(seconds):
    workloads = start_workloads(seconds)
    collector = harness.Process([harness.ASPROF, "record"])
    growth = Growth(collector.pid)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(1)
        assert collector.alive(), collector.kill()
        growth.measure()
    files = mapped_files()
    cpu_seconds = collector.cpu_seconds()
    collector.popen.send_signal(signal.SIGINT)
    assert collector.wait() == 0, collector.output
    faults = [f"a workload ended: {each.kill()}" for each in workloads if not each.alive()]
    for workload in workloads:
        workload.kill()

    print(f"{collector.output}{len(harness.info()['processes'])} processes, "
          f"{os.path.getsize('asprof.data') >> 10} KB, {cpu_seconds:.1f} s of the collector's CPU")
    print(f"floors by third: {growth}")
    return faults + growth.faults() + check_leaves(files)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.inside:
        # The shell is pid 1, and reaps what the workloads leave behind.
        os.execvp("unshare", [*harness.NEW_PID_NAMESPACE, "sh", "-c",
                              f'{harness.OWN_COUNTERS} && "$@"; exit', "sh",
                              sys.executable, *sys.argv, "--inside"])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        faults = soak(arguments.seconds)
    print("\n".join(faults) or "passed")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
