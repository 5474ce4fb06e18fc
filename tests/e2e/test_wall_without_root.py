"""`wall` and `threads` for an ordinary user, who has /proc and at best plain perf events."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import harness
import procfs
from agent_harness import wait_until
from enough import takes
from harness import collapsed
from recorder import AS_NOBODY, as_user
from thread_dumps import deadlocks, frames, java_views, jstack_views, named

WORKER = ("--thread", "worker-with-a-long-name")
USER = [*AS_NOBODY, "./asprof-sys"]
# As in a container.
PERF_EVENT_OPEN = 298
USER_WITHOUT_PERF = [*AS_NOBODY, "./confined", f"errno:{PERF_EVENT_OPEN}", "./asprof-sys"]


@pytest.fixture(autouse=True)
def programs(users_folder):
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()) or paranoia() > 2:
        pytest.skip("this kernel forbids users tracing or perf events; 'make test-vm' covers it")
    for pattern in "Thirds*.class", "Stuck*.class", "confined":
        for path in harness.WORKLOADS.glob(pattern):
            shutil.copy(path, ".")


def paranoia():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def java(jdk, *arguments):
    return [jdk.tool("java"), "-XX:+PerfDisableSharedMem", *arguments]


def record(jvm, seconds, *options, user=USER):
    return harness.run([*user, "record", "-p", jvm.pid, "-d", seconds, "-e", "wall", "-i", "10ms",
                        *options]).stderr


def wakings(jvm):
    """How often each parked thread has left a CPU."""
    texts = procfs.threads(jvm.pid, "status").values()
    return sorted(re.findall(r"^(?:Pid|\w*voluntary_ctxt_switches):.*", text, re.MULTILINE)
                  for text in texts if re.search(r"^State:\tS", text, re.MULTILINE))


def idle_wakings(jvm):
    tids = {name.split("=")[1].rstrip("]") for name, *_ in collapsed("-t", "--thread", "idle-*")}
    return [each for each in wakings(jvm) if each[0].split()[1] in tids]


def has_thirds(take, stacks, running):
    """A late pass lets a thread's last state stand for the ticks that it skips."""
    errors = [abs(stacks.share(frame) - 1 / 3)
              for frame in ("Thirds.first", "Thirds.second", running)]
    return take.needs(sum(error < 0.05 for error in errors), 3, f"thirds, off by {errors}")


@pytest.mark.quick
def test_a_user_gets_a_third_each_and_wakes_no_thread(jdk, start):
    jvm = start([*AS_NOBODY, *java(jdk, "Thirds", "thirds")])
    for take in takes():
        said = record(jvm, 1.2 * take.scale)
        assert "plain perf events instead of BPF" in said
        # After a long wait for a CPU, spin's time is up and it ends before its sample.
        has_thirds(take, collapsed(*WORKER), r"Thirds.spin|\[incomplete: (left the CPU|in the k).*")
        take.needs(collapsed(*WORKER, "--state", "running").share("Thirds.spin"), 0.85, "in spin")
        assert collapsed(*WORKER, "--state", "sleeping").share("Thirds.spin") < 0.02
        idle = collapsed("-t", "--thread", "idle-*", "--state", "sleeping")
        assert len({stack[0] for stack in idle}) == 100
        assert idle.share("java.lang.Thread.run", "Thirds.idle", ".*Unsafe_Park") > 0.95
    before = idle_wakings(jvm)
    record(jvm, 0.3)
    assert len(before) == 100 and idle_wakings(jvm) == before


def test_without_perf_events_running_threads_are_counted_under_a_marker(any_jdk, start):
    jvm = start([*AS_NOBODY, *java(any_jdk, "Thirds", "thirds")])
    for take in takes():
        said = record(jvm, 1.2 * take.scale, user=USER_WITHOUT_PERF)
        assert re.search("running threads are counted without stacks.*seccomp", said)
        has_thirds(take, collapsed(*WORKER), r"\[incomplete: running\]")
    checked = harness.run([*USER_WITHOUT_PERF, "check"], status=1).stdout
    assert re.search("^limited +wall, threads .*running ones have no stacks", checked, re.MULTILINE)
    assert "except with -e wall" in checked
    assert re.search("^ok +wall, threads", harness.run([*USER, "check"]).stdout, re.MULTILINE)


@pytest.mark.parametrize("user", [USER, USER_WITHOUT_PERF], ids=["perf", "no perf"])
def test_a_command_is_followed_through_its_forks_and_execs(user):
    for take in takes():
        seconds = 0.4 * take.scale
        harness.run([*user, "record", "-e", "wall", "-i", "5ms", "--", "sh", "-c",
                     f"sleep {seconds}; exec timeout {seconds} tail -f /dev/null"], status=124)
        stacks = collapsed("--total")
        for name in "sh", "sleep", "timeout", "tail":
            whole = stacks.holding(rf"\[{name} pid=.*", "__libc_start_main.*").total() / 1e9
            take.needs(abs(whole / seconds - 1) < 0.2, True, f"time in {name}: {whole}")


def test_a_thread_that_moves_while_it_is_read_gives_no_mixed_stack(any_jdk, start):
    jvm = start([*AS_NOBODY, *java(any_jdk, "-Xint", "Thirds", "restless")])
    for take in takes():
        record(jvm, take.scale, "-i", "1ms", *WORKER)
        stacks = collapsed()
        parked = stacks.holding(".*Unsafe_Park").where(lambda stack: "code repl" not in stack[0])
        for stack in parked:
            assert sorted(map(stack.count, ("Thirds.left", "Thirds.right"))) == [0, 300], stack
        assert not stacks.holding(r"\[incomplete: (interpreted|entry|bad native) frame\]", ".*Park")
        take.needs(parked.total(), 100)


def test_time_in_the_kernel_is_not_given_to_the_code_that_follows(any_jdk, start):
    jvm = start([*AS_NOBODY, *java(any_jdk, "Thirds", "kernel")])
    in_kernel = r"\[incomplete: in the kernel\]" if paranoia() == 2 else r".*_\[k\]"
    for take in takes():
        record(jvm, take.scale)
        stacks = collapsed(*WORKER, "--state", "running")
        take.needs(stacks.share("Thirds.spin"), 0.35, "of the time in spin")
        take.needs(stacks.share(in_kernel), 0.35, "of the time in the kernel")


def test_short_waits_in_code_that_saves_no_frame_pointer_keep_their_java_frames(any_jdk, start):
    jvm = start([*AS_NOBODY, *java(any_jdk, "-Xint", "Thirds", "reads")])
    for take in takes():
        record(jvm, take.scale)
        asleep = collapsed(*WORKER, "--state", "sleeping")
        take.needs(asleep.share("java.lang.Thread.run", "Thirds.receive"), 0.9, "whole stacks")


def user_of_its_own(uid):
    """All recordings of a user share the kernel's allowance of locked memory."""
    os.chown(".", uid, uid)
    return [*as_user(uid), "./asprof-sys"]


def test_locked_memory_that_another_recording_has_taken_is_named_as_the_cause(start):
    if paranoia() < 0:
        pytest.skip("this kernel sets no limit on the memory that perf events lock")
    user = user_of_its_own(65532)
    start([*user, "record", "-f", "first.data", "--", "sh", "-c", "echo ready; read line"])
    said = harness.run(["prlimit", "--memlock=0", *user, "record", "--", "true"], status=1).stderr
    assert re.search("too little locked memory.*ulimit -l.*other recordings", said)


def test_threads_that_wait_for_a_cpu_have_stacks_even_with_little_locked_memory():
    user = user_of_its_own(65533)
    cpu = min(os.sched_getaffinity(0))
    script = (f'for i in 1 2 3; do taskset -c {cpu} ./known_calls spin 600 & all="$all $!"; done; '
              "sleep $0; kill $all")
    for take in takes():
        harness.run(["prlimit", "--memlock=65536", *user, "record", "-e", "cpu", "--wall", "10ms",
                     "--", "sh", "-c", script, take.scale])
        stacks = collapsed("-e", "wall", "-p", "known_calls")
        waiting = collapsed("-e", "wall", "-p", "known_calls", "--state", "runnable")
        take.needs(stacks.share("main", "inner_spin"), 0.8, "whole stacks")
        take.needs(waiting.total() / stacks.total(), 0.55, "of the time without a CPU")


def test_another_users_process_is_refused(start):
    target = start(["./known_calls", "calls", 0])
    for user in USER, USER_WITHOUT_PERF:
        said = harness.run([*user, "record", "-e", "wall", "-p", target.pid], status=1).stderr
        assert re.search(f"no permission to .* process {target.pid}.*sudo", said)


def test_a_users_thread_dump_agrees_with_jstack_and_has_the_deadlocks(any_jdk, start):
    jvm = start([*AS_NOBODY, any_jdk.tool("java"), "Stuck"])

    def dump(user):
        result = harness.run([*user, "threads", "-p", jvm.pid, "--json"])
        return json.loads(result.stdout), result.stderr

    wait_until(lambda: named(dump(USER)[0], "main")["state"] == "TIMED_WAITING", "main sleeps")
    theirs = jstack_views(any_jdk, jvm.pid)
    for user in USER, USER_WITHOUT_PERF:
        threads, said = dump(user)
        assert deadlocks(threads) == [["lock-c", "lock-d"], ["monitor-a", "monitor-b"]]
        ours, spinner = java_views(threads), named(threads, "spinner")
        started = [each["id"] for each in threads["threads"]
                   if any(name.startswith("Stuck.") for name in frames(each))]
        assert len(started) == (11 if user is USER else 10)
        assert {id: ours[id] for id in started} == {id: theirs[id] for id in started}
    assert frames(spinner, "marker") == ["[incomplete: running]"]
    assert re.search("running threads have no stacks: .*seccomp", said)
