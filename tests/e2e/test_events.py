"""The events other than cpu. Those that come from the agent are in test_agent_events.py."""

import re
import time
from pathlib import Path

import pytest

import harness
import procfs
from agent_harness import is_serving, use_cpu, wait_until
from harness import asprof, collapsed, info
from recorder import KNOWN_CALLS, await_probes, now, recording

pytestmark = pytest.mark.usefixtures("root")


def switches_of_parked_threads(pid):
    counts = {}
    for task, status in procfs.threads(pid, "status").items():
        if status.startswith("Name:\tparked-"):
            counts[task.name] = re.findall(r"ctxt_switches:\t(\d+)", status)
    return counts


def test_wall_shows_two_thousand_parked_threads_and_wakes_none(any_jdk, start):
    jvm = start(any_jdk.java("Waiting", 2000, 1000))
    time.sleep(0.5)
    before = switches_of_parked_threads(jvm.pid)
    asprof("record", "-p", jvm.pid, "-e", "wall", "-d", 3)
    assert len(before) == 2000 and switches_of_parked_threads(jvm.pid) == before

    parked = collapsed("-t", "--thread", "parked-*", "--state", "sleeping", "--total")
    assert len(parked) == 2000
    assert parked.share("java/lang/Thread.run", "Waiting.parkForGood", r".*/Unsafe\.park",
                        "Parker::park", r"futex_wait.*_\[k\]") == 1
    assert min(parked.values()) / 1e9 == pytest.approx(3, abs=0.3)
    assert Path("asprof.data").stat().st_size < 60_000


@pytest.mark.parametrize("hogs", [0, 4])
def test_wall_gives_a_thread_that_works_and_sleeps_its_elapsed_time(any_jdk, start, hogs):
    jvm = start(any_jdk.java("Waiting", 200, 1000))
    for _ in range(hogs):
        start([KNOWN_CALLS, "spin", 600])
    with recording(jvm, "-e", "wall", "-i", "10ms"):
        begin = now()
        time.sleep(5)
        end = now()

    window = ("--thread", "main", "--total", "--from", begin, "--to", end)
    main = collapsed(*window)
    assert main.total() / 1e9 == pytest.approx(5, rel=0.03)
    assert main.share("Waiting.main", "Waiting.work") == pytest.approx(0.3, abs=0.03)
    assert main.share("Waiting.main", "Waiting.rest") == pytest.approx(0.7, abs=0.03)
    assert collapsed(*window, "--state", "sleeping").share("Waiting.rest") > 0.97
    assert collapsed(*window, "--state", "running").share("Waiting.work") > 0.9
    if hogs:
        waiting_for_cpu = collapsed(*window, "--state", "runnable").holding("Waiting.work")
        assert waiting_for_cpu.total() > 0.2 * main.holding("Waiting.work").total()


@pytest.mark.parametrize("mode", ["outside", "agent"])
def test_wall_walks_blocked_java_threads_of_every_jdk(jdk, start, mode):
    jvm = start(jdk.java("Waiting", 3, 100))
    asprof("record", "-p", jvm.pid, "-e", "wall,cpu", "--java", mode, "-d", "0.5s")
    assert collapsed("-e", "wall", "--thread", "parked-*").share(
        "java/lang/Thread.run", "Waiting.parkForGood", r"futex_wait.*_\[k\]") == 1


@pytest.mark.parametrize("version, flag", [(8, "-XX:+UseG1GC"), (17, "-XX:+UseZGC"),
                                           (17, "-XX:-UsePerfData")])
def test_wall_names_a_sleeping_thread_whose_first_copy_was_in_doubt(version, flag, start):
    """These JVMs do not tell whether they unloaded a class just after the first tick."""
    jvm = start(harness.find_jdk(version).java("-Xmx64m", flag, "UnloadedOnce"))
    with recording(jvm, "-e", "wall", "-i", "10ms", "--java", "outside"):
        wait_until(lambda: "Waiting.parkForGood" in asprof("report", "-o", "collapsed").stdout,
                   "the thread has been copied again")
    assert collapsed("--thread", "parked").share("java/lang/Thread.run", "Waiting.parkForGood") == 1
    assert bool(collapsed().holding(r"\[incomplete: code replaced\]")) == (
        "code replaced" in info()["incomplete_by_cause"])


def test_wall_counts_a_doubted_copy_that_no_other_follows(start):
    jvm = start(harness.find_jdk(17).java("-Xmx64m", "-XX:+UseZGC", "UnloadedOnce"))
    asprof("record", "-p", jvm.pid, "-d", "1", "-e", "wall", "-i", "60s", "--java", "outside")
    doubted = collapsed().holding(r"\[incomplete: code replaced\]").total()
    summary = info()
    assert summary["incomplete_by_cause"]["code replaced"] == doubted > 0
    assert summary["java_stacks"]["incomplete"] >= doubted


@pytest.mark.threaded
def test_wall_follows_native_programs_from_exec_to_exit():
    asprof("record", "-e", "wall", "-i", "10ms", "--", "sh", "-c", "sleep 0.5; exec sleep 0.5")
    stacks = collapsed("--total")
    asleep = stacks.holding(r"\[sleep pid=\d+\]", ".*nanosleep", r"hrtimer_nanosleep_\[k\]")
    assert asleep.total() / 1e9 == pytest.approx(1, abs=0.1)
    assert len({stack[0] for stack in asleep}) == 2
    assert stacks.holding(r"\[sh pid=\d+\]", r"do_wait_\[k\]").total() / 1e9 >= 0.45


@pytest.mark.quick
def test_parks_on_a_lock_add_up_to_the_known_time_and_conditions_are_left_out(jdk, start):
    jvm = start(jdk.java("LockWaits"))
    with recording(jvm, "-e", "lock", "--java", "outside"):
        jvm.send()
        waited_ns = int(jvm.expect(r"waited (\d+)")[1])
    stacks = collapsed("--total")
    on_lock = stacks.holding("LockWaits.main", "LockWaits.waitForLock", r".*/Unsafe\.park",
                             r"java/util/concurrent/locks/ReentrantLock\$NonfairSync")
    assert on_lock.total() == pytest.approx(waited_ns, rel=0.1)
    assert not stacks.holding(".*ConditionObject.*")
    assert "monitors" in info()["processes"][0]["reason"]


@pytest.mark.quick
def test_exceptions_are_counted_by_class_and_creation_site(jdk, start):
    jvm = start(jdk.java("Throwing"))
    with recording(jvm, "-e", "exceptions,cpu", "--java", "outside"):
        jvm.send()
        jvm.expect("done")
    assert dict(collapsed("-e", "exceptions").where(lambda stack: stack[0] == "Throwing.main")) == {
        ("Throwing.main", "Throwing.refuse", "Throwing$Refusal"): 60,
        ("Throwing.main", "Throwing$NoError.<init>", "java/lang/IllegalArgumentException"): 30,
        ("Throwing.main", "Throwing.divide", "java/lang/ArithmeticException"): 20,
    }


def record_known_calls(start, work, amount, *options):
    target = start([KNOWN_CALLS, work, amount])
    with recording(target, *options) as collector:
        if work == "calls":
            await_probes(collector, lambda: has_breakpoint(target.pid))
        target.send()
        target.expect("done")
    return target, collapsed("--total")


def has_breakpoint(pid):
    symbols = harness.run(["nm", KNOWN_CALLS]).stdout
    offset = int(re.search(r"(\w+) t probed_function", symbols)[1], 16)
    base = int(Path(f"/proc/{pid}/maps").read_text().split("-")[0], 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(base + offset)
        return memory.read(1) == b"\xcc"


@pytest.mark.parametrize("pages, tolerance", [(50, 0), (100_000, 0.03)])
def test_page_faults_match_the_pages_touched(start, pages, tolerance):
    _, stacks = record_known_calls(start, "faults", pages, "-e", "page-faults")
    touched = stacks.where(lambda stack: stack[-2:] == ("main", "touch_pages"))
    assert touched.total() == pytest.approx(pages, rel=tolerance)


def test_a_flood_from_a_tracepoint_is_thinned_and_keeps_its_total(start):
    _, stacks = record_known_calls(start, "syscalls", 2_000_000, "-e", "syscalls:sys_enter_getppid")
    calls = stacks.holding("main", "make_syscalls", "getppid")
    assert calls.total() == pytest.approx(2e6, rel=0.03)
    assert not stacks.holding("(bpf|perf)_.*")
    summary = info()
    assert summary["lost"] == 0
    assert summary["thinned_by_event"]["syscalls:sys_enter_getppid"] > 0.98 * stacks.total()


@pytest.mark.parametrize("calls, interval, tolerance", [(40, 1, 0), (300_000, 7, 0.03)])
@pytest.mark.quick
def test_a_uprobe_counts_calls_in_its_target_and_is_removed(start, calls, interval, tolerance):
    bystander = start([KNOWN_CALLS, "calls", 1])
    target, stacks = record_known_calls(start, "calls", calls, "-i", interval,
                                        "-e", "uprobe:known_calls:probed_function")
    assert stacks.holding("main", "make_calls", "probed_function").total() == pytest.approx(
        calls, rel=tolerance)
    assert not has_breakpoint(target.pid) and not has_breakpoint(bystander.pid)


@pytest.mark.parametrize("name, words", [("no_such_function", "has no function no_such_function"),
                                         ("in6addr_any", "has no function in6addr_any"),
                                         ("memcpy", "only picks an implementation")])
def test_a_uprobe_on_what_is_no_plain_function_is_refused(start, name, words):
    target = start([KNOWN_CALLS, "calls", 1])
    result = asprof("record", "-p", target.pid, "-e", f"uprobe:libc:{name}", status=1)
    assert words in result.stderr


def test_a_constant_among_code_gets_no_breakpoint(start):
    target = start([KNOWN_CALLS, "calls", 1])
    result = asprof("record", "-p", target.pid, "-e", "uprobe:known_calls:among_code", status=1)
    assert "has no function among_code" in result.stderr


def test_the_late_probing_of_a_new_process_is_told():
    result = asprof("record", "-e", "uprobe:libc:write", "--", "sh", "-c", "sleep 0.3; echo")
    assert "calls until then are missing" in result.stderr


@pytest.mark.parametrize("event",
                         ["syscalls:sys_enter_read", "uprobe:libc:read", "context-switches"])
def test_kernel_events_have_whole_java_stacks(any_jdk, start, event):
    reads = event != "context-switches"
    jvm = start(any_jdk.java("ZeroReader") if reads else any_jdk.java("Waiting", 0, 20))
    with recording(jvm, "-e", event):
        use_cpu(jvm, 0.1)
    stacks = collapsed("--thread", "reader*" if reads else "main")
    frames = (("java/lang/Thread.run", "ZeroReader.readZeros", "read") if reads
              else ("Waiting.main", r".*schedule.*_\[k\]"))
    assert stacks.share(*frames) > 0.95


def test_a_hardware_counter_is_recorded_or_its_absence_explained():
    result = asprof("record", "-e", "cycles", "--", KNOWN_CALLS, "spin", 0.3, status=None)
    if result.returncode == 0:
        assert collapsed().share("inner_spin") > 0.8
    else:
        assert not list(Path("/sys/bus/event_source/devices").glob("cpu*"))
        assert "offers no such counter" in result.stderr


@pytest.mark.threaded
def test_four_events_share_one_recording_and_one_jfr_file(any_jdk, start):
    jvm = start(any_jdk.java("LockWaits"))
    with recording(jvm, "-e", "cpu,wall,alloc,lock", "-i", "1ms", "--alloc", "1", "-f", "all.jfr",
                   ready=lambda: is_serving(jvm.pid)):
        jvm.send()
        jvm.expect("waited")
    for event in ("cpu", "wall", "alloc", "lock"):
        recorded = collapsed("-e", event, "--samples")
        assert recorded.total() > 0
        assert collapsed("-e", event, "--samples", "all.jfr") == recorded
    printed = harness.run([any_jdk.tool("jfr"), "print", "all.jfr"]).stdout
    for name in ("jdk.ExecutionSample", "jdk.ThreadPark", "jdk.ObjectAllocation"):
        assert name in printed
