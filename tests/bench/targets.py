"""The programs that the benchmark profiles, and what the kernel has accounted to a process."""

import atexit
import contextlib
import os
import re
import time
from pathlib import Path

import harness

BENCH = harness.BUILD / "bench"
MB = 1e6
WARMING_SECONDS_PER_ROUND = 15


def jdk():
    found = harness.installed_jdks()
    return found.get(17) or found[max(found)]


@contextlib.contextmanager
def running(command, ready="ready"):
    process = harness.Process(command)
    try:
        if ready:
            process.expect(ready)
        yield process
    finally:
        process.kill()


def java(*arguments, of_jdk=None, **options):
    """A JVM, for a `with`. The Flight Recorder gets the depth that the other profilers have."""
    return running([(of_jdk or jdk()).tool("java"), "-cp", BENCH,
                    "-XX:FlightRecorderOptions:stackdepth=2048", *arguments], **options)


@contextlib.contextmanager
def several_java(count, *arguments):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(java(*arguments)) for _ in range(count)]


def javac():
    """With many small collections and lasting JIT threads, its CPU time per unit is steady."""
    return java("-XX:+UseSerialGC", "-Xms1g", "-Xmn64m", "-XX:-UseDynamicNumberOfCompilerThreads",
                "CountedJavac")


class WarmJavac:
    """One JVM for all parts that need it warm, which takes a minute. Between orders it rests."""

    def __init__(self):
        self._stack = contextlib.ExitStack()
        self._process = None
        atexit.register(self._stack.close)

    def after(self, seconds):
        """The process, once it has used that much CPU time."""
        self._process = self._process or self._stack.enter_context(javac())
        while cpu_seconds(self._process.pid) < seconds:
            work(self._process, 1)
        return self._process


WARM_JAVAC = WarmJavac()


def work(process, seconds):
    """Gives an order (see Orders.java), and returns the words of the answer."""
    process.send(round(seconds * 1000))
    return process.expect("done(.*)", timeout=seconds + 90)[1].split()


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def cpu_seconds(*pids):
    """Of all threads and children. For those that live it is to the nanosecond: the clock of
    clock_getcpuclockid(3)."""
    total = 0
    for pid in pids:
        reaped_ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[13:15]
        total += sum(map(int, reaped_ticks)) / os.sysconf("SC_CLK_TCK")
        total += sum(time.clock_gettime(~each << 3 | 2) for each in (pid, *children(pid)))
    return total


def jit_cpu_seconds(pid):
    return sum(int((task / "schedstat").read_text().split()[0]) / 1e9
               for task in Path(f"/proc/{pid}/task").iterdir()
               if "CompilerThre" in (task / "comm").read_text())


def peak_megabytes(pid):
    """The peak resident size, that of its children without the files that they share with it, and
    the kernel's memory for its BPF maps and programs."""
    total = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
    for child in children(pid):
        sizes = dict(re.findall(r"(\w+):\s*(\d+) kB", Path(f"/proc/{child}/status").read_text()))
        total += (int(sizes.get("VmHWM", 0)) - int(sizes.get("RssFile", 0))) * 1024
    # A ring is mapped twice, and counted below.
    for mapped in re.findall(r"anon_inode:bpf-map\n(?:.*\n)*?Rss:\s*(\d+)",
                             Path(f"/proc/{pid}/smaps").read_text()):
        total -= int(mapped) * 1024
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += sum(map(int, re.findall(r"memlock:\s*(\d+)", descriptor.read_text())))
    return total / MB
