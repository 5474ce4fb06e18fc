"""A JVM that the walker cannot read gets the agent, whose stacks are then whole and true."""

import re
import shlex
import signal
from pathlib import Path

import pytest

import harness
from agent_harness import agent_copies, assert_unharmed, is_serving, java_process, wait_until
from enough import takes
from recorder import now, recording
from test_java_stacks import (STUB_LOOP_CALLERS, STUB_LOOP_LEAVES, assert_calls_are_possible,
                              assert_rooted, assert_sides_are_apart, assert_sources_agree,
                              java_agent, main_thread, run_for)
from unknown_layouts import METHOD_IDS_FIELD, WALKERS_FIELD, misspelt_copy, spell

pytestmark = pytest.mark.usefixtures("root")

UNKNOWN = "no walker: the JVM's layout is unknown"


def start_unknown(start, jdk, *arguments):
    jvm = start(jdk.java(*arguments))
    spell(jdk, jvm, WALKERS_FIELD)
    return jvm


def profile(jvm, seconds, *options):
    """The main thread's stacks in a recording without --java, once the agent is at work."""
    task = main_thread(jvm)
    with recording(jvm, "--filter", task.name, *(options or ["-i", "500us"]),
                   ready=lambda: is_serving(jvm.pid)) as collector:
        run_for(task, 0.1)
        begin = now()
        run_for(task, seconds)
    assert re.search(f"{UNKNOWN}.*; the agent gives its Java frames", collector.output)
    assert java_process()["java"] == "agent" and harness.info()["java_stacks"]["walker"] == 0
    return harness.collapsed("--from", begin)


def test_javac_reaches_main(jdk, start):
    jvm = start_unknown(start, jdk, "JavacLoop")
    for take in takes():
        assert_rooted(profile(jvm, take.scale), "JavacLoop.main", least=0.97)
        assert_sources_agree(take)


def test_stubs_and_intrinsics_stand_above_their_true_callers(jdk, start):
    jvm = start_unknown(start, jdk, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints",
                        "StubLoop")
    for take in takes():
        stacks = profile(jvm, take.scale)
        assert_rooted(stacks, "StubLoop.main", least=0.99)
        assert_calls_are_possible(stacks, "StubLoop", STUB_LOOP_CALLERS)
        for leaf, callers in STUB_LOOP_LEAVES.items():
            found = stacks.holding("StubLoop.main", leaf.replace("vtable or itable", "[vi]table"))
            if take.needs(found.total(), 5, leaf):
                assert found.share(rf"StubLoop\.({callers})") == 1


@pytest.mark.parametrize("options", [("-e", "wall", "-i", "2ms"), ("--sampler", "perf")], ids=str)
def test_samples_without_a_signal_are_whole_through_jni(any_jdk, start, options):
    stacks = profile(start_unknown(start, any_jdk, "JniRoundTrip"), 0.5, *options)
    assert_rooted(stacks, "JniRoundTrip.main", least=0.97)
    assert stacks.holding("Java_JniRoundTrip_spinOutside").share(
        "JniRoundTrip.goOut", "Java_JniRoundTrip_goOut", "call_back", "call_stub",
        "JniRoundTrip.comeBack", "JniRoundTrip.spinOutside") >= 0.97


@pytest.mark.parametrize("program", ["Reloaded", "Redefined"])
def test_names_are_of_the_samples_time_while_classes_are_replaced(any_jdk, start, program):
    arguments = ([java_agent(program), program, 1, 60000, 0, 7] if program == "Redefined"
                 else ["-XX:+UseSerialGC", program, 20000])
    jvm = start_unknown(start, any_jdk, "-Xmx32m", "-Xint", *arguments)
    for take in takes():
        stacks = profile(jvm, 0.7 * take.scale)
        assert_sides_are_apart(stacks, program)
        take.needs(stacks.holding(f"{program}.main", f"{program}.(left|right)").total(), 10)


def test_where_the_map_leads_nowhere_the_stack_is_marked_and_its_leaf_named(any_jdk, start):
    jvm = start_unknown(start, any_jdk, "StubLoop")
    spell(any_jdk, jvm, METHOD_IDS_FIELD)
    for take in takes():
        stacks = profile(jvm, 0.5 * take.scale)
        assert_rooted(stacks, "StubLoop.main", least=0.05)
        failed = stacks.where(lambda stack: stack[0].startswith("[incomplete:"))
        assert failed.share(r"\[generated code\]") < 0.05
        take.needs(failed.holding(r"StubLoop.*\..*").total(), 10, "named methods")
        take.needs(failed.holding(".*in a stub.", "[iv]table stub").total(), 1, "stubs")
    assert harness.info()["java_stacks"]["incomplete"] >= failed.holding(r".*\..*").total()


def test_a_jvm_that_record_starts_gets_it_too(any_jdk, tmp_path):
    said = harness.asprof("record", "-i", "1ms", "--",
                          *misspelt_copy(any_jdk, tmp_path / "jdk").java("Split", 1)).stderr
    assert UNKNOWN in said and java_process()["java"] == "agent"
    assert harness.collapsed().holding("Split.spin").share("Split.main") > 0.9


def record_a_namespace(jdk, start, tmp_path, options=""):
    programs = [misspelt_copy(jdk, tmp_path / "jdk").java("Split", 600),
                jdk.java("DeepRecursion", 2)]
    script = "".join(f"{shlex.join(map(str, program))} & " for program in programs)
    return start([*harness.NEW_PID_NAMESPACE, "sh", "-c",
                  f"{harness.OWN_COUNTERS}; {script}{harness.ASPROF} record {options}"])


def test_a_whole_namespace_is_told_how_to_get_it(any_jdk, start, tmp_path):
    namespace = record_a_namespace(any_jdk, start, tmp_path)
    advice = f".*{UNKNOWN}.*with '-p' or '--java agent'"
    if not re.search(advice, namespace.output):
        namespace.expect(advice)
    wait_until(lambda: harness.collapsed().holding("DeepRecursion.main").total() > 100,
               "the other has Java stacks")
    assert "agent" not in {each["java"] for each in harness.info()["processes"]}


def test_a_whole_namespace_gets_it_on_request(any_jdk, start, tmp_path):
    record_a_namespace(any_jdk, start, tmp_path, "--java agent")
    wait_until(lambda: Path("asprof.data").exists() and all(
        harness.collapsed().holding(f"{name}.main").total() > 10
        for name in ("Split", "DeepRecursion")), "both have Java stacks")
    assert [each["java"] for each in harness.info()["processes"] if each["name"] == "Split"] == [
        "agent"]


def test_it_is_not_loaded_where_that_is_unsafe_or_ruled_out(any_jdk, start):
    jvm = start_unknown(start, any_jdk, "-XX:+DisableAttachMechanism", "Split", 600)
    with recording(jvm) as collector:
        collector.expect(f".*the agent is not loaded: .*DisableAttachMechanism.*{UNKNOWN}")
    other = start_unknown(start, any_jdk, "Split", 600)
    with recording(other, "--java", "outside") as collector:
        collector.expect(f".*{UNKNOWN}.*without '--java outside'")
    assert agent_copies(jvm.pid) == agent_copies(other.pid) == 0
    assert_unharmed(jvm)


def assert_walked_and_never_attached_to(jvm):
    wait_until(lambda: harness.collapsed().holding("Split.main").total() > 50, "it is walked")
    assert java_process()["java"] == "outside"
    assert agent_copies(jvm.pid) == 0 and not Path(f"/tmp/.java_pid{jvm.pid}").exists()


def test_a_jvm_that_is_still_starting_is_not_attached_to(start):
    jvm = start(harness.find_jdk(8).java("-XX:+UnlockDiagnosticVMOptions", "-XX:+PauseAtStartup",
                                         "-XX:PauseAtStartupFile=paused", "Split", 600), ready=None)
    wait_until(Path("paused").exists, "the JVM has paused")
    with recording(jvm, "-e", "cpu,wall", ready=lambda: harness.info()["samples"] > 30):
        Path("paused").unlink()
        assert_walked_and_never_attached_to(jvm)


def test_a_jvm_that_becomes_readable_before_the_attach_is_not_attached_to(any_jdk, start):
    jvm = start_unknown(start, any_jdk, "Split", 600)
    jvm.popen.send_signal(signal.SIGSTOP)
    with recording(jvm, "-e", "cpu,wall"):
        wait_until(lambda: "is stopped" in (java_process()["reason"] or ""), "the attach waits")
        spell(any_jdk, jvm, WALKERS_FIELD, wrongly=False)
        wait_until(lambda: java_process()["java"] == "outside", "the JVM has been read")
        jvm.popen.send_signal(signal.SIGCONT)
        assert_walked_and_never_attached_to(jvm)
