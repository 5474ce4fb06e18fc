"""Getting the agent into a JVM, or not, without harming it."""

import contextlib
import fcntl
import os
import re
import shlex
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import harness
import procfs
from agent_harness import (AGENT, agent_copies, assert_unharmed, catches, in_session,
                           is_serving, java_process, use_cpu, wait_until)
from harness import ASPROF, asprof, collapsed, info
from namespace import container_script
from jfr_files import async_profiler_home
from recorder import agent_recording, as_user, recording

pytestmark = pytest.mark.usefixtures("root")


def record(pid, *options, seconds=1):
    return asprof("record", "-p", pid, "--java", "agent", "-i", "2ms", "-d", seconds, *options)


def assert_agent_gives_stacks(jvm):
    with agent_recording(jvm, "-i", "1ms"):
        use_cpu(jvm, 0.3)
    assert java_process()["java"] == "agent"
    assert info()["java_stacks"]["agent"] > 50


def test_a_jvm_that_has_just_started_survives_and_is_profiled_once_ready(jdk, pytestconfig):
    tries = 40 if pytestconfig.getoption("exhaustive") else 10
    java = shlex.join(map(str, jdk.java("-Xshare:auto", "-XX:TieredStopAtLevel=1", "AwaitAgent")))
    # Without the preloaded library, each of them is attached to.
    result = asprof("record", "--java", "agent", "--", "env", "-u", "LD_PRELOAD", "sh", "-ec",
                    f"for try in $(seq {tries}); do {java}; done")
    assert result.stdout == "profiled\n" * tries


@pytest.mark.parametrize("version", [8, 11, 17])
def test_a_jvm_that_is_seen_while_libjvm_is_being_mapped_is_walked_and_not_attached_to(strace,
                                                                                       version):
    jdk = harness.find_jdk(version)
    asprof("record", "-i", "2ms", "--", strace, "-f", "-o", "/dev/null", "-P", jdk.libjvm(),
           "-e", "inject=mmap:delay_exit=200000", *jdk.java("Split", 0.5))
    assert (java_process()["java"], java_process()["reason"]) == ("outside", None)
    assert collapsed().holding("Split.main", "Split.heavy").total() > 0


def test_a_shell_is_left_alone_until_it_becomes_a_jvm(start, any_jdk):
    java = shlex.join(map(str, any_jdk.java("AwaitAgent")))
    shell = start(["sh", "-c", f"echo ready; read line; exec {java}"])
    collector = start([ASPROF, "record", "-p", shell.pid, "--java", "agent"], ready=None)
    wait_until(Path("asprof.data").exists, "the recording has begun")
    shell.send()
    assert shell.wait() == 0 and shell.output == "ready\nprofiled\n"
    assert collector.wait() == 0


def test_a_program_that_is_no_jvm_gets_no_signal(start):
    shell = start(["bash", "-c", "trap 'echo signalled' QUIT URG WINCH; echo ready; "
                                 "while :; do :; done"])
    record(shell.pid, seconds=0.5)
    assert info()["samples"] > 0 and info()["processes"][0]["java"] is None
    assert "is no JVM" in asprof("perf-map", "-p", shell.pid, status=1).stderr
    assert shell.alive() and shell.kill() == "ready\n"


def start_with_flag(start, jdk, flag, way):
    Path("options").write_text(flag + "\n")
    Path("flags").write_text(flag.removeprefix("-XX:") + "\n")
    arguments = {"command line": [flag], "@file": ["@options"], "flags file": ["-XX:Flags=flags"]}
    variables = {way: flag} if way.endswith("_OPTIONS") else {}
    return start(jdk.java("-XX:-UsePerfData", *arguments.get(way, []), "Split", 120),
                 env={**os.environ, **variables})


@pytest.mark.parametrize("version, flag, way", [
    (8, "-XX:+DisableAttachMechanism", "flags file"),
    (11, "-XX:+DisableAttachMechanism", "JAVA_TOOL_OPTIONS"),
    (17, "-XX:+DisableAttachMechanism", "@file"),
    (25, "-XX:+DisableAttachMechanism", "command line"),
    (21, "-XX:-EnableDynamicAgentLoading", "_JAVA_OPTIONS"),
    (8, "-Xrs", "command line"),
    (25, "-Xrs", "JDK_JAVA_OPTIONS"),
])
def test_a_flag_against_attaching_is_respected_and_named(start, version, flag, way):
    jvm = start_with_flag(start, harness.find_jdk(version), flag, way)
    record(jvm.pid)
    assert flag in java_process()["reason"]
    assert collapsed().holding("Split.main", "Split.heavy").total() > 0
    asprof("perf-map", "-p", jvm.pid, "-f", "map", status=0 if flag == "-Xrs" else 1)
    assert_unharmed(jvm)


def test_a_stopped_jvm_is_not_signalled_and_holds_up_no_other(start, any_jdk):
    stopped, running = (start(any_jdk.java("Split", 120)) for _ in range(2))
    os.kill(stopped.pid, signal.SIGSTOP)
    with agent_recording(running, "-p", stopped.pid, "-i", "1ms"):
        use_cpu(running, 0.3)
    assert info()["java_stacks"]["agent"] > 50
    for status in procfs.threads(stopped.pid, "status").values():
        assert "SigPnd:\t0000000000000000\nShdPnd:\t0000000000000000" in status
    os.kill(stopped.pid, signal.SIGCONT)
    assert_agent_gives_stacks(stopped)
    assert_unharmed(stopped)


def start_stuck(start, jdk, rounds):
    jvm = start(jdk.java("-XX:+UseSerialGC", "-XX:-TieredCompilation", "-Xcomp",
                         "-XX:CompileCommand=compileonly,NoSafepoint::spin", "NoSafepoint", rounds))
    use_cpu(jvm, 0.1)
    return jvm


def test_a_stuck_jvm_that_recovers_prints_no_thread_dump(start, any_jdk):
    jvm = start_stuck(start, any_jdk, 60000)
    for _ in range(2):
        record(jvm.pid, seconds=0.3)
        assert "stuck" in java_process()["reason"]
    jvm.expect("collected")
    asprof("perf-map", "-p", jvm.pid, "-f", "map")
    Path(f"/tmp/.attach_pid{jvm.pid}").unlink(missing_ok=True)
    assert_unharmed(jvm)


def test_the_attach_to_a_jvm_that_reaches_no_safepoint_times_out(start, any_jdk):
    jvm = start_stuck(start, any_jdk, 1 << 24)
    try:
        began = time.monotonic()
        record(jvm.pid)
        assert time.monotonic() - began < 8
        assert "stuck" in java_process()["reason"]
        assert collapsed().holding("NoSafepoint.spin").total() > 0
        assert "timed out" in asprof("perf-map", "-p", jvm.pid, "-f", "map", status=1).stderr
        assert "collected" not in jvm.kill()
    finally:
        Path(f"/tmp/.attach_pid{jvm.pid}").unlink(missing_ok=True)


def test_later_recordings_reuse_the_agent_and_leave_no_file(start, jdk):
    jvm = start(jdk.java("Split", 120))
    assert_agent_gives_stacks(jvm)
    assert_agent_gives_stacks(jvm)
    assert agent_copies(jvm.pid) == 1
    libraries = [line for line in Path(f"/proc/{jvm.pid}/maps").open() if "libasprof" in line]
    assert libraries and all(line.endswith(" (deleted)\n") for line in libraries)
    assert not Path(f"/tmp/.attach_pid{jvm.pid}").exists()
    assert_unharmed(jvm)


def test_a_second_recording_at_once_says_why_it_uses_the_walker(start, any_jdk):
    jvm = start(any_jdk.java("Split", 120))
    with agent_recording(jvm, path="first.data"):
        record(jvm.pid, "-f", "second.data")
    assert java_process("first.data")["java"] == "agent"
    second = java_process("second.data")
    assert second["java"] == "outside" and "another recording" in second["reason"]
    assert collapsed("second.data").holding("Split.main").total() > 0


def test_collectors_that_attach_at_the_same_moment_cause_no_thread_dump(start, any_jdk):
    jvm = start(any_jdk.java("Split", 120))
    racers = [start([ASPROF, "perf-map", "-p", jvm.pid, "-f", f"map{number}"], ready=None)
              for number in range(4)]
    statuses = [racer.wait() for racer in racers]
    assert 0 in statuses
    for racer, status in zip(racers, statuses):
        assert status == 0 or "another recording" in racer.output
    assert_unharmed(jvm)


def test_a_trigger_file_that_another_collector_removed_is_made_again(start, any_jdk):
    jvm = start(any_jdk.java("Split", 120))
    trigger = Path(f"/tmp/.attach_pid{jvm.pid}")
    with trigger.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        waiter = start([ASPROF, "perf-map", "-p", jvm.pid, "-f", "map"], ready=None)
        children = Path(f"/proc/{waiter.pid}/task/{waiter.pid}/children")

        def has_the_file():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                return any(str(trigger) in procfs.open_files(child).values()
                           for child in children.read_text().split())

        wait_until(has_the_file, "it has the file")
        trigger.unlink()
    assert waiter.wait() == 0
    assert_unharmed(jvm)


def test_a_collector_that_is_held_up_still_gives_way_and_spoils_nothing_later(start, any_jdk):
    jvm = start(any_jdk.java(f"-agentpath:{AGENT}", "Split", 120))
    with recording(jvm, path="first.data", ready=lambda: is_serving(jvm.pid)) as first:
        first.popen.send_signal(signal.SIGSTOP)
        with agent_recording(jvm, "-i", "1ms"):
            first.popen.send_signal(signal.SIGCONT)
            first.expect(".*gone over to another recording")
            use_cpu(jvm, 0.3)
    assert info()["java_stacks"]["agent"] > 100 and not java_process()["reason"]


def test_the_shared_memory_is_freed_after_a_killed_collector(start, any_jdk):
    jvm = start(any_jdk.java("Split", 120))
    collector = start([ASPROF, "record", "-p", jvm.pid, "-e", "lock"], ready=None)
    wait_until(lambda: is_serving(jvm.pid), "the agent serves")
    [memory] = [fd for fd, file in procfs.open_files(jvm.pid).items() if "asprof-shared" in file]
    assert memory.stat().st_blocks
    collector.kill()
    wait_until(lambda: not memory.stat().st_blocks, "the agent has freed it")


@pytest.mark.outside
def test_async_profiler_goes_on_working_beside_the_agent(start, any_jdk):
    home = async_profiler_home()
    jvm = start(any_jdk.java(f"-agentpath:{home}/lib/libasyncProfiler.so=start,event=cpu,"
                             "interval=1ms,collapsed,file=theirs.txt", "Split", 120))
    assert_agent_gives_stacks(jvm)
    jvm.popen.terminate()
    assert jvm.wait() == 128 + signal.SIGTERM
    assert harness.Stacks.parse(Path("theirs.txt").read_text()).holding("Split.heavy").total() > 100


def as_other_version(program):
    other, count = re.subn(rb"asprof-agent\.[1-9]\.", b"asprof-agent.0.", program)
    assert count
    return other


def test_another_versions_agent_is_named_where_ours_cannot_join_it(start, any_jdk):
    Path("other.so").write_bytes(as_other_version(AGENT.read_bytes()))
    jvm = start(any_jdk.java(f"-agentpath:{Path('other.so').resolve()}",
                             "-XX:+DisableAttachMechanism", "Split", 120))
    result = asprof("record", "-p", jvm.pid, "-e", "alloc", status=1)
    assert "the JVM's agent is of another release" in result.stderr
    assert_unharmed(jvm)


def test_another_versions_agent_works_beside_ours_but_keeps_heap_sampling(start, any_jdk):
    program = ASPROF.read_bytes()
    Path("other").write_bytes(as_other_version(program))
    Path("other").chmod(0o700)
    jvm = start(any_jdk.java("Split", 120))
    other = start(["./other", "record", "-p", jvm.pid, "-e", "cpu,alloc", "-f", "other.data"],
                  ready=None)
    wait_until(lambda: is_serving(jvm.pid), "the other agent serves")
    result = asprof("record", "-p", jvm.pid, "-e", "alloc", status=1)
    assert "another agent holds" in result.stderr
    with agent_recording(jvm, "-i", "1ms"):
        wait_until(lambda: catches(jvm.pid, signal.SIGWINCH), "our agent takes the other signal")
        use_cpu(jvm, 0.4)
    other.popen.send_signal(signal.SIGINT)
    assert other.wait() == 0
    assert info()["java_stacks"]["agent"] > 50 and info("other.data")["java_stacks"]["agent"] > 5
    assert agent_copies(jvm.pid) == 2


def test_a_killed_collector_leaves_the_agent_dormant_and_ready(start, any_jdk):
    jvm = start(any_jdk.java("Split", 120))
    collector = start([ASPROF, "record", "-p", jvm.pid, "-e", "cpu,alloc,lock"], ready=None)
    wait_until(lambda: catches(jvm.pid, signal.SIGURG), "the agent takes its signal")
    collector.kill()
    wait_until(lambda: not in_session(jvm.pid), "the agent lets go of the shared memory")
    assert not catches(jvm.pid, signal.SIGURG)
    [agent] = procfs.threads_named(jvm.pid, "asprof-agent")
    wait_until(lambda: "State:\tS" in (agent / "status").read_text(), "the agent sleeps")
    use_cpu(jvm, 0.1)
    ran = (agent / "schedstat").read_text()
    use_cpu(jvm, 0.3)
    assert (agent / "schedstat").read_text() == ran
    assert_agent_gives_stacks(jvm)
    assert_unharmed(jvm)


@pytest.fixture
def contained(start, any_jdk):
    """Starts a JVM as pid 1 of new namespaces, and returns it with the pid that it has outside."""
    def start_contained(setup, runner=(), namespaces=("--net", "--time", "--monotonic=9999")):
        script = container_script(any_jdk, setup, runner)
        outer = start([*harness.NEW_PID_NAMESPACE, *namespaces, "sh", "-ec", script])
        return outer, int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    return start_contained


AS_USER = tuple(as_user(4321))
NEW_TMP = "mount -t tmpfs none /tmp"


@pytest.mark.parametrize("setup, runner", [
    (NEW_TMP, AS_USER),
    (NEW_TMP, (*AS_USER, "unshare", "--user", "--map-root-user")),
    (f"{NEW_TMP} -o noexec; mount -t tmpfs none /dev/shm", AS_USER),
    (f"{NEW_TMP}; mkdir /tmp/jail; mount --rbind / /tmp/jail; mount -t tmpfs none /tmp/jail/tmp",
     ("chroot", "/tmp/jail")),
], ids=["other user", "user namespace", "noexec", "chroot"])
def test_the_agent_gets_into_a_container_and_leaves_no_file(contained, setup, runner):
    outer, pid = contained(setup, runner)
    jvm = SimpleNamespace(pid=pid)
    with agent_recording(jvm, "-i", "1ms"):
        use_cpu(jvm, 0.4)
    assert info()["java_stacks"]["agent"] > 20
    for folder in ("tmp", "dev/shm"):
        names = os.listdir(f"/proc/{pid}/root/{folder}")
        assert not [name for name in names if "libasprof" in name or name == ".attach_pid1"]
    assert_unharmed(outer)


def test_a_read_only_tmp_gets_the_walker_and_the_reason(contained):
    outer, pid = contained(f"{NEW_TMP} -o ro")
    record(pid)
    assert java_process()["java"] == "outside"
    assert "Read-only file system" in java_process()["reason"]
    assert java_process()["reason"] in asprof("check", "-p", pid).stdout
    assert collapsed().holding("Split.main").total() > 0
    assert_unharmed(outer)


def test_a_link_in_place_of_the_trigger_file_is_not_followed(contained):
    outer, pid = contained(f"{NEW_TMP}; echo keep >/tmp/victim; ln -s victim /tmp/.attach_pid1")
    assert "cannot attach" in asprof("perf-map", "-p", pid, "-f", "map", status=1).stderr
    assert Path(f"/proc/{pid}/root/tmp/victim").read_text() == "keep\n"
    assert_unharmed(outer)
