"""Prints how far the shares of warm code without DebugNonSafepoints are from those with it."""

import argparse
import collections
import os
import re
import tempfile

import harness
from agent_harness import use_cpu
from completeness import h2
from profilers import ASYNC_PROFILER, OUTSIDE
from targets import running

FLAG = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
PROGRAMS = {
    "javac": lambda jdk: running(jdk.java("JavacLoop")),
    "H2": h2,
    "WarmInlining": lambda jdk: running(jdk.java("WarmInlining", "static")),
}
ROW = re.compile(r" *\d+ +[\d.]+% +([\d.]+)  (\S+)( \(approximate.*)?")


class Shares:
    """Of the main thread's samples in Java code: each method's own, in percent."""

    def __init__(self, path):
        text = harness.asprof("report", "-o", "flat=0", "--thread", "main", path).stdout
        rows = [row for row in map(ROW.fullmatch, text.splitlines())
                if row and re.fullmatch(r"[\w.$]+\.[\w$<>]+", row[2]) and ".so" not in row[2]]
        total = sum(float(row[1]) for row in rows)
        self.percents = collections.Counter({row[2]: 100 * float(row[1]) / total for row in rows})
        self.marked = {row[2] for row in rows if row[3]} | set(re.findall(r"(\S+) \(up to", text))

    def errors(self, truth):
        """The share that is in wrong methods, the worst method's error, and the worst unmarked."""
        by_method = {name: abs(self.percents[name] - truth.percents[name])
                     for name in {*self.percents, *truth.percents}}
        unmarked = [error for name, error in by_method.items() if name not in self.marked]
        return sum(by_method.values()) / 2, max(by_method.values()), max(unmarked, default=0)


def profile(start, jdk, flags, profilers, options):
    os.environ["JAVA_TOOL_OPTIONS"] = flags
    with start(jdk) as process:
        use_cpu(process, options.warm_up)
        for profiler in profilers:
            with profiler.record(process.pid, interval_us=1000) as recording:
                use_cpu(process, options.seconds)
            yield Shares(recording.path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jdk", type=int, default=17)
    parser.add_argument("--warm-up", type=float, default=40, help="seconds of CPU time")
    parser.add_argument("--seconds", type=float, default=8, help="of CPU time, for each figure")
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS))
    options = parser.parse_args()
    jdk = harness.find_jdk(options.jdk)
    peers = [profiler for profiler in (OUTSIDE, ASYNC_PROFILER) if profiler.available]
    print("| Program | Profile | In wrong methods | Worst method | Worst unmarked |")
    print("|---|---|---|---|---|")
    for name in options.programs:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            truth, again = (shares for _ in range(2)
                            for shares in profile(PROGRAMS[name], jdk, FLAG, [OUTSIDE], options))
            warm = list(profile(PROGRAMS[name], jdk, "", peers, options))
            os.chdir("/")
        for label, shares in [*zip((peer.name for peer in peers), warm), ("flag again", again)]:
            cells = " | ".join(f"{error:.1f}" for error in shares.errors(truth))
            print(f"| {name} | {label} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
