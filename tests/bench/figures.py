"""What was measured, and the Markdown table that shows it."""

import collections
import operator
import statistics
from dataclasses import dataclass

HEADER = "| Work | Who | Median (least to most) | Whole stacks | Goal |\n|---|---|---|---|---|"


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass
class Goal:
    """A bound on `who`'s median, or on its ratio to the median of `peer`."""
    who: str
    relation: str
    bound: float
    peer: str = None

    def judge(self, row):
        if self.peer and self.peer not in row.values:
            return f"not judged without {self.peer}"
        if self.peer and min(row.values[self.who] + row.values[self.peer]) < 0:
            return "**not settled**: a negative cost shows that the noise is larger"
        value = row.median(self.who) / (row.median(self.peer) if self.peer else 1)
        is_met = {"≤": operator.le, "≥": operator.ge}[self.relation](value, self.bound)
        reached = f"{number(value)}× {self.peer}, " if self.peer else ""
        unit = "×" if self.peer else f" {row.unit}"
        return (f"{reached}{self.relation} {number(self.bound)}{unit}: "
                f"{'met' if is_met else '**missed**'}")


class Row:
    def __init__(self, work, unit, *goals):
        self.work = work
        self.unit = unit
        self.goals = list(goals)
        self.values = collections.defaultdict(list)
        self.stacks = collections.defaultdict(list)

    def add(self, who, value, whole=None):
        """One round's figure. `whole` is how many stacks were whole, and of how many."""
        self.values[who].append(value)
        if whole:
            self.stacks[who].append(whole)

    def median(self, who):
        return statistics.median(self.values[who])

    def _figure(self, who):
        values = self.values[who]
        spread = f" ({number(min(values))} to {number(max(values))})" if values[1:] else ""
        return f"{number(self.median(who))} {self.unit}{spread}"

    def _completeness(self, who):
        whole, total = (sum(counts[i] for counts in self.stacks[who]) for i in (0, 1))
        return f"{100 * whole / total:.2f} % of {total:,.0f}" if total else "–"

    def __str__(self):
        lines = []
        for who in sorted(self.values, key=lambda name: not name.startswith("asprof-sys")):
            verdicts = "; ".join(goal.judge(self) for goal in self.goals if goal.who == who)
            lines.append(f"| {'' if lines else self.work} | {who} | {self._figure(who)} | "
                         f"{self._completeness(who)} | {verdicts} |")
        return "\n".join(lines)
