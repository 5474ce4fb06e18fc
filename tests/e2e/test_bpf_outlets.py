"""Events that go through different rings, in one recording."""

import os
import re
import signal
from pathlib import Path

import pytest

from agent_harness import use_cpu
from harness import collapsed, info
from recorder import recording

# How often each fires for one write of dd's. The first goes through the main ring, and the second
# through that for NMIs.
HITS_PER_WRITE = {"syscalls:sys_enter_write": 1, "raw_syscalls:sys_enter": 2}


def pause(process):
    process.popen.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


def count_writes(process):
    return int(re.search(r"syscw: (\d+)", Path(f"/proc/{process.pid}/io").read_text())[1])


def test_each_ring_that_overflows_counts_its_losses(root, start):
    target = start(["sh", "-c", "echo ready; exec dd if=/dev/zero of=/dev/null bs=1"])
    use_cpu(target, 0.05)
    pause(target)
    before = count_writes(target)
    with recording(target, "-e", ",".join(HITS_PER_WRITE)) as collector:
        pause(collector)
        target.popen.send_signal(signal.SIGCONT)
        # The rings grow with the CPUs, up to a limit.
        use_cpu(target, min(os.cpu_count(), 16))
        pause(target)
        collector.popen.send_signal(signal.SIGCONT)

    writes, lost = count_writes(target) - before, 0
    for event, hits in HITS_PER_WRITE.items():
        stacks = collapsed("-e", event, "-t")
        lost_here = stacks.holding(rf"\[dd tid={target.pid}\]", r"\[lost\]").total()
        assert 0 < lost_here < stacks.total() == pytest.approx(hits * writes, rel=0.03)
        lost += lost_here
    assert info()["lost"] == lost
