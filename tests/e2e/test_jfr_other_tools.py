"""Our JFR files in the readers of other projects, and what each of those relies on."""

import collections
from pathlib import Path

import pytest

import synthetic
from harness import asprof, collapsed, need_variable, run
from jfr_files import Chunk, read_with_jfrconv
from jfr_layout import Layout
from synthetic import MS, Frame, Sample, java, write_recording

pytestmark = pytest.mark.quick

JAVA_NATIVE = 9
MAIN = java("app/Main.main")
PARK = java("jdk/internal/misc/Unsafe.park", "(ZJ)V", kind=JAVA_NATIVE)
BYTES = Frame("byte[]", kind=synthetic.CLASS)
LOCK = Frame("java/util/concurrent/locks/ReentrantLock$FairSync", kind=synthetic.CLASS)

SAMPLES = [
    Sample((MAIN,), count=7),
    Sample((MAIN, PARK, Frame("futex_wait", "libc.so.6")), count=2, tid=102, thread="GC Thread"),
    Sample((MAIN,), event="wall", count=3),
    Sample((MAIN, PARK), event="wall", count=20, span=190 * MS, state="sleeping"),
    Sample((MAIN, BYTES), event="alloc", count=2, weight=1_000_001),
    Sample((MAIN, BYTES), event="live", weight=4096),
    Sample((MAIN, LOCK), event="lock", weight=3 * MS),
    Sample((MAIN, PARK, LOCK), event="lock", weight=4 * MS),
    Sample((MAIN, PARK), event="idle-park", weight=900 * MS),
    Sample((MAIN,), event="native", count=11),
    Sample((MAIN,), event="cpu-time", count=5),
    Sample((MAIN,), event="trace", weight=6 * MS),
    Sample((MAIN,), event="nativemem", weight=640),
    Sample((MAIN,), event="nativelock", weight=8 * MS),
]
# What jfrconv reads for each of its options: the types, and the field that is added up, or None.
JFRCONV_EVENTS = {
    "cpu": (["jdk.ExecutionSample"], None),
    "wall": (["profiler.WallClockSample", "jdk.NativeMethodSample"], None),
    "cpu-time": (["jdk.CPUTimeSample"], None),
    "alloc": (["jdk.ObjectAllocationSample"], "weight"),
    "live": (["profiler.LiveObject"], "allocationSize"),
    "lock": (["jdk.JavaMonitorEnter", "jdk.ThreadPark"], "duration"),
    "trace": (["jdk.MethodTrace"], "duration"),
    "nativemem": (["profiler.Malloc"], "size"),
    "nativelock": (["profiler.NativeLock"], "duration"),
}
# jfrconv reads no metadata of these.
FIXED_FIELDS = {
    "jdk.ExecutionSample": "startTime sampledThread stackTrace state",
    "profiler.WallClockSample": "startTime sampledThread stackTrace state samples",
    "jdk.CPUTimeSample": "startTime stackTrace eventThread failed samplingPeriod biased",
    "jdk.ObjectAllocationSample": "startTime eventThread stackTrace objectClass weight",
    "profiler.LiveObject":
        "startTime eventThread stackTrace objectClass allocationSize allocationTime",
    "jdk.JavaMonitorEnter":
        "startTime duration eventThread stackTrace monitorClass previousOwner address",
    "jdk.ThreadPark": "startTime duration eventThread stackTrace parkedClass timeout until address",
    "jdk.MethodTrace": "startTime duration eventThread stackTrace method",
    "profiler.Malloc": "startTime eventThread stackTrace address size",
    "profiler.NativeLock": "startTime duration eventThread stackTrace address",
}


def write_jfr(*options):
    asprof("report", write_recording(SAMPLES), "-f", "out.jfr", *options)
    return "out.jfr"


def our_total(event):
    return collapsed("-e", event, "--total" if JFRCONV_EVENTS[event][1] else "--samples").total()


@pytest.mark.outside
def test_jfrconv_gives_our_totals_and_names():
    path = write_jfr()
    for event, (_, field) in JFRCONV_EVENTS.items():
        found = read_with_jfrconv(path, f"--{event}", *(["--total"] if field else []))
        assert found.total() == our_total(event), event
        if event == "cpu":
            assert found.holding("jdk/internal/misc/Unsafe.park.*", "futex_wait").total() == 2
    assert read_with_jfrconv(write_jfr("-e", "wall"), "--wall").total() == 23


def test_each_event_is_where_jfrconv_looks_for_it_and_reads_back():
    layout = Layout(write_jfr())
    for type_name, fields in FIXED_FIELDS.items():
        assert [field[0] for field in layout.types[type_name]] == fields.split()
    for event, (type_names, field) in JFRCONV_EVENTS.items():
        found = [values for name in type_names for values in layout.of_type(name)]
        assert sum(values[field] if field else 1 for values in found) == our_total(event), event
    for event in {sample.event for sample in SAMPLES}:
        assert collapsed("out.jfr", "-e", event, "--total") == collapsed("-e", event, "--total")
    assert layout.pools["jdk.types.FrameType"][5] == {"description": "Kernel"}


def states(layout, type_name, pool):
    return {layout.pools[pool][values["state"]]["name"] for values in layout.of_type(type_name)}


def test_a_cpu_samples_state_suits_jfrconv_and_visualvm_alike():
    layout = Layout(write_jfr())
    declared = layout.types["jdk.ExecutionSample"][-1][1]
    assert states(layout, "jdk.ExecutionSample", declared) == {"STATE_RUNNABLE"}
    assert states(layout, "jdk.ExecutionSample", "jdk.types.ThreadState") == {"STATE_DEFAULT"}
    assert states(layout, "profiler.WallClockSample", "jdk.types.ThreadState") == {
        "STATE_RUNNABLE", "STATE_SLEEPING"}


def test_a_wall_sample_without_a_state_is_no_cpu_sample_to_jfrconv():
    chunk = Chunk(profiler_WallClockSample="")
    chunk.add("profiler.WallClockSample", "work")
    asprof("report", chunk.write(), "-f", "out.jfr")
    assert states(Layout("out.jfr"), "jdk.ExecutionSample", "jdk.types.ThreadState") == {
        "STATE_UNKNOWN"}


@pytest.mark.parametrize("options, sampled", [([], "cpu"), (["-e", "wall"], "wall")])
def test_the_file_has_what_grafanas_parser_relies_on(options, sampled):
    layout = Layout(write_jfr(*options))
    assert set(layout.types) >= {"int", "long", "short", "float", "boolean", "java.lang.String"}
    named = [values["value"] for values in layout.of_type("jdk.ActiveSetting")
             if values["name"] == "event"]
    assert named[-1] == sampled
    # It reads `state` and `samples` only if they have these types, and else takes 0.
    assert layout.types["profiler.WallClockSample"][-2:] == [
        ("state", "jdk.types.ThreadState", True, False), ("samples", "int", False, False)]
    if sampled == "wall":
        assert layout.types["jdk.ExecutionSample"][-1][1] == "jdk.types.ThreadState"
    else:
        assert {values["state"] for values in layout.of_type("jdk.ExecutionSample")} == {0}
        assert {values["samples"] for values in layout.of_type("profiler.WallClockSample")} == {1}


def test_visualvm_finds_one_java_id_for_each_thread():
    def jvm(pid, threads):
        chunk = Chunk(jdk_JVMInformation="pid:long", jdk_ExecutionSample="")
        chunk.types["Thread"] += " javaThreadId:long"
        chunk.pools["Thread"].clear()
        for thread in threads:
            chunk.thread = chunk.constant("Thread", *thread)
            chunk.add("jdk.ExecutionSample", "work")
        chunk.add("jdk.JVMInformation", [], pid)
        return chunk.write(f"{pid}.jfr")

    first = [("main", 11, 0), ("main", 11, 1), ("renamed", 11, 1), ("DestroyJavaVM", 11, 3),
             ("GC", 12, 0), ("VM", 13, 0)]
    asprof("report", jvm(10, first), jvm(20, [("main", 21, 1), ("other", 22, 2)]), "-f", "out.jfr")
    ids = collections.defaultdict(set)
    for thread in Layout("out.jfr").pools["java.lang.Thread"].values():
        assert thread["javaName"] == thread["osName"]
        if thread["osName"] != "DestroyJavaVM":
            ids[thread["osThreadId"]].add(thread["javaThreadId"])
    assert ids[11] == {1} and ids[22] == {2}
    # It has an array as long as the highest id.
    assert sorted(java_id for tid in (12, 13, 21) for java_id in ids[tid]) == [4, 5, 6]


@pytest.mark.outside
def test_mission_controls_parser_gives_our_totals(any_jdk):
    jars = need_variable("JMC_CLASSPATH")
    source = Path(__file__).with_name("MissionControlTotals.java")
    output = run([any_jdk.tool("java"), "-cp", jars, source, write_jfr()]).stdout
    assert dict(line.split("=") for line in output.splitlines()) == {
        "cpu": "9", "threads": "2", "alloc": "1000001", "lock": str(7 * MS)}
