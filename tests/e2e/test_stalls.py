"""`stalls` and its report. It names neighbours, so each test has a PID namespace of its own."""

import contextlib
import json
import os
import re
import time
from datetime import datetime
from pathlib import Path

import pytest

import harness
import limits
from agent_harness import wait_until
from fuse_mount import freeze, mount
from harness import asprof, find_jdk
from namespace import words
from recorder import KNOWN_CALLS

pytest_plugins = ["namespace"]

MS = 1_000_000
WAITERS = ["req-0", "req-1", "req-2"]


class Holdups:
    """The workload of that name, in `host`."""

    def __init__(self, host, jdk, *flags, first=(), runner=()):
        self.host, self.log = host, Path("jvm.log")
        os.mkfifo("commands")
        self.log.touch()
        command = words(*runner, *jdk.java(*flags, "Holdups", *first))
        self.pid = int(host.run(f"{command} <>commands >{self.log} 2>&1 & echo $!"))
        wait_until(lambda: "ready" in self.log.read_text(), "the JVM is ready")

    def run(self, command):
        """Returns what it printed."""
        begin = len(self.log.read_text())
        Path("commands").write_text(f"{command}\n")
        wait_until(lambda: "done\n" in self.log.read_text()[begin:], f"it has done {command}")
        return self.log.read_text()[begin:]

    @contextlib.contextmanager
    def recording(self, *options):
        with self.host.recording("-p", self.pid, "-e", "stalls", *options) as collector:
            wait_until(lambda: any(each["java"] for each in harness.info()["processes"]),
                       "the collector knows the JVM")
            yield collector


def episodes(*causes):
    found = json.loads(asprof("report", "-o", "stalls", "--json").stdout)["episodes"]
    return [each for each in found if each["cause"] in causes]


def pause_logging(version):
    return "-XX:+PrintGCApplicationStoppedTime" if version == 8 else "-Xlog:safepoint"


def logged_pauses(text):
    return ([int(total) for total in re.findall(r"Total: (\d+) ns", text)] +
            [float(total) * 1e9 for total in re.findall(r"were stopped: ([\d.]+) seconds", text)])


def assert_pauses_are_the_logs(text):
    ours = [each["duration_ns"] for each in episodes("gc", "safepoint", "time-to-safepoint")]
    for logged in logged_pauses(text):
        if logged > 12 * MS:
            nearest = min(ours, key=lambda each: abs(each - logged), default=0)
            assert nearest == pytest.approx(logged, rel=0.1, abs=2 * MS), text
            ours.remove(nearest)


@pytest.mark.checkered
@pytest.mark.parametrize("collector", ["G1", "Serial", "Parallel"])
def test_a_collection_has_the_logs_length_and_names_who_asked(host, jdk, collector):
    jvm = Holdups(host, jdk, f"-XX:+Use{collector}GC", pause_logging(jdk.version), first=["fill"])
    with jvm.recording():
        began = time.time()
        log = jvm.run("gc")
        ended = time.time()
    assert max(logged_pauses(log)) > 12 * MS
    assert_pauses_are_the_logs(log)
    pause = episodes("gc")[0]
    assert (pause["thread"], pause["blamed_thread"]) == ("all threads", "housekeeper")
    assert pause["blamed_stack"][-3:] == [
        "Holdups.evictAll", "java.lang.System.gc", "java.lang.Runtime.gc"]
    assert began - 0.01 < datetime.fromisoformat(pause["time"]).timestamp() < ended
    assert re.search(r'\d\d:\d\d:\d\d.\d+ +[\d.]+ m?s  gc +all threads +(\w+, )?asked for by '
                     r'"housekeeper" in Holdups.evictAll > java.lang.System.gc\n',
                     asprof("report").stdout)


@pytest.mark.parametrize("version, collector", [(21, "Shenandoah"), (25, "Z")])
def test_a_concurrent_collection_is_no_pause(host, version, collector):
    jvm = Holdups(host, find_jdk(version), f"-XX:+Use{collector}GC", pause_logging(version),
                  first=["fill"])
    with jvm.recording():
        jvm.run("gc")
    logged = logged_pauses(jvm.log.read_text())
    ours = episodes("gc", "safepoint", "time-to-safepoint")
    assert len(logged) >= 3
    assert sum(each["duration_ns"] for each in ours) <= sum(logged) * 1.1


@pytest.mark.checkered
@pytest.mark.parametrize("collector", ["Serial", "Parallel"])
def test_a_counted_loop_is_blamed_for_holding_up_a_safepoint(host, jdk, collector):
    jvm = Holdups(host, jdk, f"-XX:+Use{collector}GC", "-Xbatch", "-XX:-TieredCompilation",
                  pause_logging(jdk.version), first=["warm"])
    with jvm.recording():
        logs = []
        wait_until(lambda: logs.append(jvm.run("loop")) or
                   max(logged_pauses(logs[-1]), default=0) > 100 * MS, "a pause is held up")
    assert_pauses_are_the_logs("".join(logs))
    pause = episodes("time-to-safepoint")[0]
    assert (pause["blamed_thread"], pause["blamed_stack"][-1]) == ("cruncher", "Holdups.crunch")


def test_a_jvm_that_has_rested_since_the_start_has_its_first_pause_blamed(host):
    """JDK 25 rests for 250 ms at a time, and the flags make that seconds. The collector is stopped,
    so BPF must have known the JVM beforehand."""
    jvm = Holdups(host, find_jdk(25), "-XX:+UseSerialGC", "-XX:+UnlockDiagnosticVMOptions",
                  "-XX:AsyncDeflationInterval=0", "-XX:ServiceThreadCleanupInterval=0",
                  pause_logging(25), first=["fill"])
    time.sleep(1)
    with jvm.recording() as collector:
        host.run(f"kill -STOP {collector}")
        log = jvm.run("gc")
        host.run(f"kill -CONT {collector}")
    assert max(logged_pauses(log)) > 12 * MS
    assert_pauses_are_the_logs(log)
    assert episodes("gc")[0]["blamed_thread"] == "housekeeper"


def assert_waits_are_blamed(printed, lock_class, *holding):
    waited = {name: int(length) for name, length in re.findall(r"(req-\d) (\d+)", printed)}
    waits = [each for each in episodes("lock")
             if each["detail"] == lock_class and each["duration_ns"] > 200 * MS]
    assert sorted(each["thread"] for each in waits) == WAITERS
    # One may have had to wait for a CPU on its way into the lock's queue.
    assert max(each["duration_ns"] for each in waits) > 295 * MS
    for wait in waits:
        assert wait["duration_ns"] < waited[wait["thread"]]
        assert "Holdups.post" in wait["stack"] and wait["blamed_thread"] == "auditor", wait
        assert set(holding) <= set(wait["blamed_stack"]), wait


@pytest.mark.quick
@pytest.mark.threaded
def test_waiters_blame_the_holder_and_its_sleep_and_idle_threads_are_no_stall(host, jdk):
    jvm = Holdups(host, jdk, first=["idle"])
    with jvm.recording():
        jvm.run("idle")
        for_monitor, for_lock = jvm.run("monitor"), jvm.run("lock")
    assert_waits_are_blamed(for_monitor, "Holdups$Ledger", "Holdups.audit")
    assert_waits_are_blamed(for_lock, "java.util.concurrent.locks.ReentrantLock$NonfairSync",
                            "Holdups.audit")
    assert {each["thread"] for each in episodes("lock")} == set(WAITERS)
    assert 'Holdups$Ledger, held by "auditor" in Holdups.audit > [sleep]\n' in asprof(
        "report").stdout


def test_without_the_agent_short_waits_for_monitors_still_have_their_holder(host, any_jdk):
    jvm = Holdups(host, any_jdk)
    with jvm.recording("-e", "lock", "--java", "outside"):
        printed = jvm.run("monitor") + jvm.run("lock")
    waited = sum(map(int, re.findall(r"req-\d (\d+)", printed)))
    held = harness.collapsed("--by-holder", "--total").holding("Holdups.audit").total()
    assert 0.6 * waited < held <= waited


def test_lock_can_be_read_by_holder(host, any_jdk):
    jvm = Holdups(host, any_jdk)
    with jvm.recording("-e", "lock"):
        wait_until(lambda: [each["java"] for each in harness.info()["processes"]] == ["agent"],
                   "the agent serves")
        jvm.run("monitor")
        jvm.run("lock")
    by_waiter = harness.collapsed("-e", "lock", "--total")
    by_holder = harness.collapsed("--by-holder", "--total", "-t")
    assert by_holder.total() == by_waiter.total() > 1000 * MS
    for lock_class in r"Holdups\$Ledger", r".*ReentrantLock\$NonfairSync":
        assert (by_holder.holding(r"\[auditor]", "Holdups.audit", lock_class).total() >=
                0.9 * by_waiter.holding("Holdups.post", lock_class).total() > 0)


def test_a_holder_that_computes_is_blamed_though_only_the_waiters_are_chosen(host):
    jvm = Holdups(host, find_jdk(25), "-XX:+UseZGC")
    with jvm.recording("--thread", "req-*"):
        printed = jvm.run("busy-holder")
    assert_waits_are_blamed(printed, "Holdups$Ledger", "Holdups.compute")
    assert {each["thread"] for each in episodes("lock", "preempted")} == set(WAITERS)


def test_waits_that_never_end_last_the_whole_recording(host, any_jdk):
    pid = host.start(words("exec", *any_jdk.java("Stuck")))
    host.run(words(harness.ASPROF, "record", "-p", pid, "-e", "stalls", "-d", 1))
    waits = episodes("lock")
    owners = {each["thread"]: each["blamed_thread"].split()[0]
              for each in waits if each["blamed_thread"]}
    assert {each["thread"] for each in waits} == {
        "monitor-a", "monitor-b", "lock-c", "lock-d", *WAITERS}
    assert (owners["lock-c"], owners["lock-d"], owners["req-2"]) == ("lock-d", "lock-c", "auditor")
    for name in "lock-c", "lock-d", "req-2":
        [wait] = [each for each in waits if each["thread"] == name]
        assert wait["duration_ns"] == pytest.approx(
            harness.info()["duration_seconds"] * 1e9, rel=0.1)
    assert "\x1b" not in asprof("report").stdout


@pytest.mark.checkered
def test_a_busy_neighbour_on_the_same_cpu_is_named(host, jdk):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    jvm = Holdups(host, jdk, runner=[*pinned, "nice", "-n", 10])
    with jvm.recording():
        neighbour = host.start(f"echo ready; exec {words(*pinned, KNOWN_CALLS, 'spin', 600)}")
        # Other tests' processes share that CPU too.
        wait_until(lambda: jvm.run("compute") and ("known_calls", f"pid {neighbour}") in {
            (each["blamed_thread"], each["detail"]) for each in episodes("preempted")},
            "it is named")
    waits = [each for each in episodes("preempted") if each["thread"] == "worker"]
    assert sum(each["duration_ns"] for each in waits) > 500 * MS
    assert any("Holdups.compute" in each["stack"] for each in waits)


@pytest.mark.checkered
def test_a_used_up_quota_is_named(host, jdk):
    jvm = Holdups(host, jdk)
    with limits.cgroup("cpu") as group:
        host.run(f"echo {jvm.pid} >{words(group.folder / 'cgroup.procs')}")
        with jvm.recording():
            quota = group.folder / ("cpu.max" if group.version == 2 else "cpu.cfs_quota_us")
            quota.write_text("5000")
            jvm.run("compute")
    waits = [each for each in episodes("throttled") if each["thread"] == "worker"]
    assert sum(each["duration_ns"] for each in waits) > 600 * MS
    assert re.search("throttled +the cgroup's CPU quota was used up\n", asprof("report").stdout)


def test_waiting_for_a_disk_has_its_kernel_frames(host, any_jdk):
    if "tmpfs" in harness.run(["stat", "-f", "-c", "%T", "."]).stdout:
        pytest.skip("this folder is on no disk")
    jvm = Holdups(host, any_jdk)
    with jvm.recording("--stalls", "1ms"):
        wait_until(lambda: jvm.run("save") and saving(), "a write has had to wait")
    for wait in saving():
        assert "Holdups.save" in wait["stack"] and "schedule" in wait["stack"][-1], wait


def saving():
    return [each for each in episodes("io") if each["thread"] == "saver"]


def test_a_page_fault_and_another_wait_in_the_kernel_are_found_in_a_native_program(host):
    server = mount(host, "slow")
    pid = host.start(words("exec", harness.WORKLOADS / "held_up", "slow/1"))
    freeze(host, server)
    with host.recording("-p", pid, "-e", "stalls"):
        host.run(f"kill -USR1 {pid}")
        wait_until(lambda: host.run(f"cat /proc/{pid}/syscall").startswith("-1"), "it waits")
        host.run(f"sleep 0.1; kill -CONT {server}; wait {pid}")
    for cause, function in ("page-fault", "touch"), ("kernel", "lend_memory"):
        longest = episodes(cause)[0]
        assert function in longest["stack"] and longest["duration_ns"] > 95 * MS, longest


def test_a_pause_for_another_operation_is_no_collection(host, any_jdk):
    jvm = Holdups(host, any_jdk, "-Xlog:safepoint", first=["dive"])
    with jvm.recording():
        log = jvm.run("dump")
    assert max(logged_pauses(log)) > 12 * MS
    assert_pauses_are_the_logs(log)
    pause = episodes("safepoint")[0]
    assert pause["blamed_thread"] == "watcher" and "Holdups.dumpAll" in pause["blamed_stack"]


def test_what_it_cannot_see_is_said(host, any_jdk):
    jvm = Holdups(host, any_jdk, "-XX:-UsePerfData")
    printed = host.run(words(harness.ASPROF, "record", "-p", jvm.pid, "--stalls", "1s", "-d", 1.5))
    assert "stalls leaves out its pauses; start it without -XX:-UsePerfData" in printed
    assert asprof("report", "-o", "stalls").stdout.startswith("0 stalls of 1 s or more in ")
    host.run(words(harness.ASPROF, "record", "-p", jvm.pid, "-d", 0.1))
    assert "record with -e stalls" in asprof("report", "-o", "stalls", status=1).stderr
