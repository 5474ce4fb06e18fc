"""The names of kernel code that comes and goes. tests/vm has the tests that load modules."""

from pathlib import Path

import pytest

import enough
import harness
from recorder import recording

pytestmark = pytest.mark.quick


@pytest.fixture
def named_bpf(root):
    if Path("/proc/sys/net/core/bpf_jit_kallsyms").read_text() != "1\n":
        harness.cannot_run("net.core.bpf_jit_kallsyms is off")


def test_the_collectors_own_bpf_programs_have_names(named_bpf):
    """They are loaded while the kernel's names are read."""
    for take in enough.takes():
        harness.asprof("record", "-e", "cpu,syscalls:sys_enter_read", "-i", "1ms", "--", "dd",
                       "if=/dev/zero", "of=/dev/null", "bs=1", f"count={500_000 * take.scale}")
        stacks = harness.collapsed("-e", "cpu")
        take.needs(stacks.holding(r"bpf_prog_[0-9a-f]{16}_\w+_system_call_\[k\]").total(), 3)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_each_bpf_program_has_its_own_name_and_a_seccomp_filter_none(named_bpf, start, sampler):
    for take in enough.takes():
        target = start([harness.WORKLOADS / "bpf_runner", 0.1 * take.scale])
        with recording(target, "-i", "1ms", "--sampler", sampler):
            target.send()
            target.expect("done")
        stacks = harness.collapsed()
        for name in ("early", "second", "third", "filter"):
            take.needs(stacks.holding(f"run_{name}").total(), 40)
    for name in ("early", "second", "third"):
        turn = stacks.holding(f"run_{name}")
        own = turn.holding(rf"bpf_prog_[0-9a-f]{{16}}_{name}_\[k\]")
        assert own.total() > 0.3 * turn.total(), turn.most_common(4)
        assert turn.holding(r"bpf_prog_[0-9a-f]{16}_(early|second|third)_\[k\]") == own
    # The kernel puts a filter among the programs. The host's own may run in interrupts.
    filtered = stacks.holding("run_filter", r".*seccomp.*_\[k\]")
    filtered = harness.Stacks(filtered - filtered.holding(r"asm_.*_\[k\]"))
    assert filtered.share(r"\[kernel\].*") > 0.3, filtered.most_common(4)
    assert not filtered.holding(r"bpf_prog_[0-9a-f]{16}.*")
