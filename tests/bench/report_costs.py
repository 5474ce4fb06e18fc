"""What a report takes. Each part takes a number of rounds and returns its rows."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import harness
from figures import Goal, Row
from profilers import ASYNC_PROFILER, BASELINE, OUTSIDE, async_profiler_tool
from targets import BENCH, MB, cpu_seconds, javac, jdk, work

# At 100 us, async-profiler gets about 670,000 samples from this much CPU time.
LARGE_FILE_CPU_SECONDS = 79
# At 200 us this gives about 330,000 samples, which are the first half hour of the day.
DAY_CPU_SECONDS = 70
MINUTES = 1440
OURS = OUTSIDE.name


def keep_busy(process, seconds):
    end = cpu_seconds(process.pid) + seconds
    while cpu_seconds(process.pid) < end:
        work(process, 0.5)


def large_jfr():
    """Made once, in a minute and a half, and kept. By async-profiler if it is there."""
    profiler = ASYNC_PROFILER if ASYNC_PROFILER.available else OUTSIDE
    path = BENCH / f"javac-by-{profiler.name.split()[0]}.jfr"
    if not path.exists():
        with javac() as process, profiler.record(process.pid, interval_us=100) as recording:
            keep_busy(process, LARGE_FILE_CPU_SECONDS)
        made = recording.path.with_suffix(".jfr")
        if made != recording.path:
            harness.asprof("report", recording.path, "-f", made)
        shutil.move(made, path)
    return path


def day_of_files():
    """Their paths, and what they hold; see make_day.c. Made once, in four minutes, and kept."""
    folder = BENCH / "day"
    contents = folder / "contents.json"
    if not contents.exists():
        with javac() as process:
            keep_busy(process, DAY_CPU_SECONDS)
            with OUTSIDE.record(process.pid, interval_us=200) as recording:
                keep_busy(process, DAY_CPU_SECONDS)
        folder.mkdir(exist_ok=True)
        contents.write_bytes(subprocess.check_output(
            [BENCH / "make_day", recording.path, folder, str(MINUTES)]))
    return sorted(folder.glob("*.data")), json.loads(contents.read_text())


class Costs(NamedTuple):
    """A row for each. Elapsed time is below CPU time where a program has several threads."""
    elapsed: Row
    cpu: Row
    memory: Row

    def measure(self, who, command, count_whole=None):
        """A child's peak starts at its parent's size, so a small program stands between."""
        if not shutil.which("time"):
            harness.cannot_run("it needs the package time")
        subprocess.run(["time", "-f", "%e %U %S %M", "-o", "costs.txt", *command], check=True,
                       stdout=subprocess.DEVNULL, env={**os.environ, "JAVA_HOME": str(jdk().home)})
        elapsed, user, system, kilobytes = map(float, Path("costs.txt").read_text().split())
        self.elapsed.add(who, elapsed, count_whole and count_whole())
        self.cpu.add(who, user + system)
        self.memory.add(who, kilobytes * 1024 / MB)


def count_whole_collapsed():
    whole = total = 0
    with open("out.collapsed", "rb") as lines:
        for line in lines:
            if b"com/sun/tools/javac" in line:
                count = int(line.rsplit(b" ", 1)[1])
                total += count
                whole += count if b"Javac.main" in line else 0
    return whole, total


def report(rounds):
    path = large_jfr()
    tenfold, peer = f"{OURS}, the file ten times", "jfrconv"
    costs = Costs(
        Row(f"A JFR file of {harness.info(path)['samples']:,} javac samples "
            f"({path.stat().st_size / MB:.0f} MB) to collapsed", "s",
            Goal(OURS, "≤", 0.2, peer), Goal(tenfold, "≤", 10, OURS)),
        Row("… CPU time", "s", Goal(OURS, "≤", 0.2, peer), Goal(tenfold, "≤", 10, OURS)),
        Row("… peak memory", "MB", Goal(OURS, "≤", 0.25, peer), Goal(tenfold, "≤", 1.1, OURS)))
    commands = {each.name: [each.program, "report", "-f", "out.collapsed", path]
                for each in (OUTSIDE, BASELINE) if each.available}
    if jfrconv := async_profiler_tool("jfrconv"):
        commands[peer] = [jfrconv, "-o", "collapsed", path, "out.collapsed"]
    for number in range(min(rounds, 5)):
        longer = {tenfold: commands[OURS] + [path] * 9} if number == 0 else {}
        for who, command in (commands | longer).items():
            costs.measure(who, command, count_whole_collapsed if number == 0 else None)
            os.unlink("out.collapsed")
    return costs


def day(rounds):
    """Without the baseline, which may be older than the files' format."""
    paths, contents = day_of_files()
    tenth = f"{OURS}, the first tenth of them"
    costs = Costs(
        Row(f"A day of {len(paths):,} files ({contents['samples']:,} javac samples, "
            f"{contents['stacks']:,} distinct stacks) to a summary", "s",
            Goal(OURS, "≤", 10), Goal(OURS, "≤", 10, tenth)),
        Row("… CPU time", "s", Goal(OURS, "≤", 10, tenth)),
        Row("… peak memory", "MB", Goal(OURS, "≤", 500), Goal(OURS, "≤", 10, tenth)))
    for _ in range(min(rounds, 5)):
        costs.measure(OURS, [OUTSIDE.program, "report", *paths])
        costs.measure(tenth, [OUTSIDE.program, "report", *paths[:len(paths) // 10]])
    return costs
