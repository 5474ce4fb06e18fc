"""The events nativemem and nativelock, and --leak."""

import contextlib
import os
import re
import time
from pathlib import Path

import pytest

import harness
from agent_harness import maps, wait_until
from harness import asprof, collapsed, info
from recorder import recording

pytestmark = pytest.mark.usefixtures("root")

ALLOCATING = harness.WORKLOADS / "allocating"
KEPT = ["malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "posix_memalign", "valloc",
        "new", "mmap"]
FREED = ["malloc", "by_realloc", "aligned_alloc", "new", "mmap", "by_another_thread"]


def preloading(library):
    if not library:
        return {}
    found = next(Path("/usr/lib").glob(f"*/{library}"), None)
    return {"env": {**os.environ, "LD_PRELOAD": str(
        found or harness.cannot_run(f"{library} is not installed; run 'sudo make setup'"))}}


@contextlib.contextmanager
def probing(process, touch, *options):
    """The body begins once the samples show that `touch` makes the process allocate."""
    def is_probed():
        touch()
        return bool(collapsed("-e", "nativemem"))

    with recording(process, "-e", "nativemem", *options, ready=is_probed) as collector:
        yield collector


def probing_allocating(process, *options):
    return probing(process, lambda: process.send("touch"), *options)


def flood_rate(process, command):
    process.send(command)
    return int(process.expect(r"rate (\d+)")[1])


@pytest.mark.quick
def test_a_leak_in_jni_code_stands_out_beside_an_inflater_that_frees_far_more(jdk, start):
    jvm = start(jdk.java("NativeLeak"))
    leaked = []

    def serve(count):
        jvm.send(count)
        leaked.append(int(jvm.expect(r"leaked (\d+)")[1]))

    serve(5000)
    with probing(jvm, lambda: serve(1)):
        leaked.clear()
        serve(20000)
        # Blocks that are younger than 0.2 s vouch for no others.
        time.sleep(0.3)
    leak = ("NativeLeak.main", "NativeLeak.serve", "NativeLeak.remember",
            "Java_NativeLeak_remember", ".*malloc")
    everything = collapsed()
    assert everything.holding(*leak).total() == pytest.approx(sum(leaked), rel=0.1)
    assert everything.share("NativeLeak.main", "NativeLeak.unpack") > 0.8
    kept = collapsed("--leak")
    assert kept.share(*leak) >= 0.9
    assert kept.holding(*leak).total() == pytest.approx(sum(leaked), rel=0.1)
    assert "NativeLeak.remember" in asprof("report", "--leak").stdout
    assert "asprof-agent" not in maps(jvm.pid)


@pytest.mark.parametrize("library", [None, "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_each_kind_of_allocation_counts_once_and_leaks_unless_freed(library, start):
    program = start([ALLOCATING], **preloading(library))
    with probing_allocating(program, "--probe-time", 100):
        program.send("kinds")
        each = int(program.expect(r"done (\d+)")[1])
        program.send("stream")
        streamed = int(program.expect(r"done (\d+)")[1])

    def by_function(stacks):
        names = [f"kept_{kind}" for kind in KEPT] + [f"freed_{kind}" for kind in FREED] + [
            "trimmed_mmap", "only_reserved", "refused", "leak_some", "churn"]
        totals = {name: stacks.holding("_start", "main", name).total() for name in names}
        return {name: total for name, total in totals.items() if total}

    # A new thread allocates a little.
    kept = {f"kept_{kind}": each for kind in KEPT} | {"leak_some": pytest.approx(streamed, rel=0.1)}
    assert by_function(collapsed()) == kept | {
        f"freed_{kind}": pytest.approx(each, rel=0.02) for kind in FREED} | {
        "trimmed_mmap": 4 * each, "churn": pytest.approx(4 * streamed, rel=0.1)}
    leaks = by_function(collapsed("--leak"))
    assert leaks.pop("freed_by_another_thread", 0) < 0.02 * each
    assert leaks == kept | {"trimmed_mmap": each}
    assert not collapsed("-e", "nativeleak-unconfirmed")


def test_an_exception_passes_through_a_probed_operator_new(start):
    """A uretprobe there would end the program."""
    harness.run([harness.need_program("g++"), "-x", "c++", "-o", "throwing", "-"], input="""
        #include <stdio.h>
        #include <sys/resource.h>
        #include <new>
        char *volatile sink;
        int main() {
            rlimit space = {64L << 30, 64L << 30};
            setrlimit(RLIMIT_AS, &space);
            for (puts("ready"); fflush(stdout), getchar() != EOF;)
                try { sink = new char[128L << 30]; } catch (std::bad_alloc &) { puts("caught"); }
        }""")
    program = start(["./throwing"], **preloading("libjemalloc.so.2"))

    def throw():
        program.send()
        program.expect("caught")

    with probing(program, throw):
        throw()
    assert collapsed().holding("main", "operator new.*") and not collapsed("--leak")


def test_a_launched_program_is_probed_and_leaks_what_it_has_at_its_exit(start):
    collector = start([harness.ASPROF, "record", "-e", "nativemem", "--", ALLOCATING])

    def is_probed():
        collector.send("touch")
        return bool(collapsed("-e", "nativemem"))

    wait_until(is_probed, "the program has its breakpoints")
    collector.send("kinds")
    each = int(collector.expect(r"done (\d+)")[1])
    collector.send("exit")
    assert collector.wait() == 0
    assert "probed a moment late" in collector.output
    kept = collapsed("--leak")
    assert kept.holding("kept_malloc").total() == each and not kept.holding("freed_malloc")


def test_a_flood_is_slowed_within_the_bound_and_its_freed_blocks_never_leak(start):
    """The manual allows about a second for a burst, and a third of the speed after that."""
    program = start([ALLOCATING])
    alone = flood_rate(program, "flood 0.2")
    with probing_allocating(program) as collector:
        flood_rate(program, "flood 1.2")
        assert flood_rate(program, "flood 1.5") > alone / 3
    assert re.search(r"breakpoints were off for \d+% of the time", collector.output)
    assert "breakpoints were off" in asprof("report").stderr

    def of_the_flood(stacks):
        return stacks.holding("flood").where(lambda stack: "leak_more" not in stack)

    assert of_the_flood(collapsed()).total() > 0
    assert not of_the_flood(collapsed("--leak"))
    assert collapsed("-e", "nativeleak-unconfirmed").holding("flood", "leak_more")
    assert "-e nativeleak-unconfirmed" in asprof("report", "--leak").stderr


def test_other_processes_and_forked_children_keep_their_speed(start):
    """A breakpoint makes this loop some thirty times as slow, or more."""
    program, bystander = start([ALLOCATING]), start([ALLOCATING])
    alone = flood_rate(bystander, "flood 0.15")
    with probing_allocating(program):
        assert flood_rate(bystander, "flood 0.15") > alone / 4
        assert flood_rate(program, "fork") > alone / 4


def test_a_killed_collector_leaves_no_breakpoint(start):
    program = start([ALLOCATING])
    alone = flood_rate(program, "flood 0.2")
    collector = start([harness.ASPROF, "record", "-e", "nativemem", "--probe-time", 100,
                       "-p", program.pid], ready=None)
    wait_until(lambda: flood_rate(program, "flood 0.02") < alone / 4, "it is probed")
    collector.kill()
    wait_until(lambda: flood_rate(program, "flood 0.1") > alone / 4, "it has its speed back")


def test_a_program_without_the_symbol_malloc_is_refused(start):
    Path("wait.c").write_text(
        '#include <unistd.h>\nint main() { write(1, "ready\\n", 6); pause(); }')
    harness.run([harness.need_program("gcc"), "-w", "-static", "-s", "-o", "wait", "wait.c"])
    program = start(["./wait"])
    began = time.monotonic()
    result = asprof("record", "-e", "nativemem", "-p", program.pid, "-d", 120, status=1)
    assert "has no function malloc" in result.stderr and time.monotonic() - began < 60


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_nativelock_splits_waits_as_the_program_does_and_leaves_out_all_others(compiler, start):
    harness.run([harness.need_program(compiler), "-O2", "-fno-optimize-sibling-calls", "-pthread",
                 "-o", "locks", harness.ROOT / "tests/workloads/native_locks.c"])
    program = start(["./locks"])
    with recording(program, "-e", "nativelock"):
        program.send()
        waited = list(map(int, program.expect(r"waited (.*)")[1].split()))
    stacks = collapsed("--total")
    for expected, (caller, leaf) in zip(waited, [
            ("wait_for_mutex", "mutex_lock"), ("wait_with_deadline", "mutex_timedlock"),
            ("wait_to_read", "rwlock_rdlock"), ("wait_to_write", "rwlock_wrlock")]):
        own = stacks.holding("main", caller)
        assert own.total() == pytest.approx(expected, rel=0.1)
        assert all(f"pthread_{leaf}" in stack[-1] or compiler != "gcc" for stack in own)
    assert not stacks.holding("wait_for_no_lock") and not stacks.holding(".*sleep.*")
    assert not info()["lost_by_cause"]
