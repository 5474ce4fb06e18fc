"""Our JFR files, as the JDK reads them and as we read them back."""

import collections
import json
import random
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

import synthetic
from harness import ASPROF, asprof, collapsed, info, need_root, run
from jfr_files import read_with_jdk
from synthetic import MS, SECOND, START, Frame, Sample, java, write_recording

MAIN = java("app/Main.main", "([Ljava/lang/String;)V", 12, synthetic.INTERPRETED)
WORK = java("app/Main.work", "(IJ)I", 34, synthetic.INLINED)
PARK = java("jdk/internal/misc/Unsafe.park", "(ZJ)V")
WRITE = Frame("write", "libc.so.6")
SYSCALL = Frame("do_syscall_64", kind=synthetic.KERNEL)
ODD_THREAD = "pool;1\n</script> \N{GRINNING FACE}"


def leaf(name):
    return Frame(name, kind=synthetic.CLASS)


def marker(name):
    return Frame(name, kind=synthetic.MARKER)


SAMPLES = [
    Sample((MAIN, WORK), count=30, time=START + SECOND),
    Sample((MAIN, WRITE, SYSCALL), count=2, weight=7, tid=102, thread=ODD_THREAD),
    Sample((marker("[truncated]"), WORK), thread="renamed"),
    Sample((marker("[lost]"),), count=5),
    Sample((MAIN, *(replace(WORK, kind=kind) for kind in range(13))), event="kinds"),
    Sample((Frame("__vdso_time", "[vdso]"), Frame("f(int, char (*) [2])", "libx.so"),
            Frame("libx.so+0x1280", "libx.so", "0x12a0"),
            java("app/Bad.signature", "(Lbroken")), pid=200, process="native", tid=200),
    Sample((MAIN, PARK), event="wall", count=4, weight=200 * MS, span=150 * MS, state="sleeping"),
    Sample((MAIN,), event="wall", weight=50 * MS, state="runnable"),
    Sample((MAIN, leaf("byte[]")), event="alloc", weight=524_288),
    Sample((MAIN, leaf("java/lang/String[][]")), event="alloc", count=2, weight=1001),
    Sample((MAIN, leaf("app/Account")), event="lock", weight=3 * MS, state="sleeping"),
    Sample((MAIN, PARK, leaf("app/Sync")), event="lock", weight=4 * MS, state="sleeping"),
    Sample((MAIN, leaf("java/io/IOException")), event="exceptions", count=3, weight=300),
    Sample((MAIN, WRITE), event="page-faults", count=6, weight=6000),
    Sample((MAIN,), event="page:faults", weight=1),
    Sample((MAIN,), event="uprobe:libc.so.6:malloc", weight=1),
]


def write_jfr(samples, *options):
    asprof("report", write_recording(samples), "-f", "out.jfr", *options)
    return "out.jfr"


def test_the_jdk_reads_each_event_as_its_own_type(jdk):
    events = collections.defaultdict(list)
    for event in read_with_jdk(jdk, write_jfr(SAMPLES)):
        events[event["type"]].append(event)

    def values(type_name, *fields):
        return [tuple(event[field] for field in fields) for event in events[type_name]]

    cpu = events["jdk.ExecutionSample"]
    assert len(cpu) == collapsed().total() == 39
    assert values("jdk.ExecutionSample", "time", "thread", "tid", "group", "state")[0] == (
        START + SECOND, "main", 101, "app.Main pid=100", "STATE_RUNNABLE")
    assert cpu[0]["frames"] == [["app.Main", "work", 34, "Inlined"],
                                ["app.Main", "main", 12, "Interpreted"]]
    assert cpu[30]["frames"][:2] == [["", "do_syscall_64", -1, "Kernel"],
                                     ["libc.so.6", "write", -1, "Native"]]
    assert cpu[30]["thread"] == ODD_THREAD
    assert [index for index, event in enumerate(cpu) if event["truncated"]] == [32]
    assert values("profiler.WallClockSample", "time", "state") == [
        *((START + step * 50 * MS, "STATE_SLEEPING") for step in range(4)),
        (START, "STATE_WAITING_FOR_CPU")]
    assert values("jdk.ObjectAllocationSample", "class", "weight") == [
        ("[B", 524_288), ("[[Ljava.lang.String;", 501), ("[[Ljava.lang.String;", 500)]
    assert values("jdk.JavaMonitorEnter", "class", "duration") == [("app.Account", 3 * MS)]
    assert values("jdk.ThreadPark", "class", "duration") == [("app.Sync", 4 * MS)]
    assert values("jdk.JavaExceptionThrow", "class") == [("java.io.IOException",)] * 3
    assert values("asprof.page_faults", "label", "samples", "weight") == [("page-faults", 6, 6000)]


def test_the_jfr_tool_prints_every_event(jdk):
    path = write_jfr(SAMPLES)
    printed = run([jdk.tool("jfr"), "print", path]).stdout
    assert printed.count("jdk.ExecutionSample {") == 39
    assert "app.Main.work(int, long) line: 34" in printed
    events = json.loads(run([jdk.tool("jfr"), "print", "--json", "--events", "ThreadPark",
                             path]).stdout)["recording"]["events"]
    assert [event["values"]["duration"] for event in events] == ["PT0.004S"]
    if jdk.version >= 21:
        table = run([jdk.tool("jfr"), "view", "hot-methods", path]).stdout
        hottest = next(line for line in table.splitlines() if "%" in line)
        assert hottest.split()[:3] == ["app.Main.work(int,", "long)", "31"]


def test_wall_samples_are_execution_samples_where_there_are_no_others(any_jdk):
    path = write_jfr(SAMPLES, "-e", "wall")
    assert [event["type"] for event in read_with_jdk(any_jdk, path)] == ["jdk.ExecutionSample"] * 5
    assert collapsed(path, "-e", "wall").total() == 5
    assert "wall" in asprof("report", path, "-e", "cpu", status=1).stderr


def assert_same_stacks(path, original, event, *filters):
    for options in (["-t", "-a", "--lines", "--samples"], ["--total"]):
        expected = collapsed(original, "-e", event, *options, *filters)
        assert expected and collapsed(path, "-e", event, *options) == expected, event


def test_every_event_reads_back_as_it_was():
    path = write_jfr(SAMPLES)
    assert info(path)["lost"] == 5
    for event in {sample.event for sample in SAMPLES}:
        assert_same_stacks(path, "asprof.data", event)
    for selection in (["--state", "runnable"], ["--state", "sleeping"], ["--from", "60ms"]):
        assert collapsed(path, "-e", "wall", *selection) == collapsed("-e", "wall", *selection)


@pytest.mark.parametrize("filters", [
    ("-p", "100", "-I", "*work"), ("-X", "*work"), ("-p", "200"), ("--to", "500ms"),
    ("-p", "100", "--thread", "pool*")])
def test_filters_apply(filters):
    assert_same_stacks(write_jfr(SAMPLES, *filters), "asprof.data", "cpu", *filters)


def test_a_big_profile_goes_through_a_pipe_in_chunks(any_jdk):
    generator = random.Random(1)
    samples = [Sample((MAIN, java(f"app/C{generator.randrange(50)}.run")), count=10_000,
                      time=START + index * SECOND, span=SECOND) for index in range(170)]
    content = subprocess.run([ASPROF, "report", write_recording(samples), "-o", "jfr"], check=True,
                             stdout=subprocess.PIPE).stdout
    Path("big.jfr").write_bytes(content)
    assert_same_stacks("big.jfr", "asprof.data", "cpu")
    summary = run([any_jdk.tool("jfr"), "summary", "big.jfr"]).stdout.split()
    assert int(summary[summary.index("Chunks:") + 1]) > 1
    assert summary[summary.index("jdk.ExecutionSample") + 1] == "1700000"


def test_a_jdks_recording_survives_being_rewritten(any_jdk):
    run(any_jdk.java("JfrEvents", "fresh.jfr"))
    asprof("report", "fresh.jfr", "-f", "again.jfr")
    for event in ("cpu", "alloc", "allocation-sample", "lock", "park", "exceptions", "io"):
        assert_same_stacks("again.jfr", "fresh.jfr", event)
    run([any_jdk.tool("jfr"), "print", "--stack-depth", "1", "again.jfr"])


def test_fractional_counts_are_rounded_as_a_whole(any_jdk):
    Path("in.collapsed").write_text("".join(f"main;f{index} 0.25\n" for index in range(40)))
    asprof("report", "in.collapsed", "-f", "out.jfr")
    assert len(read_with_jdk(any_jdk, "out.jfr")) == collapsed("out.jfr").total() == 10


def test_a_count_that_would_fill_the_disk_is_refused():
    write_recording([replace(SAMPLES[0], count=10**11)])
    assert "too many" in asprof("report", "-f", "out.jfr", status=1).stderr
    assert not Path("out.jfr").exists()


def test_an_idle_recording_gives_a_file_without_samples(any_jdk):
    assert read_with_jdk(any_jdk, write_jfr([])) == []


def test_a_live_recording_reads_back_as_it_was(any_jdk):
    need_root()
    asprof("record", "-e", "cpu,wall,alloc", "-f", "live.jfr", "--",
           *any_jdk.java("JfrEvents", "own.jfr"))
    for event in ("cpu", "wall", "alloc"):
        assert_same_stacks("live.jfr", "asprof.data", event)
    samples = [event for event in read_with_jdk(any_jdk, "live.jfr")
               if event["type"] == "jdk.ExecutionSample"]
    assert len(samples) == collapsed().total()
