"""Whether a JVM has room for an attach, held against what the JVM itself has found."""

import errno
import json
import re

import pytest

from harness import BUILD, find_jdk, run

MB = 1 << 20
ROOM = [0, ""]
# Each collector's flags, and the JDKs that have it.
COLLECTORS = {
    "serial": ("+UseSerialGC", (8, 11, 17, 21, 25)),
    "parallel": ("+UseParallelGC", (8, 11, 17, 21, 25)),
    "cms": ("+UseConcMarkSweepGC", (8, 11)),
    "g1": ("+UseG1GC", (8, 11, 17, 21, 25)),
    "zgc": ("+UseZGC", (11, 17, 21, 25)),
    "generational-zgc": ("+UseZGC +ZGenerational", (21,)),
    "shenandoah": ("+UseShenandoahGC", (25,)),
    # With TLABs, these collect for each of their last objects, which takes a long time.
    "older-shenandoah": ("+UseShenandoahGC -UseTLAB", (17, 21)),
    "generational-shenandoah": ("+UseShenandoahGC ShenandoahGCMode=generational", (25,)),
    "epsilon": ("+UseEpsilonGC -ExitOnOutOfMemoryError", (11, 17, 21, 25)),
}
each_collector = pytest.mark.parametrize("collector, version", [
    (name, version) for name, (_, versions) in COLLECTORS.items() for version in versions])


def is_old_zgc(collector, version):
    """It keeps 36 MB or more for itself, and its counters do not say so."""
    return (collector, version) == ("zgc", 11)


def heap_mb(collector, version):
    return 80 if is_old_zgc(collector, version) else 24


def java(collector, version, *arguments):
    flags = f"+UnlockExperimentalVMOptions {COLLECTORS[collector][0]} ParallelGCThreads=2"
    return find_jdk(version).java(*(f"-XX:{flag}" for flag in flags.split()),
                                  f"-Xmx{heap_mb(collector, version)}m", *arguments)


def look(jvm, *flags, tries=1):
    return json.loads(run([BUILD / "heap-driver", jvm.pid, tries, *flags]).stdout)


@each_collector
def test_a_heap_has_no_room_from_its_out_of_memory_error_until_it_is_freed(
        start, collector, version):
    jvm = start(java(collector, version, "FullHeap", "humongous" if collector == "g1" else "small"))
    seen = look(jvm, tries=3)
    assert seen["tables"][0] == errno.ENOSPC
    assert re.fullmatch(rf"the JVM's heap is full \(0\.\d of {heap_mb(collector, version)} MB "
                        r"free\)", seen["tables"][1])
    assert seen["counters"][0] in (errno.ENOSPC, errno.ENOTSUP)
    if collector != "epsilon":
        jvm.send()
        jvm.expect("freed")
        seen = look(jvm, tries=200)
        assert seen["tables"] == ROOM
        assert seen["counters"] == ROOM or is_old_zgc(collector, version)
    assert jvm.kill().endswith("ready\n" if collector == "epsilon" else "ready\nfreed\n")


@each_collector
def test_the_room_in_a_new_heap_can_all_be_allocated_and_is_told_without_counters(
        start, collector, version):
    jvm = start(java(collector, version, "-Xms8m", "-XX:-UsePerfData", "FullHeap", "measure"))
    # ZGC starts with collections, which hold pages for a moment.
    looks = (look(jvm) for _ in range(100))
    seen = next((one for one in looks if one["free"] > 0.45 * one["max"]), None) or look(jvm)
    assert seen["tables"] == ROOM
    assert seen["counters"][0] == errno.ENOTSUP and "cannot be told" in seen["counters"][1]
    assert seen["max"] == heap_mb(collector, version) * MB
    jvm.send()
    allocated = int(jvm.expect(r"allocated (\d+)")[1])
    # A few per cent go to the ends of TLABs and regions.
    assert 0.5 * allocated < seen["free"] < 1.05 * allocated


@pytest.mark.parametrize("collector", ["serial", "parallel", "g1", "zgc", "shenandoah"])
def test_a_busy_small_heap_has_room_now_and_then(start, collector):
    jvm = start(java(collector, 25, "FullHeap", "busy"))
    assert look(jvm, tries=200)["tables"] == ROOM


def test_a_full_metaspace_has_no_room(start, jdk):
    limit = ["-XX:MaxMetaspaceSize=1g", "-XX:MaxMetaspaceSize=10m", "-XX:+UseSerialGC"]
    if jdk.version == 8:
        # Else its space for classes has 2 MB, and is full long before the rest.
        limit.append("-XX:-UseCompressedClassPointers")
    seen = look(start(jdk.java(*limit, "FullHeap", "idle")))
    assert seen["tables"] == seen["counters"] == ROOM
    seen = look(start(jdk.java(*limit, "FullHeap", "classes")))
    for code, reason in seen["tables"], seen["counters"]:
        assert code == errno.ENOSPC
        assert re.fullmatch(r"the JVM's Metaspace is full \(0\.\d of 10 MB free\)", reason)
    assert 9.5 * MB < seen.get("metaspace", 10 * MB) <= 10 * MB


def test_a_stripped_libjvm_hides_only_a_limited_metaspace(start, any_jdk, tmp_path):
    command = any_jdk.stripped(tmp_path / "jdk").java()
    limit, no_counters = "-XX:MaxMetaspaceSize=64m", "-XX:-UsePerfData"
    for flag in limit, no_counters:
        seen = look(start([*command, flag, "FullHeap", "idle"]))
        assert seen["tables"] == ROOM and "metaspace" not in seen
    code, reason = look(start([*command, limit, no_counters, "FullHeap", "idle"]))["tables"]
    assert code == errno.ENOTSUP and "stripped" in reason


def test_flags_are_read_as_the_jvm_prints_them(start, jdk):
    names = ["ThreadStackSize", "MaxHeapSize", "ParallelGCThreads", "ActiveProcessorCount",
             "StackShadowPages", "UseG1GC", "NoSuchFlag"]
    jvm = start(jdk.java("-XX:+PrintFlagsFinal", "-XX:ThreadStackSize=777", "-XX:+UseG1GC",
                         "FullHeap", "idle"))
    seen = look(jvm, *names)
    assert "UseG1GC" not in seen and "NoSuchFlag" not in seen
    for name in names[:-2]:
        assert seen[name][0] == int(re.search(rf" {name} +:?= (-?\d+)", jvm.output)[1])
    is_default = {name: seen[name][1] for name in ("ThreadStackSize", "MaxHeapSize",
                                                   "StackShadowPages")}
    assert is_default == {"ThreadStackSize": False, "MaxHeapSize": False, "StackShadowPages": True}
