"""Starts many JVMs of all installed versions, several at a time, during one recording of a PID
namespace. It passes if every one of them has Java stacks.
"""

import argparse
import os
import signal
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
from agent_harness import wait_until

CHEAP = ("-Xint", "-Xmx16m", "-XX:+UseSerialGC")


def run_jvms(count, at_once):
    """Returns the names of their main threads."""
    jdks = sorted(harness.installed_jdks().values(), key=lambda jdk: jdk.version)

    def run(index):
        jdk = jdks[index % len(jdks)]
        name = f"jdk{jdk.version}-{index}"
        harness.run(jdk.java(*CHEAP, "Brief", name), timeout=600)
        return name

    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(run, range(count)))


def record(path, count, at_once):
    collector = harness.Process([harness.ASPROF, "record", "-i", "5ms", "-f", path])
    wait_until(lambda: path.exists() or not collector.alive(), "the recording has begun")
    names = run_jvms(count, at_once)
    collector.popen.send_signal(signal.SIGINT)
    assert collector.wait(timeout=600) == 0, collector.output
    print(collector.output, end="")
    return names


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--at-once", type=int, default=24)
    options = parser.parse_args()
    if os.getpid() != 1:
        os.execvp("unshare", [*harness.NEW_PID_NAMESPACE, sys.executable, *sys.argv])
    harness.run(["sh", "-c", harness.OWN_COUNTERS])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "starts.data")
        names = record(path, options.count, options.at_once)
        stacks = harness.collapsed("-t", path)
    # The process and the thread come first.
    walked = {stack[1][1:].split()[0] for stack in stacks
              if stack[2:4] == ("Brief.main", "Brief.compute")}
    missed = [name for name in names if name not in walked]
    print(f"{len(names) - len(missed)} of {len(names)} JVMs have Java stacks", *missed, sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
