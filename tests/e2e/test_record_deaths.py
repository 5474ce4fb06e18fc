"""A target that dies during a recording: `record` and `info` say so, and how."""

import os
import platform
import re
import signal
from pathlib import Path

import pytest

import harness
import limits
from agent_harness import wait_until
from harness import asprof
from namespace import NESTED, processes_named, words
from recorder import KNOWN_CALLS

pytest_plugins = ["namespace"]
pytestmark = pytest.mark.usefixtures("root")

MB = 1 << 20
TAKER = harness.WORKLOADS / "taker"
OLD_KERNEL = [harness.WORKLOADS / "old_pid_fd"]
AFTER = r"after \d+\.\d s"
KERNEL_VERSION = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))

# Each way of learning a status, alone: what runs `record`, its sampler, and whether the target's
# parent reaps it at once.
each_means = pytest.mark.parametrize("runner, sampler, reaps", [
    pytest.param(OLD_KERNEL, "bpf", True, id="bpf"),
    pytest.param(OLD_KERNEL, "perf", False, id="zombie"),
    pytest.param([], "perf", True, id="pidfd", marks=pytest.mark.skipif(
        KERNEL_VERSION < (6, 15), reason="a pidfd keeps the status from Linux 6.15 on"))])


@pytest.fixture
def record(start):
    def start_recording(targets, sampler="bpf", runner=()):
        pids = ",".join(str(target.pid) for target in targets)
        collector = start([*runner, harness.ASPROF, "record", "-p", pids, "--sampler", sampler,
                           "--java", "outside"], ready=None)
        wait_until(lambda: Path("asprof.data").exists() or not collector.alive(), "it records")
        return collector
    return start_recording


def deaths(text):
    return re.findall(r"^.*?(\S+ \(pid \d+\) (?:was killed|exited|ended).*)", text, re.MULTILINE)


def the_death(collector):
    """The one note of a recording whose target has died, which `info` has too."""
    assert collector.wait() == 0, collector.output
    [note] = deaths(collector.output)
    assert deaths(asprof("info").stdout) == [note]
    return note


def die(collector, target, end, reaps):
    """The collector gets to look only once the target is dead, and reaped if `reaps`."""
    collector.popen.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, collector.pid, os.WSTOPPED)
    end()
    if reaps:
        target.popen.wait(60)
    else:
        os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    collector.popen.send_signal(signal.SIGCONT)


@each_means
def test_a_jvms_signal_is_named(any_jdk, start, record, runner, sampler, reaps):
    jvm = start(["prlimit", "--core=0", *any_jdk.java("Split", 600)])
    collector = record([jvm], sampler, runner)
    wait_until(lambda: processes_named("Split"), "the JVM is known")
    die(collector, jvm, lambda: jvm.popen.send_signal(signal.SIGSYS), reaps)
    assert re.fullmatch(rf"Split \(pid {jvm.pid}\) was killed by SIGSYS {AFTER}( \(core dumped\))?",
                        the_death(collector))


@each_means
@pytest.mark.parametrize("status", [0, 3])
def test_an_exit_status_is_told(start, record, runner, sampler, reaps, status):
    shell = start(["sh", "-c", f"echo ready; read line; exit {status}"])
    collector = record([shell], sampler, runner)
    die(collector, shell, shell.send, reaps)
    assert re.fullmatch(rf"sh \(pid {shell.pid}\) exited with status {status} {AFTER}",
                        the_death(collector))


@each_means
@pytest.mark.parametrize("core_bytes", [0, 64 * MB])
def test_a_core_dump_is_told_as_the_parent_hears_it(start, record, runner, sampler, reaps,
                                                    core_bytes):
    taker = start(["prlimit", f"--core={core_bytes}", TAKER])
    taker.send("threads 3")
    taker.expect("took")
    collector = record([taker], sampler, runner)
    ends = []

    def crash_a_thread():
        later = max(set(map(int, os.listdir(f"/proc/{taker.pid}/task"))) - {taker.pid})
        # A pidfd has the first thread's status, which may be older than another thread's dump.
        os.kill(later if runner else taker.pid, signal.SIGSEGV)
        ends.append(os.waitid(os.P_PID, taker.pid, os.WEXITED | os.WNOWAIT))

    die(collector, taker, crash_a_thread, reaps)
    dumped = r" \(core dumped\)" if ends[0].si_code == os.CLD_DUMPED else ""
    assert re.fullmatch(f"taker .* was killed by SIGSEGV {AFTER}{dumped}", the_death(collector))


@each_means
@pytest.mark.parametrize("is_for_memory", [True, False])
def test_a_kill_for_memory_is_told_from_another(start, record, runner, sampler, reaps,
                                                is_for_memory):
    with limits.cgroup("memory", 32 * MB) as pod:
        group = pod.child()
        harness.run(group.command([TAKER]), input="memory 100\n", status=-signal.SIGKILL)
        taker = start(group.command([TAKER]))
        collector = record([taker], sampler, runner)
        die(collector, taker,
            (lambda: taker.send("memory 100")) if is_for_memory else taker.popen.kill, reaps)
        expected = (rf"the kernel for lack of memory {AFTER} \(its cgroup's limit is 32 MB\)"
                    if is_for_memory else f"SIGKILL {AFTER}")
        assert re.fullmatch(f"taker .* was killed by {expected}", the_death(collector))


@pytest.mark.parametrize("sampler, expected", [
    ("bpf", rf"was killed by the kernel for lack of memory {AFTER} \(its cgroup's limit is 32 MB"),
    ("perf", f"ended {AFTER}, probably killed by the kernel for lack of memory")])
def test_a_kill_for_memory_is_told_after_the_cgroup_is_removed(start, record, sampler, expected):
    with limits.cgroup("memory") as pod:
        group = pod.child()
        group.set_limit(32 * MB)
        taker = start(group.command([TAKER]))
        collector = record([taker], sampler, OLD_KERNEL)

        def end_container():
            taker.send("memory 100")
            taker.wait()
            pod.children.pop().remove()

        die(collector, taker, end_container, reaps=True)
    assert re.search(expected, the_death(collector))


def test_an_end_that_nothing_tells_is_called_unknown(start, record):
    with limits.cgroup("memory") as group:
        taker = start(group.command([TAKER]))
        collector = record([taker], "perf", OLD_KERNEL)
        die(collector, taker, taker.popen.kill, reaps=True)
        assert re.fullmatch(f"taker .* ended {AFTER}; how is unknown, .*", the_death(collector))


def test_each_of_several_targets_is_told_of_when_it_dies(start, record):
    first, second, survivor = (start([TAKER]) for _ in range(3))
    collector = record([survivor, first, second])
    second.popen.terminate()
    collector.expect(rf"asprof-sys: taker \(pid {second.pid}\) was killed by SIGTERM")
    first.popen.kill()
    collector.expect(rf"asprof-sys: taker \(pid {first.pid}\) was killed by SIGKILL")
    collector.popen.send_signal(signal.SIGINT)
    assert collector.wait() == 0
    assert len(deaths(collector.output)) == 2


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
@pytest.mark.parametrize("script, status, expected", [
    ("exit 0", 0, []),
    ("exit 3", 3, ["exited with status 3"]),
    ("kill -USR1 $$", 128 + signal.SIGUSR1, ["was killed by SIGUSR1"])])
def test_a_command_is_told_of_unless_it_succeeds(sampler, script, status, expected):
    result = asprof("record", "--sampler", sampler, "--", "sh", "-c", script, status=status)
    notes = deaths(result.stderr)
    assert [re.fullmatch(rf"sh \(pid \d+\) (.*) {AFTER}", note)[1] for note in notes] == expected
    assert deaths(asprof("info").stdout) == notes


def test_a_host_recording_tells_of_killed_jvms_and_of_nothing_else(host, any_jdk):
    java = words(*any_jdk.java("Split", 600))
    contained = host.child_of(host.start(f"exec {NESTED} {java}"))
    orderly = host.start(f"exec {java}")
    native = host.start(f"exec {words(KNOWN_CALLS)} spin 600")
    with host.recording("--java", "outside"):
        wait_until(lambda: len(processes_named("Split")) == 2, "both JVMs are known")
        # The watch begins a moment after the recording has named a JVM.
        host.use_cpu(contained, 0.2)
        host.run(f"kill {orderly} {native}; wait {orderly} {native}; kill -KILL {contained}")
        wait_until(lambda: deaths(asprof("info").stdout), "a death is told")
    [note] = deaths(asprof("info").stdout)
    assert re.fullmatch(rf"Split \(pid {contained}\) was killed by SIGKILL {AFTER}", note)
