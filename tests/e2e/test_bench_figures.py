"""The benchmark must be able to tell: its intervals and verdicts, on figures of a known ratio."""

import importlib.util
import random
from pathlib import Path

import pytest

_spec = importlib.util.spec_from_file_location(
    "figures", Path(__file__).parent.parent / "bench/figures.py")
figures = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(figures)


def rounds_with_ratio(ratio, seed):
    """The host's speed changes threefold between rounds, and by 5 % within one."""
    chance = random.Random(seed)
    row = figures.Row("work", "s")
    for _ in range(9):
        host = chance.uniform(1, 3)
        row.add("ours", ratio * host * chance.gauss(1, 0.05))
        row.add("peer", host * chance.gauss(1, 0.05))
    return row


def test_a_ratios_interval_holds_the_truth_and_leaves_out_the_hosts_drift():
    rows = [rounds_with_ratio(0.5, seed) for seed in range(40)]
    found = [figures.ratio(row.values["ours"], row.values["peer"]) for row in rows]
    assert sum(each.low <= 0.5 <= each.high for each in found) >= 32
    assert max(each.high - each.low for each in found) < 0.15


@pytest.mark.parametrize("bound, verdict", [(0.6, ", met"), (0.5, "**not settled**"),
                                            (0.4, "**missed**")])
def test_a_goal_is_judged_by_the_whole_interval(bound, verdict):
    goal = figures.Goal("ours", "≤", bound, "peer")
    assert goal.judge(rounds_with_ratio(0.5, 1)).endswith(verdict)


def test_a_cost_within_the_noise_gives_no_ratio():
    assert figures.ratio([-3, 4, -1, 2, 1], [10, 11, 9, 10, 10]) is None
