"""Judges what native.sh recorded, on kernels that preempt threads inside BPF programs."""

import os

import pytest

import guests

KERNELS = os.environ.get("VM_PREEMPTIBLE_KERNELS", "6.1 backports").split()[:1]


@pytest.fixture(scope="module", params=KERNELS)
def guest(request):
    with guests.booted([request.param], "native", "preempt=full") as started:
        return started[request.param].finished()


def test_leaks_are_told_from_freed_blocks(guest):
    everything = guest.stacks("native", "-e", "nativemem")
    leaked = int((guest.folder / "allocating.out").read_text().split()[-1])
    assert everything.holding("main", "churn").total() == pytest.approx(4 * leaked, rel=0.1)
    kept = guest.stacks("native", "--leak")
    assert kept.holding("main", "leak_some").total() == pytest.approx(leaked, rel=0.1)
    assert not kept.holding("churn")
    assert not guest.kernel_faults()


def test_waits_for_a_mutex_add_up(guest):
    waited_ns = int((guest.folder / "locks.out").read_text().split()[2])
    stacks = guest.stacks("native", "-e", "nativelock", "--total")
    assert stacks.holding("main", "wait_for_mutex").total() == pytest.approx(waited_ns, rel=0.2)
    assert not stacks.holding("wait_for_no_lock")
