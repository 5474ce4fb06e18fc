"""A JVM that is named has DebugNonSafepoints while it is recorded, and only then."""

import pytest

from harness import asprof, collapsed
from recorder import recording

pytestmark = pytest.mark.usefixtures("root")


def record_new_code(jvm, *options):
    """The share that is known for sure to be in the method that only exact inlining shows."""
    with recording(jvm, "-i", "1ms", *options):
        jvm.send()
        jvm.expect("done")
    stacks = collapsed().holding("HiddenInlining.round")
    assert stacks.share("HiddenInlining.divide") > 0.7
    unmarked = stacks.where(lambda stack: not stack[-1].startswith("[approximate: "))
    return unmarked.holding("HiddenInlining.divide").total() / stacks.total()


def test_code_that_is_compiled_during_a_default_recording_has_exact_inlining(start, jdk):
    jvm = start(jdk.java("HiddenInlining", "wait"))
    assert record_new_code(jvm) > 0.8
    assert "inlining: exact for new code" in asprof("info").stdout
    with recording(jvm, "--java", "outside"):
        pass
    assert "inlining: approximate" in asprof("info").stdout


@pytest.mark.parametrize("flags, mode", [
    ((), "outside"), (("-XX:+UnlockDiagnosticVMOptions", "-XX:-DebugNonSafepoints"), "auto")])
def test_the_flag_stays_off_in_outside_mode_and_where_the_user_turned_it_off(start, any_jdk, flags,
                                                                             mode):
    jvm = start(any_jdk.java(*flags, "-Xbatch", "HiddenInlining", "wait"))
    assert record_new_code(jvm, "--java", mode) < 0.5
    assert "inlining: approximate" in asprof("info").stdout
