"""Records a 75/25 split at many periods around the sampling interval, and compares with the truth.

As a program, it runs the full sweep and passes its arguments to `record`.
"""

import math
import re
import sys
import tempfile
from dataclasses import dataclass

import harness

# In intervals: simple fractions, and those of the period that plain perf events have.
TELLING_PERIODS = (1 / 4, 1 / 3, 0.984077 / 2, 1 / 2, 3 / 4, 0.984077, 1, 3 / 2, 2, 4)


@dataclass
class Reading:
    period: int
    samples: float
    share: float
    true_share: float

    def deviations(self):
        """The error, in standard deviations of as many independent samples."""
        variance = self.true_share * (1 - self.true_share) / self.samples
        return (self.share - self.true_share) / math.sqrt(variance)


def sweep(work, interval, samples, periods, *options, path="asprof.data", report=(), wrapper=(),
          **how):
    """`work` is a mode of in_step.c. Returns the readings, and what `record` has printed."""
    unit = "" if work == "fault" else "ns"
    result = harness.asprof(
        "record", "-f", path, "-i", f"{interval}{unit}", *options, "--", *wrapper,
        harness.WORKLOADS / "in_step", work, interval * samples,
        *(round(interval * period) for period in periods), timeout=3600, **how)
    stacks = harness.collapsed(path, "-t", "--samples", *report)
    stacks = stacks.holding("first_quarter|other_quarters")
    readings = []
    for period, true_share in re.findall(r"^(\d+) (\S+)$", result.stdout, re.MULTILINE):
        own = stacks.holding(rf"\[{period} tid=\d+\]")
        readings.append(
            Reading(int(period), own.total(), own.share("first_quarter"), float(true_share)))
    assert len(readings) == len(periods)
    return readings, result.stderr


def typical_deviation(readings):
    return math.sqrt(sum(each.deviations() ** 2 for each in readings) / len(readings))


def main(options):
    is_wall = "wall" in options
    interval_ns = 50_000_000 if is_wall else 10_000_000
    periods = sorted({*TELLING_PERIODS, *(2 ** (step / 4) for step in range(-8, 9))})
    with tempfile.NamedTemporaryFile(suffix=".data") as file:
        readings, _ = sweep("sleep" if is_wall else "spin", interval_ns, 400, periods, *options,
                            path=file.name)
    print("period/ms  samples  true %  read %  deviations")
    for each in readings:
        print(f"{each.period / 1e6:9.3f} {each.samples:8.0f} {100 - 100 * each.true_share:7.1f} "
              f"{100 - 100 * each.share:7.1f} {-each.deviations():11.1f}")
    print(f"root mean square: {typical_deviation(readings):.2f} deviations")


if __name__ == "__main__":
    main(sys.argv[1:])
