"""What a report takes. Each part takes a number of rounds and returns its rows."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import harness
from figures import Goal, Row
from profilers import ASYNC_PROFILER, OUTSIDE, async_profiler_tool
from targets import BENCH, MB, cpu_seconds, javac, jdk, work

# At 100 us, async-profiler gets about 670,000 samples from this much CPU time.
LARGE_FILE_CPU_SECONDS = 79


def large_jfr():
    """Made once, in a minute and a half, and kept. By async-profiler if it is there."""
    profiler = ASYNC_PROFILER if ASYNC_PROFILER.available else OUTSIDE
    path = BENCH / f"javac-by-{profiler.name.split()[0]}.jfr"
    if not path.exists():
        with javac() as process, profiler.record(process.pid, interval_us=100) as recording:
            end = cpu_seconds(process.pid) + LARGE_FILE_CPU_SECONDS
            while cpu_seconds(process.pid) < end:
                work(process, 0.5)
        made = recording.path.with_suffix(".jfr")
        if made != recording.path:
            harness.asprof("report", recording.path, "-f", made)
        shutil.move(made, path)
    return path


def measure(command, seconds, memory, who):
    """Runs a command that writes out.collapsed, and adds it to both rows.

    A child's peak starts at its parent's size, so a small program stands between."""
    start = time.monotonic()
    subprocess.run(["time", "-f", "%M", "-o", "peak.txt", *command], check=True,
                   stdout=subprocess.DEVNULL, env={**os.environ, "JAVA_HOME": str(jdk().home)})
    elapsed = time.monotonic() - start
    whole = total = 0
    with open("out.collapsed", "rb") as lines:
        for line in lines:
            count = int(line.rsplit(b" ", 1)[1])
            total += count if b"com/sun/tools/javac" in line else 0
            whole += count if b"com/sun/tools/javac" in line and b"Javac.main" in line else 0
    os.unlink("out.collapsed")
    seconds.add(who, elapsed, (whole, total))
    memory.add(who, int(Path("peak.txt").read_text()) * 1024 / MB)


def report(rounds):
    if not shutil.which("time"):
        harness.cannot_run("it needs the package time")
    path = large_jfr()
    ours, tenfold, peer = "asprof-sys", "asprof-sys, the file ten times", "jfrconv"
    seconds = Row(f"A JFR file of {harness.info(path)['samples']:,} javac samples "
                  f"({path.stat().st_size / MB:.0f} MB) to collapsed", "s",
                  Goal(ours, "≤", 0.25, peer), Goal(tenfold, "≤", 10, ours))
    memory = Row("… peak memory", "MB", Goal(ours, "≤", 0.25, peer), Goal(tenfold, "≤", 1.1, ours))
    command = [harness.ASPROF, "report", "-f", "out.collapsed"]
    for _ in range(min(rounds, 3)):
        measure([*command, path], seconds, memory, ours)
        if jfrconv := async_profiler_tool("jfrconv"):
            measure([jfrconv, "-o", "collapsed", path, "out.collapsed"], seconds, memory, peer)
    measure([*command, *[path] * 10], seconds, memory, tenfold)
    return [seconds, memory]
