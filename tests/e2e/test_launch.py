"""A JVM that `record` starts gets what it needs before its first class, and shows nothing of it."""

import os
import signal
import zipfile
from pathlib import Path

import pytest

import harness
import limits
from agent_harness import java_process, maps, wait_until
from harness import ASPROF, WORKLOADS, asprof, collapsed, info, run
from namespace import words

pytestmark = pytest.mark.usefixtures("root")

ALLOCATED_BYTES = 100_000 * 1016
NO_ATTACH = "-XX:+DisableAttachMechanism"


def record_apart(command, *options, status=0):
    """All that the command printed, apart from what `record` did."""
    asprof("record", *options, "--", "sh", "-c", '"$@" >output 2>&1', "sh", *command, status=status)
    return Path("output").read_text()


def allocated_in(frame):
    return collapsed("-e", "alloc", "--total").holding(frame, "ShortLived.allocate").total()


@pytest.mark.parametrize("version", [11, 17, 21, 25])
def test_allocations_count_from_the_first_one_of_a_java_agent(version):
    with zipfile.ZipFile("agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: ShortLived\n")
    command = harness.find_jdk(version).java(NO_ATTACH, "-javaagent:agent.jar", "ShortLived")
    alone = run(command)
    assert record_apart(command, "-e", "alloc", "-i", "64k") == alone.stdout + alone.stderr
    assert allocated_in("ShortLived.premain") == pytest.approx(ALLOCATED_BYTES, rel=0.12)
    assert allocated_in("ShortLived.main") == pytest.approx(ALLOCATED_BYTES, rel=0.12)


@pytest.mark.parametrize("version", [11, 17, 21, 25])
def test_a_short_program_s_bytes_are_the_jvm_s_own_count_however_large_its_tlab(version):
    command = harness.find_jdk(version).java("-XX:+UseSerialGC", "-Xmn2g", "-Xms3g", "-Xmx3g",
                                             "ShortLived", "count")
    counted = int(asprof("record", "-e", "alloc", "-i", "32k", "--", *command).stdout)
    assert collapsed("--total", "--thread", "main").total() == pytest.approx(counted, rel=0.1)


@pytest.mark.quick
def test_the_agent_gives_stacks_without_an_attach_or_a_word_from_the_jvm(jdk):
    assert record_apart(jdk.java(NO_ATTACH, "Split", 1), "--java", "agent", "-i", "1ms") in (
        "ready\n", "")
    assert (java_process()["java"], java_process()["reason"]) == ("agent", None)
    assert info()["java_stacks"]["agent"] > 50


@pytest.mark.parametrize("preload", [{}, {"LD_PRELOAD": "libm.so.6"}], ids=["plain", "preloaded"])
def test_by_default_java_gets_no_agent_and_keeps_its_arguments_and_environment(jdk, preload):
    command, environment = jdk.java("ShortLived", "environment"), {"A": "b", **preload}
    assert asprof("record", "--", *command, env=environment).stdout == run(
        command, env=environment).stdout
    assert (java_process()["java"], java_process()["reason"]) == ("outside", None)


def test_inlining_is_exact_from_the_start(jdk):
    asprof("record", "-i", "1ms", "--", *jdk.java("HiddenInlining", "go"))
    assert collapsed().holding("HiddenInlining.round").share("HiddenInlining.divide") > 0.8
    assert "approximate" not in asprof("report", "-I", "HiddenInlining.round").stdout


def test_a_program_that_embeds_a_jvm_and_owns_sigquit_gets_the_agent(start, any_jdk):
    collector = start([ASPROF, "record", "--java", "agent", "--", WORKLOADS / "embedding",
                       any_jdk.libjvm(), WORKLOADS, "takes"])
    wait_until(lambda: info()["java_stacks"]["agent"] > 10, "the agent has given stacks")
    assert collector.kill() == "ready\n"


def test_a_jvm_that_dumps_its_classes_can_be_recorded():
    javac = harness.find_jdk(21).tool("javac")
    asprof("record", "--java", "agent", "--", javac, "-J-XX:ArchiveClassesAtExit=classes.jsa",
           "-version")
    assert java_process()["java"] == "agent"
    assert Path("classes.jsa").stat().st_size > 0


def test_a_launched_jvm_under_seccomp_lives_and_the_reason_is_told(any_jdk):
    command = [WORKLOADS / "confined", "kill:memfd_create", *any_jdk.java("ShortLived")]
    assert record_apart(command, "-e", "alloc", status=1) == run(command).stdout
    assert "kills it on memfd_create" in java_process()["reason"]


def test_a_launched_jvm_near_its_thread_limit_gets_no_agent(start, any_jdk):
    command = any_jdk.java("-XX:+UseSerialGC", "Split", 1)
    with limits.cgroup("pids") as group:
        jvm = start(group.command(any_jdk.java("-XX:+UseSerialGC", "Split", 600)))
        group.set_limit(group.usage() + 2)
        jvm.kill()
        asprof("record", "--java", "agent", "--", *group.command(command))
    assert "pids.max" in java_process()["reason"]
    assert collapsed().holding("Split.main").total() > 0


def test_other_programs_of_the_command_run_as_ever():
    Path("hello.c").write_text('#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    Path("bare.c").write_text('void _start(void) { __asm__("syscall" :: "a"(60), "D"(0)); }\n')
    run(["gcc", "-fsanitize=address", "-o", "sanitized", "hello.c"])
    run([harness.need_program("musl-gcc"), "-o", "musl", "hello.c"])
    run(["gcc", "-nostdlib", "-pie", "-fPIE", "-o", "bare", "bare.c"])
    assert record_apart(["sh", "-ec", "./sanitized; ./musl; ./bare"],
                        "--java", "agent") == "hello\n" * 2


def test_a_daemon_that_forks_before_it_starts_its_jvm_gets_the_agent(start, any_jdk):
    start([ASPROF, "record", "--java", "agent", "--", WORKLOADS / "embedding", any_jdk.libjvm(),
           WORKLOADS, "forks"])
    wait_until(lambda: info()["java_stacks"]["agent"] > 10, "the agent has given stacks")
    [daemon] = [each["pid"] for each in info()["processes"] if each["java"] == "agent"]
    assert "/libasprof-agent.so" in maps(daemon), "an attach gives the library another name"


def test_start_tells_of_the_lasting_cost_before_it_returns(monkeypatch, tmp_path):
    monkeypatch.setenv("ASPROF_RUN_DIR", str(tmp_path / "run"))
    output = run(["sh", "-c", '"$@" >output 2>&1; cat output', "sh", ASPROF, "start", "-e", "alloc",
                  "--", *harness.find_jdk(21).java("ShortLived")]).stdout
    asprof("stop", status=None)
    assert output.index("virtual threads") < output.index("in the background")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_a_jvm_is_not_held_up_for_good_by_a_collector_that_is_gone_or_stuck(start, any_jdk, ending):
    script = f"echo ready; read line; {words(*any_jdk.java('ShortLived'))}; echo status $?"
    collector = start([ASPROF, "record", "-e", "alloc", "--", "sh", "-c", script])
    [gate] = [line.split()[-1] for line in maps(collector.pid).splitlines() if "-gate." in line]
    os.kill(collector.pid, ending)
    collector.send()
    assert collector.expect(r"status (\d+)")[1] == "0"
    assert collector.output == f"ready\n{run(any_jdk.java('ShortLived')).stdout}status 0\n"
    collector.kill()
    asprof("record", "--", *any_jdk.java("ShortLived"))
    assert not Path(gate).exists()
