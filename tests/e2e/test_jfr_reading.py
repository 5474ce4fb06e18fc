"""Reading JFR files that other tools wrote."""

import collections
import csv
import re
import time
from pathlib import Path

import pytest

from harness import Stacks, asprof, collapsed, find_jdk, info, need_root, need_variable, run
from jfr_files import Chunk, async_profiler_home, read_with_jdk, read_with_jfrconv

pytestmark = pytest.mark.quick

MS = 10**6
NO_STACK = "[incomplete: no stack]"

# From the JDK's event type to our event, and the field that is its weight.
EVENTS = {
    "ExecutionSample": ("cpu", None),
    "CPUTimeSample": ("cpu-time", "samplingPeriod"),
    "NativeMethodSample": ("native", None),
    "ObjectAllocationInNewTLAB": ("allocation-tlab", "tlabSize"),
    "ObjectAllocationOutsideTLAB": ("allocation-outside-tlab", "allocationSize"),
    "ObjectAllocationSample": ("allocation-sample", "weight"),
    "JavaMonitorEnter": ("monitor-blocked", "duration"),
    "ThreadPark": ("park", "duration"),
    "JavaExceptionThrow": ("exceptions", None),
    "JavaErrorThrow": ("errors", None),
    "FileRead": ("file-read", "duration"),
    "FileWrite": ("file-write", "duration"),
    "SocketRead": ("socket-read", "duration"),
    "SocketWrite": ("socket-write", "duration"),
}
UNIONS = {
    "alloc": ("allocation-tlab", "allocation-outside-tlab"),
    "io": ("file-read", "file-write", "socket-read", "socket-write"),
}


def count_and_total(path, event):
    return tuple(collapsed(path, "-e", event, measure).total()
                 for measure in ("--samples", "--total"))


def check_totals(path, expected):
    """`expected` has a count and a total, or None, by event. A duration may be 1 ns off."""
    for union, members in UNIONS.items():
        if parts := [expected[name] for name in members if name in expected]:
            expected[union] = tuple(map(sum, zip(*parts)))
    for event, (count, total) in expected.items():
        found_count, found_total = count_and_total(path, event)
        assert found_count == count, event
        if total is not None:
            assert abs(found_total - total) <= (0 if event.startswith("alloc") else count), event


def corpus():
    return Path(need_variable("PROFILE_CORPUS"))


@pytest.mark.outside
def test_public_recordings_give_the_totals_that_the_jdk_finds():
    with open(corpus() / "jfr-expected.tsv") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if "JDK 8" in row["reader"]]
    assert rows
    for name in {row["file"] for row in rows}:
        path = corpus() / name
        expected, without_stack = {}, {}
        for row in rows:
            if row["file"] != name or row["event"] == "(all events)":
                continue
            event, field = EVENTS[row["event"].rsplit(".", 1)[1]]
            if row["weight_field"].removesuffix("_ns") == (field or "-"):
                expected[event] = (int(row["count"]), field and int(row["weight_total"]))
                without_stack[event] = int(row["events_without_stack"])
        if "allocation-sample" in expected and "allocation-tlab" not in expected:
            expected["alloc"] = expected.pop("allocation-sample")
            without_stack["alloc"] = without_stack.pop("allocation-sample")
        assert asprof("info", path).stderr == ""
        check_totals(path, expected)
        for event, count in without_stack.items():
            stacks = collapsed(path, "-e", event, "--samples")
            assert stacks.holding(re.escape(NO_STACK)).total() == count, (name, event)


def stable(class_name):
    """Without the part of a hidden class's name that differs between runs."""
    return re.sub(r"(\$\$Lambda|LambdaForm\$[A-Z]+)\b.*", r"\1", class_name.replace(".", "/"))


def array_name(name):
    element = name.lstrip("[")
    dimensions = len(name) - len(element)
    if dimensions:
        names = dict(zip("ZBCSIJFD", "boolean byte char short int long float double".split()))
        element = names.get(element) or element[1:-1]
    return stable(element) + "[]" * dimensions


def expected_stack(event):
    """As `-t -a --lines` shows it."""
    marks = {"Interpreted": "_[0]", "JIT compiled": "_[j]", "Inlined": "_[i]", "Native": ""}
    frames = [f"{stable(owner)}.{name}{f':{line}' if line > 0 else ''}{marks[kind]}"
              for owner, name, line, kind in reversed(event.get("frames", []))]
    # The JDK writes an emoji in modified UTF-8, which its own reader cannot decode.
    thread = event["thread"].replace("\ufffd\ufffd", "\N{GRINNING FACE}")
    return (f"[{thread} tid={event['tid']}]",
            *(["[truncated]"] if event.get("truncated") else []),
            *(frames if "frames" in event else [NO_STACK]),
            *([array_name(event["class"])] if "class" in event else []))


def test_a_fresh_recording_gives_the_stacks_and_totals_that_the_jdk_finds(jdk):
    run(jdk.java("JfrEvents", "fresh.jfr"))
    assert Path("fresh.jfr").read_bytes().count(b"FLR\0") >= 3
    stacks = collections.defaultdict(Stacks)
    totals = collections.Counter()
    for event in read_with_jdk(jdk, "fresh.jfr"):
        name, field = EVENTS.get(event["type"].removeprefix("jdk."), (None, None))
        is_repeat = name == "exceptions" and event["frames"][0][:2] == ["java.lang.Error", "<init>"]
        if name and not is_repeat:
            stacks[name][expected_stack(event)] += 1
            totals[name] += event[field] if field else 2 * MS if name in ("cpu", "native") else 1
    assert set(stacks) >= {"cpu", "exceptions", "errors", "monitor-blocked", "park",
                           *sum(UNIONS.values(), ())}
    assert ("cpu-time" in stacks) == (jdk.version >= 25)
    assert stacks["exceptions"].holding(r"\[truncated\]")

    for name, expected in stacks.items():
        found = collapsed("fresh.jfr", "-e", name, "--samples", "-t", "-a", "--lines")
        assert (found - expected, expected - found) == ({}, {}), name
    check_totals("fresh.jfr", {name: (stacks[name].total(), totals[name]) for name in stacks})
    assert asprof("info", "fresh.jfr").stderr == ""
    Path("cut.jfr").write_bytes(Path("fresh.jfr").read_bytes()[:-1])
    # The JDK may refer to a stack that it never writes. In a cut chunk, that looks like a loss.
    left_out = re.search(r"left out: (\d+)|$", asprof("info", "cut.jfr").stdout)[1] or 0
    assert info("cut.jfr")["samples"] + int(left_out) == info("fresh.jfr")["samples"]
    assert int(left_out) <= sum(each.where(lambda stack: NO_STACK in stack).total()
                                for each in stacks.values())


def test_the_chunk_of_a_killed_jvm_gives_what_was_flushed(start):
    jdk = find_jdk(17)
    jvm = start(jdk.java("-XX:StartFlightRecording=settings=profile",
                         "-XX:FlightRecorderOptions=repository=repository", "JfrEvents"))
    [chunk] = Path("repository").glob("*/*.jfr")
    deadline = time.monotonic() + 60
    while "recurse" not in asprof("report", "-o", "flat", chunk, status=None).stdout:
        assert time.monotonic() < deadline
        jvm.expect("ready")
    jvm.kill()
    result = asprof("report", "-o", "collapsed", chunk)
    assert "never finished" in result.stderr
    assert Stacks.parse(result.stdout).holding("JfrEvents.recurse")


@pytest.mark.parametrize("options, events", [
    ("event=itimer,interval=3ms,wall=7ms", {"cpu": 3 * MS, "wall": 7 * MS}),
    ("event=itimer,wall=7ms,nobatch", {"cpu": 10 * MS, "wall": 7 * MS}),
    ("event=wall,interval=4ms", {"wall": 4 * MS}),
])
@pytest.mark.outside
def test_async_profilers_samples_are_those_that_its_converter_finds(any_jdk, options, events):
    library = async_profiler_home() / "lib/libasyncProfiler.so"
    run(any_jdk.java(f"-agentpath:{library}=start,{options},file=peer.jfr", "JfrEvents", "own.jfr"))
    for event, interval in events.items():
        count = read_with_jfrconv("peer.jfr", f"--{event}").total()
        assert count_and_total("peer.jfr", event) == (count, count * interval)


@pytest.mark.outside
def test_async_profilers_context_switches_weigh_its_default_interval(any_jdk):
    library = async_profiler_home() / "lib/libasyncProfiler.so"
    need_root()
    run(any_jdk.java(f"-agentpath:{library}=start,event=context-switches,file=peer.jfr",
                     "JfrEvents", "own.jfr"))
    count, total = count_and_total("peer.jfr", "context-switches")
    assert count and total == 2 * count


def sampler_chunk():
    return Chunk(jdk_ExecutionSample="state:*Text",
                 profiler_WallClockSample="state:*Text samples:long timeSpan:long")


def test_batched_wall_samples_are_spread_over_their_time():
    chunk = sampler_chunk()
    chunk.add("profiler.WallClockSample", "idle", chunk.text("STATE_SLEEPING"), 11, 10**6)
    chunk.add("profiler.WallClockSample", "busy", chunk.text("STATE_RUNNABLE"), 1, 0)
    chunk.set("jdk.ExecutionSample", wall=str(100 * MS))
    path = chunk.write()
    assert collapsed(path, "--total") == {("App.idle",): 1100 * MS, ("App.busy",): 100 * MS}
    assert collapsed(path, "--from", "750ms") == {("App.idle",): 3}
    assert collapsed(path, "--state", "running") == {("App.busy",): 1}


@pytest.mark.parametrize("sampled, interval, event, weight", [
    ("cpu", "0", "cpu", 10 * MS), ("ctimer", "500", "cpu", 500), ("wall", "0", "wall", 50 * MS),
    ("cache-misses", "50", "cache-misses", 50), ("cache-misses", "0", "cache-misses", 1000),
    ("cycles", "0", "cycles", 10**6), ("context-switches", "0", "context-switches", 2),
    ("r01c2", "0", "r01c2", 1000), ("cpu/event=0xc2/", "0", "cpu/event=0xc2/", 1000),
    ("page-faults", "0", "page-faults", 1), ("malloc", "0", "malloc", 1),
])
def test_settings_say_what_an_execution_sample_is(sampled, interval, event, weight):
    chunk = sampler_chunk()
    chunk.add("jdk.ExecutionSample", "work", chunk.text("STATE_DEFAULT"))
    chunk.set("jdk.ActiveRecording", event=sampled)
    chunk.set("jdk.ExecutionSample", interval=interval)
    assert count_and_total(chunk.write(), event) == (1, weight)


def test_leak_keeps_the_mallocs_that_no_later_free_matches_in_any_chunk():
    def chunk_of(*calls):
        chunk = Chunk(profiler_Malloc="address:long size:long", profiler_Free="address:long")
        for ticks, address, method, *size in calls:
            chunk.add("profiler.Malloc" if size else "profiler.Free", method, address, *size,
                      ticks=ticks)
        return chunk

    first = chunk_of((2, 0x10, "free"), (1, 0x10, "brief", 1), (3, 0x10, "kept", 20),
                     (4, 0x20, "lasting", 300), (5, 0x30, "kept", 4000))
    Path("made.jfr").write_bytes(first.bytes() + chunk_of((6, 0x20, "free")).bytes())
    assert collapsed("made.jfr").total() == 4321
    assert collapsed("made.jfr", "--leak") == {("App.kept",): 4020}
    without_frees = chunk_of((1, 0x10, "unknown", 1)).write()
    assert "no event 'nativeleak'" in asprof("report", without_frees, "--leak", status=1).stderr


def test_native_and_kernel_frames_are_told_from_native_methods():
    chunk = sampler_chunk()
    chunk.add("jdk.ExecutionSample", [
        chunk.frame("", "vfs_read", "(Lk;)L;", "Kernel"),
        chunk.frame("libjvm.so", "os::read", "()L;", "C++"),
        chunk.frame("libc.so.6", "read", "()L;", "Native"),
        chunk.frame("App", "read0", "()I", "Native"),
        chunk.frame("App", "main", kind="C1 compiled"),
    ], 0)
    assert list(collapsed(chunk.write(), "-a")) == [
        ("App.main_[1]", "App.read0", "read", "os::read", "vfs_read_[k]")]


def test_datadogs_samples_carry_their_own_weights():
    sample = "state:*Text weight:long"
    chunk = Chunk(datadog_ExecutionSample=sample, datadog_MethodSample=sample,
                  datadog_ObjectSample="objectClass:*Class size:long weight:float",
                  datadog_ExceptionSample="type:java.lang.String")
    chunk.set("datadog.ExecutionSample", interval=str(9 * MS))
    chunk.add("datadog.ExecutionSample", "work", chunk.text("RUNNABLE"), 1)
    chunk.add("datadog.MethodSample", "wait", chunk.text("PARKED"), 4)
    chunk.add("datadog.ObjectSample", "make", chunk.java_class("[[J"), 100, 2.5)
    chunk.add("datadog.ExceptionSample", "fail", "java.io.IOException")
    path = chunk.write()
    assert collapsed(path, "--total", "--state", "running") == {("App.work",): 9 * MS}
    assert collapsed(path, "-e", "wall", "--state", "sleeping") == {("App.wait",): 4}
    assert collapsed(path, "-e", "alloc") == {("App.make", "long[][]"): 250}
    assert collapsed(path, "-e", "exceptions") == {("App.fail", "java/io/IOException"): 1}


def test_lost_cpu_time_samples_keep_their_weight():
    chunk = Chunk(jdk_CPUTimeSample="samplingPeriod:long",
                  jdk_CPUTimeSamplesLost="lostSamples:long")
    chunk.add("jdk.CPUTimeSamplesLost", [], 3)
    chunk.add("jdk.CPUTimeSample", "work", 4000)
    assert collapsed(chunk.write(), "--total") == {("App.work",): 4 * MS, ("[lost]",): 12 * MS}


def test_what_the_jvm_dropped_is_told():
    chunk = Chunk(jdk_DataLoss="amount:long", jdk_JavaExceptionThrow="")
    chunk.add("jdk.DataLoss", [], 4096)
    chunk.add("jdk.JavaExceptionThrow", "fail")
    assert "dropped 4096 bytes" in asprof("report", chunk.write()).stderr


def test_events_whose_stack_was_cut_off_are_left_out_and_counted():
    chunk = Chunk(jdk_JavaExceptionThrow="")
    chunk.add("jdk.JavaExceptionThrow", "whole")
    chunk.add("jdk.JavaExceptionThrow", "gone")
    chunk.pools["Stack"].popitem()
    Path("cut.jfr").write_bytes(chunk.bytes(missing=500))
    result = asprof("report", "-o", "collapsed", "cut.jfr")
    assert result.stdout == "App.whole 1\n" and "left out: 1" in result.stderr


def test_a_cut_among_the_constants_leaves_out_only_the_events_that_need_the_rest():
    """async-profiler ends a chunk with one record of all constants, the names last."""
    chunk = Chunk(jdk_JavaExceptionThrow="")
    chunk.add("jdk.JavaExceptionThrow", "whole")
    chunk.add("jdk.JavaExceptionThrow", [chunk.frame("App", "whole", "(J)V")])
    chunk.pools["Text"] = chunk.pools.pop("Text")
    Path("cut.jfr").write_bytes(chunk.bytes()[:-1])
    result = asprof("report", "-o", "collapsed", "cut.jfr")
    assert result.stdout == "App.whole 1\n"
    assert "bytes missing: 1; events without their stack or thread, left out: 1" in result.stderr


def test_the_same_bytes_are_never_added_twice():
    types = dict(jdk_ObjectAllocationInNewTLAB="allocationSize:long tlabSize:long",
                 jdk_ObjectAllocationSample="weight:long")
    both, samples_only = Chunk(**types), Chunk(**types)
    both.add("jdk.ObjectAllocationSample", "first", 900)
    both.add("jdk.ObjectAllocationInNewTLAB", "first", 16, 1000)
    samples_only.add("jdk.ObjectAllocationSample", "second", 50)
    Path("two.jfr").write_bytes(both.bytes() + samples_only.bytes())
    assert collapsed("two.jfr", "-e", "alloc") == {("App.first",): 1000, ("App.second",): 50}


def chunk_of(method, first_id=10, fields=""):
    chunk = Chunk(first_id, jdk_ThreadPark=f"{fields} duration:long")
    chunk.add("jdk.ThreadPark", method, *["filler"] * len(fields.split()), 5)
    return chunk.bytes()


def test_ids_fields_and_constants_may_differ_between_chunks():
    Path("two.jfr").write_bytes(chunk_of("one") + chunk_of("two", 11, "note:java.lang.String"))
    assert collapsed("two.jfr", "--total") == {("App.one",): 5000, ("App.two",): 5000}


@pytest.mark.parametrize("middle, flaw", [
    (chunk_of("lost")[:-40], "cut short"),
    (chunk_of("lost")[:100], "cut short"),
    (b"rubbish" * 20000, "damaged"),
    (chunk_of("lost")[:80] + bytes(40) + chunk_of("lost")[120:], "damaged"),
], ids=["cut constants", "cut metadata", "rubbish", "damaged metadata"])
def test_the_chunks_around_a_flaw_are_read_with_a_warning(middle, flaw):
    Path("flawed.jfr").write_bytes(chunk_of("before") + middle + chunk_of("after"))
    result = asprof("report", "-o", "collapsed", "flawed.jfr")
    assert Stacks.parse(result.stdout) == {("App.before",): 1, ("App.after",): 1}
    assert re.fullmatch(rf".*flawed.jfr .*{flaw}.* at offset \d+.*\n", result.stderr)


@pytest.mark.parametrize("content, message", [
    (chunk_of("lost")[:-20], "cut short at offset"),
    (b"FLR\0\0\2", "cut short at offset 6"),
    (Chunk().bytes(version=(0, 8)), "format 0.8"),
    (Chunk().bytes(version=(3, 1)), "format 3.1"),
], ids=["no constants", "no header", "old", "new"])
def test_a_file_that_gives_nothing_is_refused_in_one_line(content, message):
    Path("bad.jfr").write_bytes(content)
    [line] = asprof("report", "bad.jfr", status=1).stderr.splitlines()
    assert "bad.jfr" in line and message in line
