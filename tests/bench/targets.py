"""The programs that the benchmark profiles, and what the kernel has accounted to a process."""

import atexit
import contextlib
import os
import re
import shutil
import socket
import time
from pathlib import Path

import harness
import procfs

BENCH = harness.BUILD / "bench"
MB = 1e6
TOMCAT = Path("/usr/share/tomcat10")
WARMING_SECONDS_PER_ROUND = 7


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


class WarmJavacs:
    """Two JVMs for the parts that need them warm, which takes a minute. They rest in between."""

    def __init__(self):
        self._stack = contextlib.ExitStack()
        self._twins = []
        atexit.register(self._stack.close)

    def after(self, seconds):
        """The processes, once each has used that much CPU time."""
        self._twins = self._twins or [self._stack.enter_context(javac()) for _ in range(2)]
        while cold := [each for each in self._twins if cpu_seconds(each.pid) < seconds]:
            work_together(cold, 1)
        return self._twins


WARM_JAVACS = WarmJavacs()


def work_together(processes, seconds):
    """Gives each an order (see Orders.java), and returns the words of their answers."""
    for process in processes:
        process.send(round(seconds * 1000))
    return [process.expect("done(.*)", timeout=seconds + 90)[1].split() for process in processes]


def work(process, seconds):
    return work_together([process], seconds)[0]


@contextlib.contextmanager
def on_one_cpu(processes):
    def allow(cpus):
        for process in processes:
            for task in Path(f"/proc/{process.pid}/task").iterdir():
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(int(task.name), cpus)
    every = os.sched_getaffinity(0)
    allow({max(every)})
    yield
    allow(every)


@contextlib.contextmanager
def serving_tomcat(of_jdk=None):
    """Gives its process, and a function that loads it for some seconds and returns the rate."""
    base = Path(shutil.copytree(Path(__file__).parent / "tomcat", "tomcat")).resolve()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def load(seconds):
        report = harness.run(["wrk", "-t1", "-c16", f"-d{seconds}s",
                              f"http://127.0.0.1:{port}/page.txt"]).stdout
        assert "Non-2xx" not in report, report
        return float(re.search(r"Requests/sec:\s*(\S+)", report)[1])

    with java("-cp", f"{TOMCAT}/bin/bootstrap.jar:{TOMCAT}/bin/tomcat-juli.jar",
              f"-Dcatalina.home={TOMCAT}", f"-Dcatalina.base={base}", f"-Dbench.port={port}",
              "-Duser.language=en", "org.apache.catalina.startup.Bootstrap", "start",
              ready=".*Server startup in", of_jdk=of_jdk) as process:
        yield process, load


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def cpu_seconds(*pids):
    """Of all threads and children. For those that live it is to the nanosecond: the clock of
    clock_getcpuclockid(3)."""
    total = 0
    for pid in pids:
        reaped_ticks = procfs.stat_fields(Path(f"/proc/{pid}/stat").read_text())[13:15]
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
