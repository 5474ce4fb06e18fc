"""The default report, on recordings whose right answers are known."""

import json
import re
from pathlib import Path

import pytest

from harness import ROOT, asprof
from stack_parts import (COLLECTOR, COMPILER, FUTEX, IDLE, JVM_THREAD, PAGE, PARK, QUERY, SLEEP,
                         SOCKET_WRITE, TOMCAT, methods, native)
from synthetic import CLASS, MARKER, SECOND, START, Frame, Sample, stall, write_recording

pytestmark = pytest.mark.quick


def summary(*options):
    return json.loads(asprof("report", "--json", *options).stdout)


def columns(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def wall(frames, count, state="sleeping", **fields):
    """Over ten seconds, in which a thread has 1,000 samples."""
    return Sample(frames, count, event="wall", state=state, span=10 * SECOND, **fields)


def test_cpu_is_split_by_what_was_running():
    write_recording([
        Sample(QUERY, 400, span=10 * SECOND),
        Sample((*COMPILER, *FUTEX), 200), Sample(COLLECTOR, 150),
        Sample((*PAGE, *native("libjvm.so", "JVM_Clone"), *native("libc.so.6", "memcpy")), 100),
        Sample((*PAGE, *native("libz.so.1", "inflate")), 80), Sample((*PAGE, *SOCKET_WRITE), 50),
        Sample((Frame("[lost]", kind=MARKER),), 20)])
    found = summary()
    assert (found["total"], found["seconds"], found["cores"]) == (10 * SECOND, 10, 1)
    assert found["split"] == {"application": 40, "jit": 20, "gc": 15, "jvm": 10, "native": 8,
                              "kernel": 5, "unknown": 2}
    assert columns(found["leaves"], "name", "inside", "caller", "percent") == [
        ("org.h2.Select.run", None, "app.Orders.find", 40), ("memcpy", None, "app.Orders.find", 10),
        ("inflate", None, "app.Orders.find", 8),
        ("[socket write]", "__se_sys_write_[k]", "app.Orders.find", 5)]
    text = asprof("report").stdout
    assert text.startswith("cpu: 10 s, 1.00 cores on average, 1000 samples over 10.00 s\n")
    assert "application 40%, JIT compiler 20%, garbage collection 15%, other JVM work 10%" in text
    assert "2.0% is of samples that were lost" in text


def test_a_stripped_jvms_threads_are_known_by_their_names():
    stack = (*JVM_THREAD[:1], *native("libjvm.so", "libjvm.so+0x1000"))
    write_recording([Sample(stack, 3, tid=1, thread="C2 CompilerThre"),
                     Sample(stack, 1, tid=2, thread="GC Thread#0"),
                     Sample(PAGE, 4, tid=3, thread="GC monitor")])
    assert {part: share for part, share in summary()["split"].items() if share} == {
        "jit": 37.5, "gc": 12.5, "application": 50}


def test_hot_paths_skip_the_server_and_what_only_passes_on():
    layers = methods(*(f"app/Layer{n}.call" for n in range(30)))
    entry = (*TOMCAT, *methods("app/Filter.run"), *layers, *methods("app/Router.route"))
    write_recording([Sample((*entry, *QUERY[-4:]), 63), Sample((*entry, *PAGE[-2:-1]), 10),
                     Sample((*entry, *methods("app/Login.check")), 9), Sample(COMPILER, 18)])
    paths = columns(summary()["hot_paths"], "method", "percent")
    assert len(paths) == 12 and [row for row in paths if "Layer" not in row[0]] == [
        ("app.Filter.run", 82), ("app.Router.route", 82), ("app.Page.get", 73),
        ("app.Orders.find", 63), ("org.h2.Statement.execute", 63), ("app.Login.check", 9)]


def test_recursion_counts_once():
    write_recording(Sample(("main", *["even", "odd"] * depth), 10) for depth in range(1, 11))
    assert columns(summary()["hot_paths"], "method", "depth", "percent") == [
        ("main", 0, 100), ("even", 1, 100), ("odd", 2, 100)]


def test_a_server_that_runs_little_else_has_its_own_hot_paths():
    write_recording([Sample((*TOMCAT, *SOCKET_WRITE), 90), Sample(PAGE, 10)])
    assert ("sun.nio.ch.SocketChannelImpl.write", 90) in columns(
        summary()["hot_paths"], "method", "percent")


def test_wall_sets_idle_threads_aside_and_ranks_the_waits():
    borrow = methods("com/zaxxer/hikari/Pool.getConnection", "java/util/concurrent/Queue.poll")
    write_recording([
        *(wall(IDLE, 1000, tid=tid, thread=f"http-{tid}") for tid in range(100)),
        wall((*JVM_THREAD, *FUTEX), 1000, tid=200, thread="VM Thread"),
        wall((TOMCAT[0], *TOMCAT[2:], *SLEEP), 1000, tid=201, thread="expiry"),
        *(wall((*PAGE, *borrow, *PARK), 1000, tid=tid, thread=f"http-{tid}") for tid in (300, 301)),
        wall((*TOMCAT, *borrow, *PARK), 1000, tid=302, thread="repository"),
        wall(PAGE, 920, "runnable", tid=303, thread="batch"),
        wall(PAGE, 80, "running", tid=303, thread="batch")])
    found = summary()
    assert (found["threads"], found["idle_threads"]) == (106, 102)
    assert found["idle_pools"][0] == {"pool": "http-#", "threads": 100}
    assert found["states"] == {"running": 2, "runnable": 23, "sleeping": 75, "unknown": 0}
    assert columns(found["waits"], "pool", "state", "activity", "call", "site", "threads") == [
        ("http-#", "sleeping", "[park]", "com.zaxxer.hikari.Pool.getConnection", "app.Orders.find",
         2),
        ("repository", "sleeping", "[park]", "java.util.concurrent.Queue.poll",
         "com.zaxxer.hikari.Pool.getConnection", 1),
        ("batch", "runnable", None, None, None, 0.92)]


@pytest.mark.parametrize("stack", [
    (*PAGE, *methods("sun/nio/ch/SelectorImpl.select"), *FUTEX),
    (*TOMCAT, *SLEEP),
    (*TOMCAT[2:], *methods("java/util/concurrent/ArrayBlockingQueue.put"), *PARK),
    (Frame("[incomplete: exited]", kind=MARKER), *SLEEP)],
    ids=["selector", "library's task", "full queue", "incomplete"])
def test_a_thread_that_may_have_a_job_is_not_idle(stack):
    write_recording([wall(stack, 1000), wall(IDLE, 1000, tid=1)])
    assert summary()["idle_threads"] == 1 == summary()["waits"][0]["threads"]


def test_idle_threads_do_not_hide_flawed_stacks():
    write_recording([wall((Frame("[incomplete: exited]", kind=MARKER), *SLEEP), 500),
                     wall((*PAGE, *SLEEP), 500), wall(IDLE, 99000, tid=1)])
    trust = summary()["trust"]
    assert (trust["verdict"], trust["incomplete_percent"]) == ("poor", 50)


def test_a_library_that_calls_back_has_its_whole_total():
    dispatch = methods("app/Filter.run", "org/springframework/Dispatcher.service")
    write_recording([Sample((*dispatch, *methods("app/Controller.get")), 30),
                     Sample((*dispatch, *methods("com/fasterxml/Mapper.write")), 70)])
    assert columns(summary()["hot_paths"], "method", "depth", "percent") == [
        ("app.Filter.run", 0, 100), ("org.springframework.Dispatcher.service", 1, 100),
        ("app.Controller.get", 2, 30)]


def test_the_split_of_collapsed_stacks_has_only_what_their_names_tell():
    Path("in.txt").write_text(
        "app/Main.main 4\nv8::Run 3\nMain.main;[unknown] 1\n"
        "libjvm.so`CompileBroker::compiler_thread_loop;libc.so.6`malloc 2\n")
    found = summary("in.txt")
    assert {part: share for part, share in found["split"].items() if share} == {
        "application": 40, "jit": 20, "unknown": 40}
    assert found["trust"]["approximate_percent"] is None


def test_a_host_starts_with_its_processes_by_name():
    write_recording([
        *(Sample(methods("javac/Main.main", "javac/Attr.visit"), 100, pid=pid, process="javac")
          for pid in range(1, 7)),
        *(Sample(("main", f"work{pid}"), 20, pid=pid, process=f"tool{pid}")
          for pid in range(10, 30))])
    found = summary()
    assert columns(found["processes"], "name", "processes", "percent", "hottest")[:2] == [
        ("javac", 6, 60, "javac.Attr.visit"), ("tool10", 1, 2, "work10")]
    assert [row["method"] for row in found["hot_paths"]] == ["javac.Main.main", "javac.Attr.visit"]
    lines = asprof("report").stdout.splitlines()
    assert lines[3].endswith("javac (6 processes): javac.Attr.visit")
    assert re.fullmatch(r" +30.0% .* \(15 more\)", lines[9])


@pytest.mark.parametrize("event", ["cpu", "wall", "alloc"])
@pytest.mark.parametrize("process_count", [1, 9])
@pytest.mark.parametrize("causes", [(), ("gc", "lock", "io")])
def test_the_fullest_summary_has_at_most_40_lines(event, process_count, causes):
    def samples():
        yield from (stall(cause, 0, 100, pid=1, process="p1") for cause in causes)
        for pid in range(1, process_count + 1):
            yield Sample(IDLE, pid=pid, process=f"p{pid}", event=event, state="sleeping")
            for leaf in range(15):
                for state in "running", "sleeping":
                    yield Sample((*PAGE, *methods(f"app/A.m{leaf}")), 9, pid=pid, process=f"p{pid}",
                                 event=event, state=state, span=SECOND)
    write_recording(samples())
    assert 20 < len(asprof("report", "-e", event, "--title", "A title").stdout.splitlines()) <= 40


def test_allocations_are_by_class_and_in_bytes():
    write_recording([Sample((*QUERY, Frame("byte[]", kind=CLASS)), 3, 3 << 30, "alloc"),
                     Sample(PAGE)])
    assert "split" not in summary("-e", "alloc")
    text = asprof("report", "-e", "alloc").stdout
    assert re.search(r"Classes\n 100.0% +3 GiB  byte\[\] from app.Orders.find\n", text)
    assert text.endswith("other events: -e cpu\n")


@pytest.mark.parametrize("count, lost, verdict, margin", [
    (10000, 0, "good", 0.98), (100, 0, "rough", 9.8), (16, 0, "poor", 24.5),
    (9500, 500, "rough", 0.98), (7000, 3000, "poor", 0.98)])
def test_trust_follows_the_samples_and_the_losses(count, lost, verdict, margin):
    write_recording([Sample(PAGE, count), *[Sample((Frame("[lost]", kind=MARKER),), lost)][:lost]])
    trust = summary()["trust"]
    assert (trust["verdict"], trust["margin_points"]) == (verdict, margin)
    assert trust["lost_percent"] == 100 * lost / (count + lost)


def test_a_few_heavy_samples_give_little_trust():
    write_recording([Sample(PAGE, 10000, 10000, "lock"),
                     Sample(QUERY, 1, 10 * SECOND, "lock", time=START + SECOND)])
    assert summary()["trust"]["verdict"] == "poor"


def test_odd_names_stay_text():
    name = '\x1b[2J"</script>\n'
    write_recording([wall((name, name + "2"), 5, thread=name, process=name),
                     wall(("f",), 1, pid=7)])
    assert "\x1b" not in asprof("report", "--title", name).stdout
    assert "</script>" not in asprof("report", "--json").stdout
    assert summary()["processes"][0]["name"] == r'\x1b[2J"</script>\n'


def test_inputs_without_times_or_samples_have_a_summary():
    Path("in.txt").write_text("main;f 3\nmain;g 1\n")
    assert re.search(r"^ 100.0%  main\n  75.0%    f\n", asprof("report", "in.txt").stdout, re.M)
    assert "cores" not in summary("in.txt")
    write_recording([])
    assert asprof("report").stdout == "cpu: 0 samples\n" and summary()["hot_paths"] == []


def test_a_recording_of_format_1_has_a_summary_of_each_event():
    path = ROOT / "tests/recordings/version-1.data"
    for event in json.loads(asprof("info", "--json", path).stdout)["events"]:
        found = summary(path, "-e", event["name"])
        assert (found["samples"], found["total"]) == (event["samples"], event["total"])


@pytest.mark.parametrize("options", [["-t"], ["--pools"], ["--reverse"], ["--diff", "asprof.data"]])
def test_options_for_a_table_give_flat(options):
    write_recording([Sample(PAGE)])
    assert asprof("report", *options).stdout == asprof("report", *options, "-o", "flat").stdout


def test_json_is_of_the_summary_alone():
    write_recording([Sample(PAGE)])
    asprof("report", "--json", "-f", "out.json")
    assert json.loads(Path("out.json").read_text()) == summary()
    assert "flat has no JSON" in asprof("report", "--json", "-o", "flat", status=2).stderr
