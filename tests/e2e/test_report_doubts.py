"""Every report says how much of it has approximate inlining, and marks the methods in doubt."""

import gzip
import re
from pathlib import Path

import pytest

from harness import asprof, collapsed
from synthetic import INLINED, SUSPECT, Frame, Sample, java, write_recording

pytestmark = pytest.mark.quick

MAIN, LOOP = java("app/Main.main"), java("app/Main.loop")
HEAVY, LIGHT = java("app/Main.heavy", kind=INLINED), java("app/Main.light", kind=INLINED)


def suspects(*methods):
    """The likeliest first."""
    return tuple(java(f"app/Main.{name}", kind=SUSPECT) for name in reversed(methods))


@pytest.fixture(autouse=True)
def recordings(in_own_folder):
    write_recording([
        Sample((MAIN, LOOP, HEAVY, *suspects("light", "hidden")), 40),
        Sample((MAIN, LOOP, HEAVY, Frame("", kind=SUSPECT)), 10),
        Sample((MAIN, LOOP, LIGHT), 20),
        Sample((MAIN, LOOP, LIGHT, "memcpy", *suspects("loop")), 6),
        Sample((MAIN, java("app/Main.other")), 24)])
    write_recording([Sample((MAIN, LOOP, HEAVY), 100)], "exact.data")


def rows(*options):
    text = asprof("report", "-o", "flat", "-s", *options).stdout
    return re.findall(r"^ +\d+(?: \w+)? +([\d.]+)% +\d+  (.*)$", text, re.MULTILINE)


def test_flat_gives_the_share_the_bounds_and_the_suspects_that_have_no_row():
    assert asprof("report", "-o", "flat").stdout.splitlines()[0].endswith(
        "; inlining is approximate in 56.0%; also suspected: app.Main.hidden (up to 40%)")
    assert rows() == [("50.00", "Main.heavy (approximate: 10% to 50%)"), ("24.00", "Main.other"),
                      ("20.00", "Main.light (approximate: 20% to 60%)"), ("6.00", "memcpy")]


def test_flat_marks_a_caller_that_is_an_estimate():
    assert rows("--reverse", "--depth", "1")[-2:] == [
        ("6.00", "memcpy"), ("6.00", "  Main.light (approximate)")]


@pytest.mark.parametrize("form", ["summary", "top-down"])
def test_the_reports_for_people_give_the_share_and_mark_the_methods(form):
    text = asprof("report", "-s", "-o", form).stdout
    assert "nlining is approximate in 56.0%; also suspected: Main.hidden" in text
    assert "Main.heavy (approximate)" in text and "Main.other (approximate)" not in text


def test_the_figures_are_of_the_selection_and_suspects_select_nothing():
    assert rows("-I", "*.other") == [("100.00", "Main.other")]
    assert "approximate" not in asprof("report", "-I", "*.other").stdout
    assert collapsed("-I", "*.light").total() == 26
    assert collapsed("-X", "*.hidden").total() == 100


def test_collapsed_stacks_end_in_their_suspects_and_read_back_the_same():
    result = asprof("report", "-o", "collapsed")
    assert "inlining is approximate in 56.0%" in result.stderr
    assert ("app/Main.loop;app/Main.heavy;[approximate: or app/Main.light, app/Main.hidden] 40\n"
            in result.stdout)
    Path("stacks.collapsed").write_text(result.stdout)
    assert rows("stacks.collapsed") == rows()
    assert collapsed("stacks.collapsed") == collapsed()


def test_traces_and_the_picture_are_marked():
    traces = asprof("report", "-o", "traces", "-s").stdout
    assert "inlining is approximate in 56.0%" in traces
    assert "[ 0] [approximate: or Main.light, Main.hidden]\n  [ 1] Main.heavy\n" in traces
    picture = asprof("report", "-o", "svg", "-s").stdout
    assert "inlining is approximate in 56.0%; also suspected: Main.hidden (up to 40%)" in picture
    assert set(re.findall(r"<title>(\S+) \(approximate\)", picture)) == {"Main.heavy", "Main.light"}


def test_files_for_other_tools_hold_no_suspects():
    assert "approximate in 56.0%" in asprof("report", "-f", "out.jfr").stderr
    assert "approximate in 56.0%" in asprof("report", "out.jfr").stderr
    assert collapsed("out.jfr").holding(".*hidden.*").total() == 0
    assert collapsed("out.jfr").where(lambda stack: stack[-1] == "app/Main.heavy").total() == 50
    asprof("report", "-f", "out.pb.gz")
    strings = gzip.decompress(Path("out.pb.gz").read_bytes())
    assert b"inlining is approximate in 56.0%" in strings and b"\x0bapproximate" in strings
    assert b"\x0fapp/Main.hidden" not in strings


def test_compared_and_reversed_collapsed_stacks_are_marked_in_their_names():
    assert "Main.loop;Main.heavy (approximate) 100 50\n" in asprof(
        "report", "-s", "-o", "collapsed", "--diff", "exact.data").stdout.replace(
            "loop (approximate)", "loop")
    assert {stack[0] for stack in collapsed("-s", "--reverse")} == {
        "Main.heavy (approximate)", "Main.light (approximate)", "Main.other", "memcpy"}


def test_a_comparison_warns_only_if_its_sides_differ_in_this():
    result = asprof("report", "-s", "--diff", "exact.data")
    assert "approximate in 56% of 'asprof.data' and in 0% of 'exact.data'" in result.stderr
    assert "Main.heavy (approximate)\n" in result.stdout
    swapped = asprof("report", "-s", "--diff", "asprof.data", "exact.data")
    assert "Main.heavy (approximate)\n" in swapped.stdout
    assert not asprof("report", "--diff", "asprof.data").stderr
