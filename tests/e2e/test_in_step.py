"""No sampler keeps step with a program, whatever that program's period."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

import pytest

import harness
from enough import takes
from sweep import TELLING_PERIODS, sweep, typical_deviation

pytestmark = pytest.mark.usefixtures("root")

# On a crowded machine a pass starts at a tick of the scheduler, so this is out of step with those.
WALL_NS = 3_141_593


def assert_true(readings):
    """In step, a quarter reads as nothing or worse: 10 deviations at 300 samples."""
    assert max(abs(each.deviations()) for each in readings) < 4.5, readings
    assert typical_deviation(readings) < (2.2 if len(readings) > 4 else 3.5), readings


@pytest.fixture
def apart():
    """Keeps the target off the collector's CPU, where each wake-up would put it out of step,
    and where wall would never find it running."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        harness.cannot_run("needs two CPUs")
    return {"wrapper": ("taskset", "-c", cpus[1]),
            "preexec_fn": lambda: os.sched_setaffinity(0, cpus[:1])}


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_cpu_gives_the_split_at_every_period_and_keeps_the_total(sampler, on_cpu, apart):
    """Without BPF, the samples of one turn share a phase, and a busy machine makes turns long. That
    error shrinks in a longer recording, while one of keeping step stays. The bound is the same."""
    for take in takes():
        readings, _ = sweep("spin", 1_000_000, 400 * take.scale, TELLING_PERIODS, "--sampler",
                            sampler, **apart)
        readings = [replace(each, samples=each.samples / take.scale) for each in readings]
        take.needs(sum(abs(each.deviations()) < 4.5 for each in readings), len(readings),
                   "periods with the true split")
    assert_true(readings)
    assert harness.collapsed("--total").total() / 1e9 == on_cpu(
        0.4 * take.scale * len(readings), rel=0.05)


def test_wall_gives_the_split_of_a_thread_that_sleeps():
    assert_true(sweep("sleep", WALL_NS, 300, (1,), "-e", "wall")[0])


def test_wall_gives_the_split_of_a_thread_that_runs_in_short_bursts(apart):
    """A stack that is taken late reads 10 points low however long the recording; noise shrinks."""
    def go_first():
        """Waiting for their CPUs, the collector and the target would start at the same ticks."""
        apart["preexec_fn"]()
        os.setsid()
        os.nice(-20)
        with contextlib.suppress(OSError):
            Path("/proc/self/autogroup").write_text("-20")

    for take in takes():
        [reading], _ = sweep("burst", WALL_NS, 300 * take.scale, (0.3,), "-e", "wall",
                             report=("--state", "running"), wrapper=apart["wrapper"],
                             preexec_fn=go_first)
        take.needs(100 * reading.share, 100 * reading.true_share - 4, "percent")
    assert_true([reading])


def test_a_running_threads_stack_has_its_kernel_frames_and_not_the_interrupts(apart):
    harness.asprof("record", "-e", "wall", "-i", "2ms", "--", *apart["wrapper"],
                   harness.WORKLOADS / "in_step", "fault", 100_000, 100,
                   preexec_fn=apart["preexec_fn"])
    running = harness.collapsed("--state", "running").holding("first_quarter|other_quarters")
    assert running.share(r"do_syscall_64_\[k\]|asm_exc_page_fault_\[k\]") > 0.3
    # Another recording's BPF programs do run in this thread's system calls.
    assert not running.holding(r".*(sample_running|bpf_get_stack|test_run).*")
    assert running.share(r".*call_function.*") < 0.05


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_every_nth_page_fault_does_not_fall_on_the_same_code(sampler):
    """Plain perf events keep step until the collector has seen the thread. This outlasts that."""
    readings, _ = sweep("fault", 2000, 400, (1 / 5, 1), "-e", "page-faults", "--sampler", sampler)
    assert_true(readings)
    assert [each.samples for each in readings] == pytest.approx([400, 400], rel=0.1)


def test_wall_follows_a_thread_that_the_kernel_does_not_visit_by_itself():
    environment = {**os.environ, "LD_PRELOAD": str(harness.WORKLOADS / "libold_iterator.so"),
                   "ASAN_OPTIONS": "verify_asan_link_order=0"}
    readings, printed = sweep("sleep", WALL_NS, 300, (50,), "-e", "wall", env=environment)
    assert "a visit was withheld" in printed
    assert_true(readings)
