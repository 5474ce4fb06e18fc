"""No recording harms a JVM that is at a limit or under a policy, and what is declined is named."""

import contextlib
import ctypes
import os
import re
import resource
import signal
import time
from pathlib import Path

import pytest

import harness
import limits
import procfs
from agent_harness import (AGENT, agent_copies, in_session, is_serving, java_process, maps, use_cpu,
                           wait_until)
from harness import ASPROF, WORKLOADS, asprof, collapsed, info
from recorder import AS_NOBODY, agent_recording, as_user, now, recording

pytestmark = pytest.mark.usefixtures("root")

MEGABYTE = 1 << 20
TGKILL = 234
# A JVM that starts and ends no thread by itself.
STEADY = ("-XX:+UseSerialGC", "-XX:+IgnoreUnrecognizedVMOptions",
          "-XX:-UseDynamicNumberOfCompilerThreads")


def thread_names(pid):
    return sorted(procfs.threads(pid, "comm").values())


def footprint(pid):
    """What a recording could leave in a process: threads, descriptors, mapped files and /tmp's."""
    descriptors = procfs.open_files(pid).values()
    # The JVM reads its cgroup's limits now and then.
    return (thread_names(pid), {each for each in descriptors if not each.startswith("/sys/")},
            set(re.findall(r" (/.*)", maps(pid))), sorted(Path("/tmp").glob(f".*_pid{pid}*")))


def assert_lives_silently(jvm):
    assert jvm.alive(), jvm.kill()
    assert jvm.kill().split("ready\n")[1] == ""


def record_stacks(jvm, root_frame, *options, until=lambda: True):
    """Records until the JVM's Java stacks are in the file, and `until()` holds."""
    with recording(jvm, "-i", "2ms", *options) as collector:
        wait_until(lambda: not jvm.alive() or (
            collapsed().holding(root_frame).total() >= 20 and until()), "there are Java stacks")
        assert jvm.alive(), jvm.kill()
    return collector.output


def agent_line(pid, program=(ASPROF,)):
    """The verdict of `check` on the agent, and its words."""
    output = harness.run([*program, "check", "-p", pid]).stdout
    return re.search(r"^(\w+) +agent +(.*)", output, re.MULTILINE).groups()


def assert_declined(jvm, reason, root_frame="Split.main"):
    """By default, with --java agent and with -e alloc."""
    before = footprint(jvm.pid)
    record_stacks(jvm, root_frame)
    assert (java_process()["java"], java_process()["reason"]) == ("outside", None)

    output = record_stacks(jvm, root_frame, "--java", "agent",
                           until=lambda: "the agent is not" in (java_process()["reason"] or ""))
    assert re.search(reason, output) and re.search(reason, java_process()["reason"])

    result = asprof("record", "-p", jvm.pid, "-e", "alloc", "-d", 600, status=1, timeout=60)
    cause = "lacks JVMTI heap sampling" if java_process()["version"].startswith("1.8") else reason
    assert re.search(f"event alloc cannot be recorded for any target: .*{cause}", result.stderr)

    verdict, words = agent_line(jvm.pid)
    assert verdict == "limited" and re.search(reason, words)
    assert footprint(jvm.pid) == before
    assert_lives_silently(jvm)


def assert_gives_allocations(jvm):
    assert agent_line(jvm.pid)[0] == "ok"
    with agent_recording(jvm, "-e", "alloc"):
        jvm.send("buffers")
        jvm.expect("truth")
    assert collapsed().holding("AgentEvents.buffers").total() > 0
    assert re.fullmatch(r"ready\ntruth \d+\n", jvm.kill())


def test_a_default_recording_leaves_a_jvm_as_it_was(start, jdk):
    jvm = start(jdk.java(*STEADY, "Split", 600))
    before = footprint(jvm.pid)
    record_stacks(jvm, "Split.main", "-e", "cpu,wall")
    assert footprint(jvm.pid) == before
    assert (java_process()["java"], java_process()["reason"]) == ("outside", None)
    assert_lives_silently(jvm)


@pytest.mark.parametrize("version, free", [(8, 0), (11, 1), (17, 0), (21, 2), (25, 9)])
@pytest.mark.quick
def test_a_jvm_at_its_cgroups_thread_limit(start, version, free):
    with limits.cgroup("pids") as group:
        jvm = start(group.child().command(harness.find_jdk(version).java(*STEADY, "Split", 600)))
        group.set_limit(group.usage() + free)
        assert_declined(jvm, rf"allows {free} more threads? \(pids.max is {group.limit()}\)")


def test_many_jvms_under_one_thread_limit_do_not_all_count_on_the_same_room(start, any_jdk):
    with limits.cgroup("pids") as group:
        jvms = [start(group.command(any_jdk.java(*STEADY, "-Xmx32m", "AgentEvents")))
                for _ in range(12)]
        group.set_limit(group.usage() + 10)

        def are_settled():
            return len(jvms) == sum(each["java"] == "agent" or "pids.max" in (each["reason"] or "")
                                    for each in info()["processes"])
        with recording(jvms[0], "-p", ",".join(str(jvm.pid) for jvm in jvms), "--java", "agent",
                       ready=lambda: are_settled() or not all(jvm.alive() for jvm in jvms)):
            pass
        assert 1 <= sum(agent_copies(jvm.pid) for jvm in jvms) <= 4
        for jvm in jvms:
            assert_lives_silently(jvm)


def test_a_jvm_at_its_users_thread_limit(start, any_jdk, users_folder):
    user = as_user(40000 + os.getpid() % 20000)
    jvm = start([*user, any_jdk.tool("java"), *STEADY, "-XX:-UsePerfData", "Split", 600])
    harness.run([*user, "prlimit", f"--pid={jvm.pid}", f"--nproc={len(thread_names(jvm.pid))}"])
    assert_declined(jvm, "RLIMIT_NPROC")


def start_many_classes(start, group, jdk, count):
    """A JVM that stays the same size, and has a busy thread."""
    jvm = start(group.command(jdk.java(*STEADY, "-Xms96m", "-Xmx96m", "-XX:+AlwaysPreTouch",
                                       "-XX:TieredStopAtLevel=1", "AgentChurn", count, "busy")))
    use_cpu(jvm, 0.2)
    return jvm


def resident_bytes(group):
    """What the cgroup cannot give back."""
    numbers = dict(map(str.split, (group.folder / "memory.stat").read_text().splitlines()))
    return group.usage() - int(numbers["active_file"]) - int(numbers["inactive_file"])


@pytest.mark.parametrize("version", [8, 11, 17])
def test_a_jvm_with_many_classes_near_its_memory_limit(start, version):
    with limits.cgroup("memory") as group:
        jvm = start_many_classes(start, group, harness.find_jdk(version), 20000)
        group.set_limit(resident_bytes(group) + 8 * MEGABYTE)
        assert_declined(jvm, r"more memory \(memory\.(max|limit_in_bytes) is", "AgentChurn.main")


def test_the_agent_keeps_to_a_share_of_free_memory_and_leaves_when_that_runs_out(start, any_jdk):
    with limits.cgroup("memory") as group:
        jvm = start_many_classes(start, group, any_jdk, 50000)
        used = resident_bytes(group)
        group.set_limit(used + 40 * MEGABYTE)
        with agent_recording(jvm):
            wait_until(lambda: "too little memory left" in (java_process()["reason"] or ""),
                       "the agent has used its budget")
            assert resident_bytes(group) - used < 20 * MEGABYTE
            group.set_limit(resident_bytes(group) + 4 * MEGABYTE)
            wait_until(lambda: not in_session(jvm.pid), "the agent has left")
        assert "to spare the JVM's memory" in java_process()["reason"]
        assert_lives_silently(jvm)


def status_bytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


@pytest.mark.parametrize("limit, field", [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
def test_a_jvm_at_the_end_of_its_address_space(start, any_jdk, limit, field):
    jvm = start(any_jdk.java(*STEADY, "-Xss512m", "Split", 600))
    most = status_bytes(jvm.pid, field) + 400 * MEGABYTE
    resource.prlimit(jvm.pid, getattr(resource, limit), (most, most))
    assert_declined(jvm, limit)


@pytest.mark.parametrize("version, free", [(8, 0), (17, 2)])
def test_a_jvm_without_free_descriptors(start, version, free):
    jvm = start(harness.find_jdk(version).java(*STEADY, "Split", 600))
    most = len(os.listdir(f"/proc/{jvm.pid}/fd")) + free
    resource.prlimit(jvm.pid, resource.RLIMIT_NOFILE, (most, most))
    assert_declined(jvm, rf"RLIMIT_NOFILE is {most}\)")


@pytest.mark.parametrize("version, collector", [(8, "Parallel"), (17, "G1")])
def test_a_jvm_with_a_full_heap(start, version, collector):
    jvm = start(harness.find_jdk(version).java(f"-XX:+Use{collector}GC", "-Xmx32m", *STEADY[1:],
                                               "FullHeap", "small"))
    assert_declined(jvm, "heap is full", "FullHeap.main")


@pytest.mark.parametrize("version, rule, reason", [
    (8, "kill:memfd_create", "kills it on memfd_create"),
    (17, "kill:memfd_create", "kills it on memfd_create"),
    (25, "trap:listen", "sends it SIGSYS on listen"),
])
def test_a_jvm_under_seccomp(start, version, rule, reason):
    jvm = start([WORKLOADS / "confined", rule,
                 *harness.find_jdk(version).java(*STEADY, "Split", 600)])
    assert_declined(jvm, f"seccomp filter {reason}")


def test_an_agent_that_is_there_already_is_not_used_under_a_filter_against_it(start, any_jdk):
    jvm = start([WORKLOADS / "confined", "kill:poll",
                 *any_jdk.java(f"-agentpath:{AGENT}", "Split", 600)])
    record_stacks(jvm, "Split.main", until=lambda: "on poll" in (java_process()["reason"] or ""))
    assert java_process()["reason"].startswith("the agent is not used")
    assert_lives_silently(jvm)


def test_a_containers_profile_and_roomy_limits_still_allow_alloc(start, any_jdk):
    with limits.cgroup("pids") as threads, limits.cgroup("memory", 512 * MEGABYTE) as memory:
        java = any_jdk.java(*STEADY, "-Xmx256m", "AgentEvents")
        jvm = start(threads.command(memory.command([WORKLOADS / "confined", "container", *java])))
        threads.set_limit(threads.usage() + 10)
        assert_gives_allocations(jvm)


def start_embedded(start, jdk, mode):
    options = STEADY if jdk.version > 8 else STEADY[:1]
    return start([WORKLOADS / "embedding", jdk.libjvm(), WORKLOADS, mode],
                 env={**os.environ, "JAVA_TOOL_OPTIONS": " ".join(options)})


@pytest.mark.parametrize("version", [8, 17, 25])
def test_a_program_that_has_taken_sigquit_from_its_jvm(start, version):
    assert_declined(start_embedded(start, harness.find_jdk(version), "takes"), "has taken SIGQUIT")


@pytest.mark.parametrize("mode", ["waits", "polls"])
def test_the_attach_signal_reaches_no_thread_of_the_embedding_program(start, any_jdk, mode):
    jvm = start_embedded(start, any_jdk, mode)
    with agent_recording(jvm):
        pass
    assert_lives_silently(jvm)


def test_without_bpf_sigquit_is_sent_only_where_no_other_code_could_have_taken_it(start, any_jdk,
                                                                                  users_folder):
    java = [*AS_NOBODY, any_jdk.tool("java"), "-XX:-UsePerfData", "-Djava.library.path=."]
    plain, with_jni = start([*java, "Split", 600]), start([*java, "SmallStack", "fiber"])
    program = [*AS_NOBODY, "./asprof-sys"]
    assert agent_line(plain.pid, program) == ("ok", "it is safe to load")
    harness.run([*program, "perf-map", "-p", plain.pid, "-f", "map"])
    verdict, words = agent_line(with_jni.pid, program)
    assert verdict == "limited" and "libsmall_stack.so may have taken SIGQUIT" in words


def start_and_delete_socket(start, jdk):
    jvm = start(jdk.java(*STEADY, "-XX:+StartAttachListener", "Split", 600))
    socket = Path(f"/tmp/.java_pid{jvm.pid}")
    wait_until(socket.exists, "the JVM listens")
    socket.unlink()
    return jvm


@pytest.mark.parametrize("release", ["8.0.192", "11.0.1"])
def test_an_old_jvm_whose_attach_socket_was_deleted(start, release):
    assert_declined(start_and_delete_socket(start, harness.find_old_jdk(release)),
                    "attach socket in /tmp was deleted")


def test_a_current_jvm_whose_attach_socket_was_deleted_gets_the_agent(start, jdk):
    jvm = start_and_delete_socket(start, jdk)
    with agent_recording(jvm):
        pass
    assert jvm.alive() and "Full thread dump" not in jvm.kill()


@pytest.mark.parametrize("version, way, options", [
    (8, "fiber", ()), (11, "fiber", ()), (17, "fiber", ()), (21, "tiny fiber", ()),
    (25, "carved", ()), (17, "nearly full", ()), (17, "alternate", ()),
    (17, "tiny fiber", ("--no-walker",)), (11, "nearly full", ("--no-walker",)),
])
def test_native_code_with_hardly_any_stack(start, version, way, options):
    jvm = start(harness.find_jdk(version).java("-XX:+IgnoreUnrecognizedVMOptions",
                                               "-XX:+EnableDynamicAgentLoading", "SmallStack", way))
    with agent_recording(jvm, "-i", "250us", "-e", "cpu,alloc" if version > 8 else "cpu", *options):
        use_cpu(jvm, 0.6)
    assert collapsed("-e", "cpu").holding("SmallStack.main", "SmallStack.inJava").total() > 100
    assert (info()["java_stacks"]["agent"] > 100) == (way != "alternate")
    assert_lives_silently(jvm)


@pytest.mark.parametrize("version, way", [
    (8, "fiber"), (11, "fiber"), (17, "fiber"), (21, "carved"), (25, "fiber"), (25, "nearly full")])
def test_native_code_on_another_stack_keeps_its_java_callers(start, version, way):
    jvm = start(harness.find_jdk(version).java("SmallStack", way))
    # The sampler learns of the JVM from its first samples.
    with recording(jvm, "-e", "cpu,wall", "-i", "1ms", ready=lambda: info()["samples"] > 100):
        began = now()
        use_cpu(jvm, 0.5)
    for event in ("cpu", "wall"):
        stacks = collapsed("-e", event, "--thread", "main", "--from", began)
        assert stacks.share("SmallStack.main") == 1
    native = collapsed("-e", "cpu", "--from", began).holding("compute")
    assert native.share("SmallStack.turn", "SmallStack.(fiber|carved|nearlyFull)", "compute") == 1


def test_the_handler_does_nothing_on_a_fiber_whoever_sends_the_signal(start, any_jdk):
    jvm = start(any_jdk.java("SmallStack", "fiber"))
    main = sorted(map(int, os.listdir(f"/proc/{jvm.pid}/task")))[1]
    with agent_recording(jvm):
        goal = jvm.cpu_seconds() + 0.3
        while jvm.alive() and jvm.cpu_seconds() < goal:
            ctypes.CDLL(None).syscall(TGKILL, jvm.pid, main, signal.SIGURG)
            time.sleep(0.0005)
    assert_lives_silently(jvm)


@pytest.mark.parametrize("version", [17, 21, 25])
def test_a_lasting_cost_is_told_before_the_agent_is_loaded(start, version):
    jvm = start(harness.find_jdk(version).java("Split", 600))
    assert ("virtual threads" in agent_line(jvm.pid)[1]) == (version >= 21)
    # Nobody reads this pipe yet, and it is full: the collector cannot get a word out.
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writer, bytes(4096))
    os.set_blocking(writer, True)
    os.set_blocking(reader, True)
    start(["sh", "-c", f'exec "$@" 2>/dev/fd/{writer}', "sh", ASPROF, "record", "-p", jvm.pid,
           "--java", "agent"], ready=None, pass_fds=[writer])
    os.close(writer)
    with open(reader, "rb") as messages:
        if version >= 21:
            wait_until(Path("asprof.data").exists, "the recording has begun")
            use_cpu(jvm, 0.7)
            assert agent_copies(jvm.pid) == 0
            assert b"virtual threads switch more slowly" in messages.readline()
        wait_until(lambda: is_serving(jvm.pid), "the agent serves")
