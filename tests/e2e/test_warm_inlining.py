"""Code that was compiled without DebugNonSafepoints: samples are placed in its inlined methods."""

import re

import pytest

import harness
from agent_harness import use_cpu
from enough import takes
from harness import asprof, collapsed
from recorder import agent_recording, recording

pytestmark = pytest.mark.usefixtures("root")

MIX = r"WarmInlining\$Slow.mix"
COMPILER = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*.called",
            "-XX:CompileCommand=inline,*Slow.*"]
ROW = rf"^ *\d+ +([\d.]+)% +\d+  {MIX} \(approximate: (\d+)% to (\d+)%\)$"


def record_warm(jvm, mode="outside", rare=None):
    for take in takes():
        with recording(jvm, "-i", "1ms", "--java", mode):
            use_cpu(jvm, 0.25 * take.scale)
        stacks = collapsed("--thread", "main")
        take.needs(stacks.total(), 150)
        if rare:
            take.needs(stacks.holding(rare).total(), 20)


def assert_mix_is_found_and_marked(*callers):
    """With the flag, and by its divisions, it has over 90 %. Its next safepoint is not its own."""
    assert collapsed("--thread", "main").share("WarmInlining.round.+", *callers, MIX) > 0.65
    flat = asprof("report", "-o", "flat", "--thread", "main").stdout
    row = re.search(ROW, flat, re.MULTILINE)
    assert row and int(row[2]) <= 10 and int(row[3]) >= 85, flat
    assert float(re.search(r"inlining is approximate in ([\d.]+)%", flat)[1]) > 85


def test_a_hot_method_without_a_safepoint_is_named_behind_an_interface_call(start, jdk):
    record_warm(start(jdk.java(*COMPILER, "WarmInlining", "interface")))
    assert_mix_is_found_and_marked(r"WarmInlining\$Slow.apply")


@pytest.mark.parametrize("version, way, mode", [
    (8, "static", "outside"), (17, "virtual", "agent"), (25, "virtual", "auto")])
def test_it_is_named_behind_other_calls_and_in_every_mode(start, version, way, mode):
    record_warm(start(harness.find_jdk(version).java(*COMPILER, "WarmInlining", way)), mode)
    assert_mix_is_found_and_marked()


def test_a_method_from_the_class_archive_is_found_in_one_that_was_loaded(start):
    """By the bytecodes, three quarters of the work are in those of Long."""
    record_warm(start(harness.find_jdk(17).java(*COMPILER, "-Xshare:on", "WarmInlining",
                                                "archived")))
    assert collapsed("--thread", "main").share("WarmInlining.round.*", "java/lang/Long.+") > 0.3


def test_a_method_whose_code_may_have_moved_past_a_call_is_at_least_suspected(start, any_jdk):
    record_warm(start(any_jdk.java(*COMPILER, "WarmInlining", "late")))
    assert collapsed("--thread", "main").share(f".*{MIX}.*") > 0.8


@pytest.mark.parametrize("version, way", [(17, "lambda"), (21, "handle")])
def test_a_method_that_cannot_be_told_leaves_its_caller_marked(start, version, way):
    record_warm(start(harness.find_jdk(version).java(*COMPILER, "WarmInlining", way)))
    assert collapsed("--thread", "main").share(rf".*({MIX}|\[unknown inlined method\]).*") > 0.8
    top_row = asprof("report", "-o", "flat", "--thread", "main").stdout.splitlines()[4]
    assert "(approximate: " in top_row


def test_a_jvm_with_the_flag_gets_no_mark(start, any_jdk):
    record_warm(start(any_jdk.java(*COMPILER, "-XX:+UnlockDiagnosticVMOptions",
                                   "-XX:+DebugNonSafepoints", "WarmInlining", "static")))
    assert collapsed("--thread", "main").share(MIX) > 0.8
    assert "approximate" not in asprof("report").stdout


@pytest.mark.parametrize("way, sign, copier", [
    ("range", "+", "java/util/Arrays.copyOfRange.*"),
    ("range", "-", "java/util/Arrays.copyOfRange.*"),
    ("clone", "+", "ArrayCopies.duplicate")], ids=["flag", "no flag", "clone"])
def test_an_arraycopy_stub_stands_under_the_method_that_copies(start, jdk, way, sign, copier):
    record_warm(start(jdk.java(*COMPILER, "-XX:+UnlockDiagnosticVMOptions",
                               f"-XX:{sign}DebugNonSafepoints", "ArrayCopies", way)),
                rare=".*arraycopy.*")
    copies = collapsed("--thread", "main").holding(".*arraycopy.*")
    assert copies.share(copier, ".*arraycopy.*") == 1
    assert copies.share("ArrayCopies.(before|after)") == 0


@pytest.mark.parametrize("sign", "+-", ids=["flag", "no flag"])
def test_the_agent_alone_puts_an_array_copy_under_no_method_that_makes_none(start, jdk, sign):
    jvm = start(jdk.java(*COMPILER, "-XX:+UnlockDiagnosticVMOptions",
                         f"-XX:{sign}DebugNonSafepoints", "ArrayCopies", "range"))
    for take in takes():
        with agent_recording(jvm, "-i", "1ms", "--no-walker"):
            use_cpu(jvm, 0.25 * take.scale)
        copies = collapsed().holding("ArrayCopies.main").holding(".*arraycopy.*")
        take.needs(copies.total(), 20)
    assert copies.share("ArrayCopies.(before|after)") == 0
    assert copies.share(r"\[approximate: or \[unknown inlined method\]\]") == 1
