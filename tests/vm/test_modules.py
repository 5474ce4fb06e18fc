"""Judges what modules.sh recorded on each kernel under QEMU."""

import os

import pytest

import guests

KERNELS = os.environ.get("VM_KERNELS", "5.10 6.1 6.12").split()


@pytest.fixture(scope="module")
def machines():
    with guests.booted(KERNELS, "modules") as started:
        yield started


@pytest.mark.parametrize("kernel", KERNELS)
def test_modules_that_load_during_a_recording_have_their_own_names(machines, kernel):
    guest = machines[kernel].finished()
    if not (guest.folder / "modules.out").exists():
        pytest.skip(f"no modules came with {guests.VM}/vmlinuz-{kernel}; delete it to fetch both")
    stacks = guest.stacks("modules", "--lib")
    on_brd, on_loop = stacks.holding(r"\[ram0 .*"), stacks.holding(r"\[loop0 .*")
    assert on_brd.holding(r"submit_bio.*", r"brd`brd_submit_bio_\[k\]")
    assert on_loop.holding(r".*blk_mq.*", r"loop`loop_queue_rq_\[k\]")
    assert not on_brd.holding("(loop|dummy)`.*") and not on_loop.holding("(brd|dummy)`.*")
    assert not guest.kernel_faults()
