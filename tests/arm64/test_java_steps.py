"""The walker is right at every instruction: of frames that were written down, and of what a JVM's
thread runs. stepper.c says how the latter is judged."""

import collections
import re
from pathlib import Path

import pytest

import arm_guest

# Where HotSpot replaces frames, the stack tells of no caller for some instructions.
MAY_BE_MARKED = ("DeoptimizationBlob|UncommonTrapBlob|SafepointBlob|(throw|handle)_.*|deoptimize.*|"
                 "predicate_failed.*|[cC]ont.*")


def step(guest, command, steps, thread="java"):
    """Steps the oldest thread of that name but the launcher's. Returns the count of distinct
    instructions for each kind of leaf."""
    libjvm = command.split("/bin/java")[0] + "/lib/server/libjvm.so"
    lines = guest.run(f"""start jvm {command}
        sleep 0.5
        tid=$(grep -l ^{thread} /proc/$pid/task/*/comm | cut -d/ -f5 | grep -vx $pid | sort -n)
        stepper {libjvm} $pid ${{tid%%[!0-9]*}} {steps}""").splitlines()
    expected = rf"seen|marked \| [^:]*: \((C1 Runtime |Stub.*::)?({MAY_BE_MARKED})"
    faults = [line for line in lines if not re.match(expected, line)]
    assert not faults, "\n".join(faults[:10])
    return collections.Counter(line[len("seen "):] for line in lines if line.startswith("seen"))


@pytest.mark.quick
def test_every_instruction_of_known_frames_leads_to_the_caller(signing_guest):
    signing_guest.run("test_hotspot_code")


def test_only_the_top_frame_changes_from_one_instruction_to_the_next(counted_guest, java):
    seen = step(counted_guest, f"{java} -XX:+UseG1GC StubLoop", 8000)
    assert min(seen["interpreted"], seen["C1"]) >= 200, seen


def test_signed_return_addresses_are_followed(signing_guest):
    java = arm_guest.java(arm_guest.JDKS[-1])
    flags = "-XX:UseBranchProtection=pac-ret -XX:+UseZGC -Xmx64m"
    seen = step(signing_guest, f"{java} {flags} StubLoop", 6000)
    assert Path("jvm.out").read_text() == "ready\n", "a JVM that cannot sign gives a warning"
    assert min(seen["interpreted"], seen["C1"]) >= 200, seen


def test_a_virtual_thread_keeps_the_frames_that_it_left_in_the_heap(counted_guest):
    java = arm_guest.java(arm_guest.JDKS[-1])
    seen = step(counted_guest, f"{java} Remounted 20", 3000, thread="ForkJoinPool")
    assert any(re.search("eturn.*arrier", leaf) for leaf in seen), seen
