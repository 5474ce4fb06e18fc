"""Judges what basic.sh recorded, on kernels that get the sampler's basic build."""

import os

import pytest

import guests
from test_native import (  # noqa: F401
    test_leaks_are_told_from_freed_blocks, test_waits_for_a_mutex_add_up)

KERNELS = os.environ.get("VM_BASIC_KERNELS", "5.10").split()
# As in basic.sh and Sleepers.java.
CALLS, DEPTH = 4 * 400, 4000


@pytest.fixture(scope="module", params=KERNELS)
def guest(request):
    with guests.booted([request.param], "basic", "noautogroup") as started:
        return started[request.param].finished()


@pytest.mark.parametrize("event, leaf, total", [
    ("uprobe:/bin/crowd:probed_function", "probed_function", CALLS),
    ("syscalls:sys_enter_getppid", "getppid", CALLS / 8),
    ("task:task_rename", "prctl", CALLS / 8),
    ("kprobe:__x64_sys_getppid_[k]", r"\w+_sys_getppid_\[k\]", CALLS / 8)])
def test_each_hit_in_a_commands_child_goes_to_its_own_event(guest, event, leaf, total):
    stacks = guest.stacks("many", "-e", event).holding("run_rounds")
    assert stacks.share("run_thread", "descend", "run_rounds", leaf) == 1
    assert stacks.total() == pytest.approx(total, rel=0.03)


@pytest.mark.parametrize("process, root, heavy, light", [
    ("known_calls", ("_start", "main"), "outer_heavy", "outer_light"),
    ("Sleepers", ("Sleepers.main",), "Sleepers.heavy", "Sleepers.light")])
def test_cpu_has_whole_stacks_and_the_known_split(guest, process, root, heavy, light):
    assert guest.sampler("splits") == "bpf"
    stacks = guest.stacks("splits", "-e", "cpu", "-p", process).holding(f"{heavy}|{light}")
    assert stacks.total() >= 400
    assert stacks.share(*root) == 1 and not stacks.holding(r"\[incomplete.*")
    # Over four standard deviations.
    assert stacks.share(heavy) == pytest.approx(0.75, abs=0.09)


def test_cpu_leaves_few_stacks_incomplete(guest):
    assert guest.stacks("splits", "-e", "cpu").share(r"\[incomplete.*") < 0.02


def test_wall_gives_a_sleeper_its_whole_name_and_stack_and_its_tag(guest):
    stacks = guest.stacks("splits", "-e", "wall", "-t", "--tag", "tenant=north")
    assert stacks.share(r"\[a name of over fifteen characters .*", r"Sleepers\$1.run",
                        "java.lang.Thread.sleep.*", r".*futex_wait.*_\[k\]") > 0.5
    assert max(stack.count("Sleepers.descend") for stack in stacks) == DEPTH


def test_wall_has_the_stacks_of_running_threads(guest):
    running = guest.stacks("splits", "-e", "wall", "--state", "running")
    assert running.holding("Sleepers.main", "Sleepers.(heavy|light)")
    assert running.holding("_start", "main", "outer_(heavy|light)")


def test_the_verifier_accepts_the_programs_of_stalls(guest):
    assert guest.sampler("stalls") == "bpf"


def test_the_rights_that_only_these_kernels_ask_for_are_named(guest):
    assert "locked memory" in guest.output("little-locked-memory")
    assert guest.sampler("untraceable") == "bpf"
    assert "/proc/PID/mem: Permission denied" in guest.output("untraceable")
    assert "/proc/PID/mem" not in guest.output("splits")
