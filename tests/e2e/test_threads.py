"""`threads`: a thread dump from outside, held against jstack."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

import harness
import procfs
from agent_harness import use_cpu, wait_until
from harness import asprof
from namespace import words
from recorder import AS_NOBODY, KNOWN_CALLS
from thread_dumps import deadlocks, dump, frames, java_views, jstack_views, named

pytestmark = pytest.mark.usefixtures("root")
pytest_plugins = ["shop"]

BOTH_DEADLOCKS = [["lock-c", "lock-d"], ["monitor-a", "monitor-b"]]
AUDITOR = "auditor \x1b[31m\nDeadlock"


@contextlib.contextmanager
def stopped(process):
    os.kill(process.pid, signal.SIGSTOP)
    wait_until(lambda: procfs.is_stopped(process.pid), "all its threads have stopped")
    yield
    os.kill(process.pid, signal.SIGCONT)


def assert_all_is_seen(threads):
    assert deadlocks(threads) == BOTH_DEADLOCKS
    for name in "req-0", "req-1", "req-2":
        waits = named(threads, name)["waits"]
        assert (waits["class"], waits["owner"]["name"]) == ("Stuck$Ledger", AUDITOR)
    spinner = frames(named(threads, "spinner"))
    assert (spinner[0], spinner[-1]) == ("java.lang.Thread.run", "Stuck.spin")


@pytest.mark.quick
def test_a_stopped_jvm_shows_both_deadlocks_and_all_that_jstack_shows_later(jdk, start):
    jvm = start(jdk.java("Stuck"))
    wait_until(lambda: (main := named(dump(jvm.pid), "main"))["state"] == "TIMED_WAITING"
               and not main["running"], "the main thread sleeps")
    with stopped(jvm):
        threads = dump(jvm.pid)
    assert threads["stopped"]
    assert_all_is_seen(threads)
    assert {each["tid"] for each in threads["threads"]} >= {jvm.pid, named(threads, "main")["tid"]}
    ours, theirs = java_views(threads), jstack_views(jdk, jvm.pid)
    started = [each["id"] for each in threads["threads"]
               if any(name.startswith("Stuck.") for name in frames(each))]
    assert len(started) == 11
    assert {id: ours[id] for id in started} == {id: theirs[id] for id in started}


@pytest.mark.parametrize("version, flags", [
    (8, "-XX:-UseCompressedOops -XX:BiasedLockingStartupDelay=0"), (17, "-XX:+UseZGC"),
    (21, "-XX:+UnlockExperimentalVMOptions -XX:LockingMode=2 -XX:+UseZGC"), (25, "-XX:+UseZGC"),
    (25, "-XX:LockingMode=1"), (25, "-XX:+UseShenandoahGC -XX:+UseCompactObjectHeaders")])
def test_owners_are_found_with_every_kind_of_locking_and_of_heap(version, flags, start):
    jvm = start(harness.find_jdk(version).java(*flags.split(), "Stuck"))
    assert_all_is_seen(dump(jvm.pid))


@pytest.mark.threaded
def test_the_text_opens_with_the_deadlocks_and_has_all_kinds_of_frame(any_jdk, start):
    jvm = start(any_jdk.java("Stuck"))
    text = asprof("threads", "-p", jvm.pid).stdout
    heading, *paragraphs = text.split("\n\n")
    assert re.match(rf"Threads of Stuck \(pid {jvm.pid}\), JDK .*\nJava .* 5 blocked", heading)
    assert re.findall(r'^Deadlock of "(.*)" #\d+ and "(.*)" #', text, re.MULTILINE) == [
        ("monitor-a", "monitor-b"), ("lock-c", "lock-d")]
    assert len(re.findall("^Deadlock", text, re.MULTILINE)) == 2 and "\x1b" not in text
    assert re.fullmatch(r'Locks with the most waiters:\n +3 waiting for Stuck\$Ledger <0x\w+>, '
                        r'held by "auditor .*" #\d+\n +at Stuck.audit\(Stuck.java:\d+\)',
                        paragraphs[2])
    [receiver] = [each for each in paragraphs if each.startswith('"receiver"')]
    assert re.match(r'"receiver" #\d+ tid=\d+ WAITING\n'
                    r" +waiting for a notify on Stuck\$Mailbox <0x\w+>\n"
                    r" +kernel: .*futex.*\n"
                    r" +native: .*pthread_cond_wait.* < JVM_MonitorWait\n"
                    r" +at java.lang.Object.wait0?\(Native Method\)\n", receiver), receiver
    assert re.search(r'^"spinner" .* RUNNABLE \(running\)$', text, re.MULTILINE)
    assert "bpf_prog" not in text


def test_two_thousand_threads_in_a_pid_namespace_are_all_whole(any_jdk, start):
    script = f"{harness.OWN_COUNTERS} && exec {words(*any_jdk.java('Stuck', 2000))}"
    outer = start([*harness.NEW_PID_NAMESPACE, "sh", "-c", script])
    threads = dump(int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text()))
    assert_all_is_seen(threads)
    sleepers = [each for each in threads["threads"] if each["name"].startswith("sleeper-")]
    assert len(sleepers) == 2000
    assert {frames(each)[0] for each in sleepers} == {"java.lang.Thread.run"}


def test_without_root_a_user_gets_the_dump_of_an_own_jvm(any_jdk, users_folder, start):
    for path in harness.WORKLOADS.glob("Stuck*.class"):
        shutil.copy(path, ".")
    jvm = start([*AS_NOBODY, any_jdk.tool("java"), "-XX:+PerfDisableSharedMem", "Stuck"])
    threads = json.loads(
        harness.run([*AS_NOBODY, "./asprof-sys", "threads", "-p", jvm.pid, "--json"]).stdout)
    assert deadlocks(threads) == BOTH_DEADLOCKS
    assert "Stuck.receive" in frames(named(threads, "receiver"))
    # Whether a user may sample is the host's choice.
    spinner = named(threads, "spinner")
    assert "Stuck.spin" in frames(spinner) or frames(spinner, "marker") == ["[incomplete: running]"]


def test_threads_that_take_turns_at_their_locks_are_no_deadlock(any_jdk, start):
    jvm = start(any_jdk.java("Turns"))
    use_cpu(jvm, 0.2)
    waits = 0
    for _ in range(4):
        threads = dump(jvm.pid)
        assert threads["deadlocks"] == []
        for thread in threads["threads"]:
            kind = (thread["waits"] or {}).get("kind")
            if thread["name"].startswith("turns-") and kind:
                waits += 1
                assert ("Turns.lock" if kind == "park" else "Turns.enter") in frames(thread), thread
    assert waits > 0


def test_it_agrees_with_jstack_on_a_tomcat_whose_requests_hang(shop):
    with shop.loaded(["/search", "/item"], 2):
        shop.serve(100)
    pid = shop.process.pid
    with contextlib.ExitStack() as stack:
        for path in ["/audit", "/export"] * 4:
            client = stack.enter_context(socket.create_connection(("127.0.0.1", shop.port)))
            client.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        wait_until(lambda: sum(bool(view[3]) for view in java_views(dump(pid)).values()) == 6,
                   "six requests wait for a lock")
        theirs = jstack_views(harness.find_jdk(17), pid)
        threads = dump(pid)
    ours = java_views(threads)
    workers = [each["id"] for each in threads["threads"] if "-exec-" in each["name"]]
    assert len(workers) >= 100 and sum(bool(theirs[id][3]) for id in workers) == 6
    assert {id: ours[id] for id in workers} == {id: theirs[id] for id in workers}


def test_what_is_no_jvm_is_refused(start):
    native = start([KNOWN_CALLS, "calls", 0])
    assert "is no JVM" in asprof("threads", "-p", native.pid, status=1).stderr
    assert "name one JVM" in asprof("threads", status=2).stderr
    assert "name one JVM" in asprof("threads", "-p", f"{native.pid},{native.pid}", status=2).stderr
