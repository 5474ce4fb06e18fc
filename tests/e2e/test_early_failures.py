"""What fails at a process's first look is named, and is tried again."""

import re
import resource

import pytest

import harness
from agent_harness import java_process, use_cpu, wait_until
from harness import asprof, collapsed, info
from namespace import processes_named, recorder_pid, words
from recorder import agent_recording, recording

pytest_plugins = ["namespace"]
pytestmark = pytest.mark.usefixtures("root")


def await_java_stacks():
    wait_until(lambda: collapsed().holding("Split.main", "Split.heavy"), "it has Java stacks")


def test_the_collector_raises_its_limit_on_descriptors_but_not_its_commands():
    output = harness.run(["prlimit", "--nofile=200:900", harness.ASPROF, "record", "--", "sh", "-c",
                          "grep -h 'open files' /proc/$PPID/limits /proc/$$/limits"]).stdout
    assert re.findall(r"\d+", output) == ["900", "900", "200", "900"]


def test_500_processes_cost_no_descriptors(host, any_jdk):
    collector = recorder_pid(host.run(words("prlimit", "--nofile=1024", harness.ASPROF, "start")))
    host.run("for n in $(seq 500); do sleep 600 & done")
    host.start(words(*any_jdk.java("Split", 600)))
    await_java_stacks()
    assert len(host.run(f"ls /proc/{collector}/fd").split()) < 200
    assert "ran out" not in host.run("asprof-sys stop")


@pytest.mark.parametrize("free", [0, 20])
def test_a_shortage_of_descriptors_is_counted_and_named_and_passes(host, any_jdk, free):
    collector = recorder_pid(host.run("asprof-sys start --java agent"))
    used = set(map(int, host.run(f"ls /proc/{collector}/fd").split()))
    lowest_free = min(set(range(len(used) + 1)) - used)
    host.run(f"prlimit -p {collector} --nofile={lowest_free + free if free else 3}:")
    host.start(words(*any_jdk.java("Split", 600)))
    wait_until(lambda: collapsed().holding(r"\[incomplete: out of descriptors\]"), "it has run out")

    host.run(f"prlimit -p {collector} --nofile={resource.getrlimit(resource.RLIMIT_NOFILE)[1]}:")
    await_java_stacks()
    wait_until(lambda: [jvm["java"] for jvm in processes_named("Split")] == ["agent"],
               "it has the agent")
    host.run("asprof-sys stop")
    said = asprof("info").stdout
    assert "the collector ran out of descriptors" in said and "ulimit -Hn" in said
    assert re.search(r"\d+ .*out of descriptors", said)
    assert processes_named("Split")[0]["cgroup"]


def test_a_jvm_whose_memory_could_not_be_opened_at_first_is_walked_later(strace, start, any_jdk):
    jvm = start(any_jdk.java("Split", 600))
    collector = start([strace, "-f", "--seccomp-bpf", "-o", "calls", "-e", "trace=openat", "-P",
                       "mem", "-e", "inject=openat:error=EACCES:when=1", harness.ASPROF, "record",
                       "-p", jvm.pid], ready=None)
    collector.expect(".*no walker: no permission to read its memory")
    await_java_stacks()


def test_an_agent_that_was_busy_at_first_is_used_later_and_said_to_be_late(start, any_jdk):
    jvm = start(any_jdk.java("Split", 600))
    first = agent_recording(jvm, path="first.data")
    first.__enter__()
    with recording(jvm, "--java", "agent") as second:
        try:
            second.expect(".*serving another recording")
        finally:
            first.__exit__(None, None, None)
        wait_until(lambda: java_process()["java"] == "agent", "it has the agent")
        use_cpu(jvm, 0.2)
    assert "came late" in java_process()["reason"]
    assert info()["java_stacks"]["agent"] > 0


@pytest.mark.threaded
def test_jvms_that_start_together_all_have_java_stacks(host):
    """They live until they are walked: a JVM that has exited cannot be read, and how soon the
    collector comes to each is the scheduler's choice."""
    host.run("asprof-sys start -i 5ms")
    commands = [words(*jdk.java("-Xint", "-Xmx16m", "-XX:+UseSerialGC", "Split", 600))
                for jdk in harness.installed_jdks().values()] * 2
    started = host.run("".join(f"{command} >/dev/null & echo $!;" for command in commands)).split()
    assert len(started) == len(commands) > 0

    def have_java_stacks():
        stacks = collapsed()
        return all(stacks.holding(rf"\[.* pid={pid}\]", "Split.main", "Split.heavy")
                   for pid in started)

    wait_until(have_java_stacks, "all have Java stacks")
