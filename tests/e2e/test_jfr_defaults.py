"""What the JDK records under its default settings: whole, cut, and where its events mislead."""

import bisect
import re
from pathlib import Path

import pytest

from harness import Stacks, asprof, collapsed, find_jdk, info, run
from jfr_files import Chunk

MS = 10**6


def classes(stacks):
    found = Stacks()
    for stack, count in stacks.items():
        found[stack[-1]] += count
    return found


def check_errors_count_once(path):
    assert classes(collapsed(path, "-e", "exceptions").holding("JfrDefaults.makeErrors")) == {
        "java/lang/AssertionError": 1, "java/lang/Error": 1, "JfrDefaults$Nested": 1,
        "java/lang/LinkageError": 1, "java/lang/OutOfMemoryError": 1}


def check_parks_are_told_apart(path):
    def waits(event):
        stacks = collapsed(path, "-e", event, "--total")
        return {method for method in ("idle", "contend")
                if stacks.holding(f"JfrDefaults.{method}").total() >= 99 * MS}

    assert not collapsed(path, "-e", "lock").holding("JfrDefaults.idle")
    assert [waits(event) for event in ("lock", "lock-park", "idle-park", "park")] == [
        {"contend"}, {"contend"}, {"idle"}, {"idle", "contend"}]
    assert "lock (only those of 20 ms or more):" in asprof("report", path, "-e", "lock").stdout


def check_throttling_is_told(path, is_throttled):
    made = collapsed(path, "-e", "exceptions").holding("JfrDefaults.makeExceptions").total()
    assert (made < 5000) == is_throttled
    for form in ("flat", "traces", "svg"):
        result = asprof("report", path, "-e", "exceptions", "-o", form)
        assert ("exceptions (throttled to 100/s): " in result.stdout) == is_throttled
        assert ("throttled to 100/s" in result.stderr) == is_throttled
    assert asprof("report", path).stderr == ""


def check_cuts(path):
    whole = path.read_bytes()
    expected = collapsed(path, "-e", "exceptions", "--lines")
    # Each flush ends with a copy of the chunk's header, and so does the file.
    flush_ends = [copy.start() + 68 for copy in re.finditer(b"FLR\0\0\2", whole)][1:]
    assert len(flush_ends) >= 2 and flush_ends[-1] == len(whole)

    def read(content):
        Path("changed.jfr").write_bytes(content)
        found = info("changed.jfr")
        [warning] = found["warnings"]
        assert f"events read: {found['samples']}" in warning
        return found["samples"], warning

    samples = info(path)["samples"]
    for content, words in [(whole[:-1], "bytes missing: 1)"), (whole + b"\n", "passed over: 1)"),
                           (whole + bytes(70_000), "passed over: 70000)")]:
        count, warning = read(content)
        assert count == samples and warning.endswith(words)
    # A pause counts once, however many events tell of it.
    pauses = collapsed(path, "-e", "stalls").total()
    assert read(whole[:-1] + whole)[0] == 2 * samples - pauses
    count, warning = read(whole + b"lost" + whole[4:])
    assert count == samples and warning.endswith(f"passed over: {len(whole)})")

    # A JVM that is killed has written on since it last brought the header up to date.
    assert read(whole[flush_ends[0] - 68:flush_ends[0]] + whole[68:])[0] == samples

    sizes = list(range(flush_ends[0], len(whole), (len(whole) - flush_ends[0]) // 20))
    for end in flush_ends[1:-1]:
        bisect.insort(sizes, end - 30)
    counts = []
    for size in sizes:
        count, warning = read(whole[:size])
        assert f"bytes missing: {len(whole) - size}" in warning
        assert not collapsed("changed.jfr", "-e", "exceptions", "--lines") - expected
        counts.append(count)
    assert counts == sorted(counts) and 0 < counts[0] < counts[-1]


@pytest.mark.parametrize("version", [17, 25])
def test_a_default_recording_gives_what_the_program_did_even_when_cut(version):
    path = Path("defaults.jfr")
    run(find_jdk(version).java("JfrDefaults", path, "jdk.JavaExceptionThrow#enabled=true",
                               "jdk.MethodTrace#filter=JfrDefaults::traced"))
    check_errors_count_once(path)
    check_parks_are_told_apart(path)
    check_throttling_is_told(path, version >= 25)
    if version >= 25:
        assert collapsed(path, "-e", "trace") == {("JfrDefaults.main", "JfrDefaults.traced"): 3}
    asprof("report", path, "-f", "again.jfr")
    check_errors_count_once("again.jfr")
    check_parks_are_told_apart("again.jfr")
    check_throttling_is_told("again.jfr", version >= 25)
    check_cuts(path)


def test_an_error_without_a_stack_counts_once():
    chunk = Chunk(jdk_JavaExceptionThrow="thrownClass:*Class",
                  jdk_JavaErrorThrow="thrownClass:*Class")
    for type_name in ["jdk.JavaExceptionThrow", "jdk.JavaErrorThrow", "jdk.JavaExceptionThrow"] * 2:
        chunk.add(type_name, [], chunk.java_class("app/Failure"))
    del chunk.pools["Stack"]
    assert collapsed(chunk.write(), "-e", "exceptions").total() == 2


def test_the_jvms_own_count_stands_beside_throttled_exceptions():
    chunk = Chunk(jdk_JavaExceptionThrow="", jdk_ExceptionStatistics="throwables:long")
    chunk.set("jdk.JavaExceptionThrow", throttle="100/s")
    chunk.add("jdk.ExceptionStatistics", [], 700)
    chunk.add("jdk.JavaExceptionThrow", "fail")
    chunk.add("jdk.ExceptionStatistics", [], 5700)
    assert "made about 5000 exceptions, and kept 1;" in asprof("info", chunk.write()).stdout


@pytest.mark.parametrize("type_name, fields, setting, heading", [
    ("jdk.SocketRead", "duration:long", {"threshold": "1 ms", "throttle": "100/s"},
     "io (only those of 1 ms or more, throttled to 100/s)"),
    ("jdk.SocketRead", "duration:long", {"threshold": "0 ns", "throttle": "off"}, "io"),
    ("jdk.JavaMonitorEnter", "duration:long", {"ratelimit": "50"}, "lock (throttled to 50/s)"),
    ("jdk.ObjectAllocationSample", "weight:long", {"throttle": "150/s"}, "alloc"),
])
def test_the_heading_tells_what_no_weight_makes_up_for(type_name, fields, setting, heading):
    chunk = Chunk(**{type_name: fields})
    chunk.add(type_name, "work", 5)
    chunk.set(type_name, **setting)
    assert asprof("report", chunk.write()).stdout.startswith(f"{heading}: ")


@pytest.mark.parametrize("type_name, setting, threads, heading", [
    ("jdk.ExecutionSample", {"period": "20 ms"}, 4, "cpu"),
    ("jdk.ExecutionSample", {"period": "20 ms"}, 5, "cpu (at most 5 threads at a time)"),
    ("jdk.ExecutionSample", {"interval": str(20 * MS)}, 8, "cpu"),
    ("jdk.NativeMethodSample", {"period": "20 ms"}, 1, "native (at most 1 thread at a time)"),
])
def test_the_heading_tells_when_the_jdks_sampler_was_at_its_limit(type_name, setting, threads,
                                                                  heading):
    chunk = Chunk(**{type_name: ""})
    chunk.set(type_name, **setting)
    for thread in range(threads):
        for period in range(10):
            chunk.add(type_name, "work", ticks=period * 20_000 + thread * 50)
    asprof("report", chunk.write(), "-f", "again.jfr")
    for path in ("made.jfr", "again.jfr"):
        assert asprof("report", path).stdout.startswith(f"{heading}: ")


def test_the_time_of_nested_traced_calls_counts_once():
    chunk = Chunk(jdk_MethodTrace="duration:long method:*Method")
    main, outer, inner = (chunk.frame("App", name) for name in ("main", "outer", "inner"))
    for callers, method, start, duration in [
        ([main], inner, 0, 5), ([outer, main], inner, 20, 30), ([outer, main], inner, 60, 10),
        ([main], outer, 10, 100),
    ]:
        chunk.add("jdk.MethodTrace", callers, duration, method[0], ticks=start)
    expected = {("App.main", "App.inner"): 5000, ("App.main", "App.outer"): 60_000,
                ("App.main", "App.outer", "App.inner"): 40_000}
    assert collapsed(chunk.write(), "--total") == expected
    asprof("report", "made.jfr", "-f", "again.jfr")
    assert collapsed("again.jfr", "--total") == expected
