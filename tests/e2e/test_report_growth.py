"""`--diff --fail-above` fails on growth, and not on chance."""

import itertools
import random
import re
from pathlib import Path

import pytest

from harness import asprof
from synthetic import MARKER, SECOND, Frame, Sample, write_recording


def judge(status, *options, inputs=("asprof.data", "base.data")):
    return asprof("report", inputs[0], "--diff", inputs[1], "--fail-above", 5, *options,
                  status=status)


def write_shares(path="asprof.data", scale=100, **percents):
    write_recording((Sample(("main", *name.split("_")), percent * scale)
                     for name, percent in percents.items()), path)


def test_runs_of_one_program_pass_and_one_with_a_method_10_points_larger_fails(root, any_jdk):
    def record(number, percent):
        """With about 5,000 samples each, chance stays five standard deviations from 5 points."""
        asprof("record", "-i", "200us", "-f", f"{number}.data", "--thread", "main", "--",
               *any_jdk.java("-Xbatch", "-XX:-TieredCompilation",
                             "-XX:CompileCommand=dontinline,Shares::*", "Shares", 2, percent))
        return f"{number}.data"

    runs = [record(number, 30) for number in range(5)]
    for pair in itertools.permutations(runs, 2):
        judge(0, "-I", "Shares.main", inputs=pair)
    grown = record(5, 40)
    for base in runs:
        assert "Shares.parse grew by" in judge(3, "-I", "Shares.main", inputs=(grown, base)).stderr


@pytest.mark.quick
@pytest.mark.parametrize("sample_count", [50, 500])
def test_chance_alone_does_not_fail_even_with_few_samples(sample_count):
    chance = random.Random(sample_count)
    for _ in range(20):
        for path in "a.txt", "b.txt":
            Path(path).write_text("".join(f"main;{name} 1\n" for name in chance.choices(
                "abcde", (40, 30, 15, 10, 5), k=sample_count)))
        assert "can pass for chance" in judge(0, inputs=("a.txt", "b.txt")).stderr


@pytest.mark.quick
def test_the_threshold_is_in_points_and_the_report_is_still_written():
    write_shares("base.data", a=30, b=70)
    write_shares(a=34, b=66)
    assert judge(0).stderr == ""
    write_shares(a=36, b=64)
    result = judge(3, "-f", "-", "-f", "change.html")
    assert result.stderr == "asprof-sys: a grew by 6.0 points, from 30.0% to 36.0%\n"
    assert "+6.00%" in result.stdout and Path("change.html").exists()


@pytest.mark.quick
def test_a_method_whose_callees_each_grew_a_little_fails():
    write_shares("base.data", save_x=10, save_y=10, save_z=10, load=70)
    write_shares(save_x=13, save_y=13, save_z=14, load=60)
    assert re.fullmatch(r"asprof-sys: save grew by 10.0 .*, with all that it calls\n",
                        judge(3).stderr)


@pytest.mark.quick
def test_one_long_wait_and_lost_samples_are_no_growth():
    short = [Sample(("a",), 5000, SECOND, "lock"), Sample(("b",), 5000, SECOND, "lock")]
    write_recording(short, "base.data")
    write_recording([*short, Sample(("a",), 1, 2 * SECOND, "lock")])
    assert "can pass for chance" in judge(0).stderr
    for marker in "[lost]", "[incomplete: exited]":
        write_recording([*short, Sample((Frame(marker, kind=MARKER),), 5000, SECOND, "lock")])
        judge(0)
        judge(0, inputs=("base.data", "asprof.data"))


@pytest.mark.quick
def test_what_cannot_be_judged_does_not_pass():
    write_shares(a=100)
    write_shares("base.data", b=100)
    assert "the base has none" in judge(1, "-I", "a").stderr
    assert "add --diff" in asprof("report", "--fail-above", 5, status=2).stderr
    assert "not a percentage" in judge(2, "--fail-above", "much").stderr
