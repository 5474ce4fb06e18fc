"""What was measured, and the Markdown table that shows it.

The n-th figures of all who are in a row belong to one round: they were taken at the same time, or
one just after the other. Ratios are taken round by round, so what slows a round for all does not
widen their intervals.
"""

import collections
import itertools
import math
import statistics
from dataclasses import dataclass
from typing import NamedTuple

HEADER = ("| Work | Who | Median (90 % interval) | Whole stacks | The first against it | Goal |\n"
          "|---|---|---|---|---|---|")


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def text(self, unit):
        interval = f" ({number(self.low)} to {number(self.high)})" if self.low < self.high else ""
        return f"{number(self.value)}{unit}{interval}"


def estimate(figures):
    """The median, between two figures that have the true one between them in 90 % of runs or more.

    That holds for noise of any shape, as each figure falls below the true median as a coin falls.
    It takes five figures; with fewer, the ends are the least and the most."""
    ordered = sorted(figures)
    count = len(ordered)
    chances = itertools.accumulate(math.comb(count, below) / 2**count for below in range(count))
    outside = max(0, sum(chance <= 0.05 for chance in chances) - 1)
    return Estimate(statistics.median(ordered), ordered[outside], ordered[-1 - outside])


def ratio(figures, peers):
    """Round by round. None if the noise reaches a cost of nothing, where a ratio means nothing."""
    if min(estimate(figures).low, estimate(peers).low) <= 0:
        return None
    return estimate([figure / peer if peer > 0 else float("inf")
                     for figure, peer in zip(figures, peers)])


@dataclass
class Goal:
    """A bound on `who`'s figure, or on its ratio to that of `peer`."""
    who: str
    relation: str
    bound: float
    peer: str = None

    def verdict(self, reached):
        holds = [end <= self.bound if self.relation == "≤" else end >= self.bound
                 for end in (reached.low, reached.high)]
        return "met" if all(holds) else "**not settled**" if any(holds) else "**missed**"

    def judge(self, row):
        figures = row.values[self.who]
        if not self.peer:
            return (f"{self.relation} {number(self.bound)} {row.unit}: "
                    f"{self.verdict(estimate(figures))}")
        if self.peer not in row.values:
            return f"not judged without {self.peer}"
        goal = f"{self.relation} {number(self.bound)}× {self.peer}"
        if not (reached := ratio(figures, row.values[self.peer])):
            return f"{goal}: **not settled**, the noise is as large as the cost"
        return f"{goal}: {reached.text('×')}, {self.verdict(reached)}"


class Row:
    """Its first line is for the first goal's `who`, or else for asprof-sys."""

    def __init__(self, work, unit, *goals, compared=True):
        self.compared = compared
        self.work = work
        self.unit = unit
        self.goals = list(goals)
        self.values = collections.defaultdict(list)
        self.stacks = collections.defaultdict(list)

    def add(self, who, value, whole=None):
        """The next round's figure. `whole` is how many stacks were whole, and of how many."""
        self.values[who].append(value)
        if whole:
            self.stacks[who].append(whole)

    def _completeness(self, who):
        whole, total = (sum(counts[i] for counts in self.stacks[who]) for i in (0, 1))
        return f"{100 * whole / total:.2f} % of {total:,.0f}" if total else "–"

    def _against(self, first, who):
        if who == first or not self.compared:
            return ""
        reached = ratio(self.values[first], self.values[who])
        return reached.text("×") if reached else "within the noise"

    def __str__(self):
        leader = self.goals[0].who if self.goals else None
        order = sorted(self.values,
                       key=lambda who: (who != leader, not who.startswith("asprof-sys")))
        lines = []
        for who in order:
            verdicts = "; ".join(goal.judge(self) for goal in self.goals if goal.who == who)
            lines.append(f"| {'' if lines else self.work} | {who} | "
                         f"{estimate(self.values[who]).text(' ' + self.unit)} | "
                         f"{self._completeness(who)} | "
                         f"{self._against(order[0], who)} | {verdicts} |")
        return "\n".join(lines)
