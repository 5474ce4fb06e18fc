"""Stalls in our JFR files, and the pauses in the JDK's."""

import json
import re
from pathlib import Path

import pytest

from harness import asprof, collapsed, find_jdk, run
from jfr_files import Chunk
from jfr_layout import Layout
from synthetic import CLASS, MARKER, MS, START, Frame, Sample, java, write_recording

pytestmark = pytest.mark.quick

STUB = 3
MAIN, POST, AUDIT = java("app/Main.main"), java("app/Ledger.post"), java("app/Audit.write")
TRUNCATED = Frame("[truncated]", kind=MARKER)
FAIR = "java.util.concurrent.locks.ReentrantLock$FairSync"


def stall(ms, cause, detail=None, blamed=None, waiter=(), blame=(), count=1):
    parts = {"stall": cause, "about": detail, "blamed": blamed}
    dividers = [Frame(f"[{key}: {text}]", kind=STUB) for key, text in parts.items() if text]
    return Sample((*waiter, *dividers, *blame), count, count * ms * MS, "stalls", state="sleeping",
                  tid=102 if waiter else 0, thread="req" if waiter else "all threads",
                  time=START + ms * MS, observed=ms * MS)


STALLS = [
    Sample((MAIN,), thread="auditor", tid=103),
    stall(11, "gc", "G1CollectFull", "auditor", blame=(MAIN, AUDIT)),
    stall(12, "safepoint", "ThreadDump", "Attach Listener"),
    stall(13, "time-to-safepoint", None, "auditor", blame=(TRUNCATED, AUDIT)),
    stall(14, "lock", "app.Ledger", "auditor", (MAIN, POST), (MAIN, AUDIT)),
    stall(15, "lock", FAIR, None, (TRUNCATED, POST)),
    stall(16, "preempted", "pid 7", "gzip", (MAIN,), count=3),
    stall(17, "io", waiter=(MAIN, Frame("fsync", "libc.so.6"))),
    Sample((Frame("[lost]", kind=MARKER),), 2, 0, "stalls"),
]


def report(path):
    return json.loads(asprof("report", path, "-o", "stalls", "--json").stdout)


def print_events(jdk, path, types):
    printed = run([jdk.tool("jfr"), "-J-XX:TieredStopAtLevel=1", "print", "--json", "--events",
                   types, path]).stdout
    return [(each["type"], each["values"]) for each in json.loads(printed)["recording"]["events"]]


def nanoseconds(duration):
    return round(float(duration[2:-1]) * 1e9)


def test_stalls_read_back_as_they_were():
    asprof("report", write_recording(STALLS), "-f", "out.jfr")
    assert len(report("out.jfr")["episodes"]) == 7
    assert report("out.jfr") == report("asprof.data")
    options = "-e", "stalls", "--total", "-t", "-a"
    assert collapsed("out.jfr", *options) == collapsed(*options)
    assert "it has: cpu, stalls\n" in asprof("report", "out.jfr", "-e", "lock", status=1).stderr


def test_the_jdk_finds_stalls_under_its_own_types(any_jdk):
    def name(value):
        return value and (value["osName"] if "osName" in value else value["name"])

    def methods(stack):
        return [frame["method"]["name"] for frame in stack["frames"]]

    asprof("report", write_recording(STALLS), "-f", "out.jfr")
    events = {(kind, nanoseconds(values["duration"]) // MS): values
              for kind, values in print_events(any_jdk, "out.jfr", "*") if "duration" in values}
    assert set(events) == {
        ("jdk.GCPhasePause", 11), ("jdk.ExecuteVMOperation", 11), ("jdk.ExecuteVMOperation", 12),
        ("jdk.SafepointStateSynchronization", 13), ("jdk.JavaMonitorEnter", 14),
        ("jdk.ThreadPark", 15), *(("asprof.Stall", ms) for ms in (0, *range(11, 18)))}
    dump = events["jdk.ExecuteVMOperation", 12]
    assert (dump["operation"], dump["safepoint"]) == ("ThreadDump", True)
    assert name(dump["caller"]) == "Attach Listener"
    enter = events["jdk.JavaMonitorEnter", 14]
    assert (name(enter["monitorClass"]), name(enter["eventThread"])) == ("app/Ledger", "req")
    assert (name(enter["previousOwner"]), enter["previousOwner"]["osThreadId"]) == ("auditor", 103)
    assert methods(enter["stackTrace"]) == ["post", "main"]
    assert methods(events["asprof.Stall", 14]["blamedStackTrace"]) == ["write", "main"]
    assert events["asprof.Stall", 17]["cause"] == "io"


def test_a_wait_that_is_in_lock_and_in_stalls_is_one_monitor_event():
    wait = Sample((MAIN, POST, Frame("app/Ledger", kind=CLASS)), weight=14 * MS, event="lock")
    asprof("report", write_recording([*STALLS, wait]), "-f", "out.jfr")
    layout = Layout("out.jfr")
    assert [each["duration"] for each in layout.of_type("jdk.JavaMonitorEnter")] == [14 * MS]
    assert not layout.of_type("jdk.ThreadPark")
    assert report("out.jfr") == report("asprof.data")


def pause_chunk():
    timed = "duration:long safepointId:long"
    return Chunk(jdk_SafepointBegin=timed, jdk_SafepointEnd=timed, jdk_GCPhasePause="duration:long",
                 jdk_ExecuteVMOperation=timed + " operation:*Text safepoint:boolean caller:*Thread",
                 jdk_JavaExceptionThrow="")


def test_the_events_of_one_pause_become_one_stall():
    first, second = pause_chunk(), pause_chunk()

    def operation(chunk, ticks, length, number, text, at_safepoint=1):
        chunk.add("jdk.ExecuteVMOperation", [], length, number, chunk.text(text), at_safepoint,
                  chunk.thread, ticks=ticks)

    first.add("jdk.SafepointBegin", [], 100, 1, ticks=1000)
    first.add("jdk.GCPhasePause", [], 8000, ticks=1300)
    operation(first, 1200, 9000, 1, "HeapDumper")
    first.add("jdk.SafepointEnd", [], 50, 1, ticks=10250)
    # The next pause follows at once.
    first.add("jdk.SafepointBegin", [], 10, 2, ticks=10310)
    operation(first, 10330, 480, 2, "Deoptimize")
    operation(first, 20000, 30000, 0, "HandshakeAllThreads", at_safepoint=0)
    # The operation of this one was below the threshold.
    first.add("jdk.SafepointBegin", [], 40000, 3, ticks=100000)
    first.add("jdk.GCPhasePause", [], 900, ticks=140100)
    first.add("jdk.SafepointBegin", [], 20, 4, ticks=200000)
    operation(second, 200030, 70, 4, "JFRCheckpoint")
    second.set("jdk.ExecuteVMOperation", threshold="10 ms")
    second.add("jdk.JavaExceptionThrow", "fail", ticks=300000)
    Path("two.jfr").write_bytes(first.bytes() + second.bytes())
    assert [(each["duration_ns"] // 1000, each["cause"], each["detail"], each["blamed_thread"])
            for each in report("two.jfr")["episodes"]] == [
        (41000, "time-to-safepoint", None, None), (9300, "gc", "HeapDumper", "worker"),
        (500, "safepoint", "Deoptimize", "worker"), (100, "safepoint", "JFRCheckpoint", "worker")]
    assert asprof("report", "-o", "stalls", "two.jfr").stdout.startswith(
        "4 stalls in 10 s (only the JVM's pauses; those under 10 ms may be missing)\n")
    assert collapsed("two.jfr") == {("App.fail",): 1}


@pytest.mark.parametrize("version, collector", [(8, "Parallel"), (11, "G1"), (25, "Serial")])
def test_flight_recorders_pauses_are_those_of_the_jvms_log(version, collector):
    logging = "-XX:+PrintGCApplicationStoppedTime" if version == 8 else "-Xlog:safepoint"
    output = run(find_jdk(version).java(
        f"-XX:+Use{collector}GC", logging, "-XX:TieredStopAtLevel=1",
        "-XX:StartFlightRecording=settings=profile,filename=own.jfr", "Holdups", "fill"),
        input="gc\ngc\n").stdout
    commands = output.split("ready\n")[1].split("done\n")[:2]
    logged = [max([int(total) for total in re.findall(r"Total: (\d+) ns", text)] +
                  [float(total) * 1e9 for total in re.findall(r"stopped: ([\d.]+) seconds", text)])
              for text in commands]
    pauses = sorted(report("own.jfr")["episodes"], key=lambda each: each["time"])
    asked = [each for each in pauses
             if each["blamed_thread"] == "housekeeper" and each["cause"] == "gc"]
    assert len(asked) == 2
    events = print_events(find_jdk(25), "own.jfr", "jdk.ExecuteVMOperation,jdk.SafepointBegin")
    events = [values for _, values in events if values.get("safepoint", True)]
    operations = [values for values in events
                  if (values.get("caller") or {}).get("osName") == "housekeeper"
                  and "Revoke" not in values["operation"]]
    assert len(operations) == 2
    stopping = {values["safepointId"]: nanoseconds(values["duration"]) for values in events
                if "operation" not in values}
    for pause, total, operation in zip(asked, logged, operations):
        # The log's pause ends when the threads have been woken, which can cost the VM thread its
        # CPU. It begins within jdk.SafepointBegin, once the collector's threads have stopped.
        lead = max(MS, stopping[operation["safepointId"]])
        assert total / 2 < pause["duration_ns"] < total + lead
        assert nanoseconds(operation["duration"]) <= pause["duration_ns"]
    assert len(pauses) == len({values["safepointId"] for values in events})
