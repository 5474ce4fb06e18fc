"""Java stacks are whole and true on arm64. The workloads and their call graphs are those of the
x86-64 tests. The guest counts instructions, so a sample can fall on any of them."""

import contextlib

import pytest

import arm_guest
import harness
from test_java_stacks import STUB_LOOP_CALLERS, assert_calls_are_possible, assert_rooted

EXACT = "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
# On one CPU the JVM would choose the serial collector, whose barriers have no slow path.
G1 = "-XX:+UseG1GC"

# Each workload's command line, and for how many seconds it runs with the agent, and then without.
WORKLOADS = {
    "JavacLoop": (f"{G1} JavacLoop", 4.5, 3.5),
    "StubLoop": (f"{G1} {EXACT} StubLoop", 1.6, 2.4),
    "Split": ("-Xbatch Split 1000", 0, 1),
    "InlinedSplit": (f"{EXACT} -Xbatch -XX:CompileCommand=quiet "
                     "'-XX:CompileCommand=inline,InlinedSplit::*' InlinedSplit", 0, 1),
    "HiddenInlining": ("-Xbatch HiddenInlining go", 0, 1.2),
}

# A leaf, and the activities below which it can stand.
STUB_LOOP_LEAVES = {
    r".*clock_gettime": "clock",
    r".*byte_disjoint_arraycopy|copy_byte_f|forward_copy_longs": "copy|build|digest",
    r"updateBytesCRC32": "checksum",
    r"vtable or itable stub": "callVirtual|callInterface|digest|build|callHandle|catcher",
}


def script(java):
    """The collector is slow to start under emulation, so each recording has all the workloads. They
    take turns. The agent is at work once its JVM catches SIGURG."""
    lines = [f"start {name} {java} {command}; {name}=$pid; kill -STOP $pid"
             for name, (command, *_) in WORKLOADS.items()]
    for column, mode in enumerate(("agent", "outside"), 1):
        turns = {name: row[column] for name, row in WORKLOADS.items() if row[column]}
        lines += [f"asprof-sys record -p {','.join(f'${name}' for name in turns)} --java {mode} "
                  f"-i 1ms -f {mode}.data &", f"await test -e {mode}.data"]
        for name, seconds in turns.items():
            lines.append(f"pid=${name}; kill -CONT $pid")
            if mode == "agent":
                lines.append("await grep -q 'SigCgt:.*[4-7c-f].....$' /proc/$pid/status")
            lines.append(f"sleep {seconds}; kill -STOP $pid")
        lines.append("kill -TERM $!; wait $!")
    return "\n".join(lines)


@pytest.fixture(scope="module", params=arm_guest.JDKS, ids=lambda version: f"jdk{version}")
def recordings(request, counted_guest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    with contextlib.chdir(folder):
        counted_guest.run(script(arm_guest.java(request.param)), timeout=2400)
    return folder


def main_stacks(recording, workload, *options):
    stacks = harness.collapsed(recording, "-p", workload, "--thread", "main", *options)
    assert stacks.total() >= 600
    return stacks


def assert_sources_agree(recordings, workload):
    [counts] = [process["java_stacks"]
                for process in harness.info(recordings / "agent.data")["processes"]
                if process["name"] == workload]
    assert counts["compared"] >= 300, counts
    assert counts["compared"] - counts["agreed"] <= max(1, counts["compared"] // 1000), counts


def test_javac_reaches_main_and_both_sources_agree(recordings):
    for mode in "outside", "agent":
        assert_rooted(main_stacks(recordings / f"{mode}.data", "JavacLoop"), "JavacLoop.main")
    assert_sources_agree(recordings, "JavacLoop")


def test_stubs_and_intrinsics_stand_above_their_true_callers(recordings):
    both = harness.Stacks()
    for mode in "outside", "agent":
        stacks = main_stacks(recordings / f"{mode}.data", "StubLoop")
        assert_rooted(stacks, "StubLoop.main")
        both.update(stacks)
    assert_calls_are_possible(both, "StubLoop", STUB_LOOP_CALLERS)
    for leaf, callers in STUB_LOOP_LEAVES.items():
        found = both.holding("StubLoop.main", leaf)
        assert found.total() >= 5, leaf
        assert found.share(rf"StubLoop\.({callers})", leaf) >= 0.99, found.most_common(5)
    assert_sources_agree(recordings, "StubLoop")


def test_methods_split_their_work_three_to_one(recordings):
    stacks = main_stacks(recordings / "outside.data", "Split")
    assert_rooted(stacks, "Split.main")
    assert stacks.share(r"Split\.heavy") == pytest.approx(0.75, abs=0.05)
    assert stacks.share(r"Split\.light") == pytest.approx(0.25, abs=0.05)


def test_inlined_methods_split_their_work_three_to_one(recordings):
    stacks = main_stacks(recordings / "outside.data", "InlinedSplit", "-a")
    assert stacks.share(r"InlinedSplit.three_\[i\]") == pytest.approx(0.75, abs=0.05)
    assert stacks.share(r"InlinedSplit.one_\[i\]") == pytest.approx(0.25, abs=0.05)


def test_an_inlined_method_without_a_safepoint_is_estimated(recordings):
    stacks = main_stacks(recordings / "outside.data", "HiddenInlining")
    assert stacks.holding("HiddenInlining.round").share("HiddenInlining.divide") > 0.7
