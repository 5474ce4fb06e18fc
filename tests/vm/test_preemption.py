"""Judges what preemption.sh recorded on kernels that preempt threads inside BPF programs."""

import os
import re

import pytest

import guests

KERNELS = os.environ.get("VM_PREEMPTIBLE_KERNELS", "6.1 backports").split()
# As in preemption.sh.
THREADS, ROUNDS = 32, 1200
JAVA_THREADS, JAVA_ROUNDS = 16, 1000


@pytest.fixture(scope="module")
def machines():
    # With autogroups, being nice would yield nothing to a collector in another session.
    with guests.booted(KERNELS, "preemption", "preempt=full noautogroup") as started:
        yield started


@pytest.fixture(scope="module", params=KERNELS)
def guest(request, machines):
    return machines[request.param].finished()


def crowd_stacks(guest, name, event):
    """The stacks of the threads named depth-N, by N, from the frame after the thread's."""
    by_depth = {}
    for stack, count in guest.stacks(name, "-e", event, "-t").items():
        for index, frame in enumerate(stack):
            if match := re.match(r"\[depth-(\d+) ", frame):
                by_depth.setdefault(int(match[1]), {})[";".join(stack[index + 1:])] = count
    return by_depth


def check_crowd(by_depth, threads, total, pattern_of):
    """Each thread has its own stack and no other, few samples are lost, and none is uncounted.
    Now and then the kernel gives no stack of its own, and then one frame must say so."""
    assert sorted(by_depth) == list(range(1, threads + 1))
    lost = unnamed = 0
    for depth, stacks in by_depth.items():
        lost += stacks.get("[lost]", 0)
        stack = max(stacks.keys() - {"[lost]"}, key=len)
        assert re.fullmatch(pattern_of(depth), stack)
        without_kernel = re.sub(r"(;[^;]*_\[k\])+$", ";[kernel]_[k]", stack)
        assert stacks.keys() <= {stack, without_kernel, "[lost]"}
        unnamed += stacks.get(without_kernel, 0) if without_kernel != stack else 0
    assert unnamed < total / 50
    assert lost < total / 2
    assert sum(sum(each.values()) for each in by_depth.values()) == pytest.approx(total, rel=0.03)


def hidden_hits(guest, name):
    """The counts in the notes, by the events that each names."""
    notes = re.findall(r"hid (\d+) of the host's hits of (.*) while", guest.output(name))
    counts = {events: int(count) for count, events in notes}
    assert len(counts) == len(notes)
    return counts


def release_of(guest):
    return tuple(map(int, re.findall(r"\d+", guest.output("release"))[:2]))


def native_pattern(leaf):
    return lambda depth: f"([^;]+;){{2}}run_thread;(descend;){{{depth}}}run_rounds;{leaf}"


def test_the_kernel_is_preemptible(guest):
    assert "(full)" in guest.output("preemption")
    assert guest.output("cpus").strip() == "0-1"


def test_one_kernel_gives_programs_a_stack_for_each_cpu(machines):
    assert max(release_of(each.finished()) for each in machines.values()) >= (6, 13)


def test_the_kernel_comes_to_no_harm(guest):
    assert not guest.kernel_faults()


def test_threads_that_share_a_uprobe_keep_their_stacks_and_totals(guest):
    by_depth = crowd_stacks(guest, "crowd", "uprobe:crowd:probed_function")
    check_crowd(by_depth, THREADS, THREADS * ROUNDS, native_pattern("probed_function"))
    for stacks in by_depth.values():
        assert sum(stacks.values()) == pytest.approx(ROUNDS, rel=0.25)


def test_a_tracepoint_beside_it_is_whole_in_the_other_ring(guest):
    by_depth = crowd_stacks(guest, "crowd", "task:task_rename")
    check_crowd(by_depth, THREADS, THREADS * ROUNDS / 8, native_pattern(r"prctl(;[^;]*_\[k\])+"))


def test_a_kprobe_has_the_targets_calls_alone_with_whole_stacks(guest):
    """known_calls, which is no target, makes the same call."""
    event = "kprobe:__x64_sys_getppid_[k]"
    leaf = r"getppid;entry_SYSCALL_64\w*_\[k\];do_syscall_64_\[k\];\w+_sys_getppid_\[k\]"
    check_crowd(crowd_stacks(guest, "crowd", event), THREADS, THREADS * ROUNDS / 8,
                native_pattern(leaf))
    assert [each["name"] for each in guest.info("crowd")["processes"]] == ["crowd"]


def test_a_kprobe_that_the_kernel_forbids_is_explained(guest):
    assert "the kernel allows no probe on exc_int3" in guest.output("forbidden", 1)


def test_each_system_call_is_recorded_or_said_to_be_hidden(guest):
    """Linux 7 hides them for as long as a thread is preempted in their program."""
    hidden = hidden_hits(guest, "crowd").get("syscalls:sys_enter_getppid", 0)
    by_depth = crowd_stacks(guest, "crowd", "syscalls:sys_enter_getppid")
    recorded = sum(sum(each.values()) for each in by_depth.values())
    assert recorded and recorded + hidden == pytest.approx(THREADS * ROUNDS / 8, rel=0.03)
    for depth, stacks in by_depth.items():
        for stack in stacks.keys() - {"[lost]"}:
            assert re.fullmatch(native_pattern(r"getppid(;[^;]*_\[k\])*")(depth), stack)


def test_hits_that_a_reader_of_maps_hides_are_told_by_their_events(machines):
    """Older kernels do not count them. The two ends of a system call share a program."""
    guest = max((each.finished() for each in machines.values()), key=release_of)
    hidden = hidden_hits(guest, "hiding")
    for events in (["syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"],
                   ["task:task_rename"], ["kprobe:__x64_sys_getppid_[k]"]):
        recorded = sum(guest.stacks("hiding", "-e", each).total() for each in events)
        total = pytest.approx(len(events) * THREADS * ROUNDS / 8, rel=0.03)
        assert recorded != total
        assert recorded + hidden.pop(" and ".join(events)) == total
    assert not hidden


def test_threads_that_throw_at_once_keep_their_stacks_classes_and_totals(guest):
    def pattern_of(depth):
        kind = "IllegalState" if depth % 2 else "Arithmetic"
        return f"ThrowingCrowd.run;(ThrowingCrowd.descend;){{{depth}}}java/lang/{kind}Exception"
    by_depth = crowd_stacks(guest, "exceptions", "exceptions")
    check_crowd(by_depth, JAVA_THREADS, JAVA_THREADS * JAVA_ROUNDS, pattern_of)
