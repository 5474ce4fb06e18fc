"""OTLP profiles, as a file and as a push."""

import json
import re
import time
from pathlib import Path

import pytest

import otlp
from harness import BUILD, Stacks, asprof, collapsed, need_program, run
from otlp import Row, read_rows
from pyroscope import Server
from recorder import KNOWN_CALLS
from synthetic import CLASS, MS, Frame, Sample, java, write_recording

pytestmark = pytest.mark.quick

MAIN = java("app/Main.main", line=3)
TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e0036", "00f067aa0ba902b7"
SAMPLES = [
    Sample((MAIN, Frame("write", "libc.so.6")), 2),
    Sample((MAIN, Frame("write", "libc.so.6")), 5),
    Sample((MAIN,), tags=(("trace_id", TRACE), ("span_id", SPAN), ("thread.name", "a tag"))),
    Sample((), 3, pid=200, process="other", tid=201, tags=(("trace_id", "no digits"),)),
    Sample((MAIN, Frame("byte[]", kind=CLASS)), 2, 4096, "alloc"),
]


def test_a_file_has_each_event_under_its_process():
    asprof("report", write_recording(SAMPLES), "-f", "all.otlp")
    app = {"service.name": "app.Main", "process.pid": 100}
    main = {"thread.id": 101, "thread.name": "main"}
    assert sorted(read_rows(Path("all.otlp").read_bytes()), key=lambda row: row.value) == [
        Row(app, "alloc/bytes", ("app/Main.main", "byte[]"), main, None, 4096),
        Row(app, "cpu/nanoseconds", ("app/Main.main",), {**main, "tag.thread.name": "a tag"},
            (TRACE, SPAN), 10 * MS),
        Row({"service.name": "other", "process.pid": 200}, "cpu/nanoseconds", ("[no stack]",),
            {**main, "thread.id": 201, "trace_id": "no digits"}, None, 30 * MS),
        Row(app, "cpu/nanoseconds", ("app/Main.main", "write"), main, None, 70 * MS)]
    asprof("report", "-e", "alloc", "-f", "one.otlp")
    assert [row.type for row in read_rows(Path("one.otlp").read_bytes())] == ["alloc/bytes"]


def test_counts_without_weights_are_not_called_times():
    asprof("report", "-", "-f", "out.otlp", input="a 2.5\nb 1.5\n")
    rows = read_rows(Path("out.otlp").read_bytes())
    assert {row.type for row in rows} == {"samples/count"} and sum(row.value for row in rows) == 4


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Server() as made:
        made.RequestHandlerClass = otlp.Handler
        yield made.listen()


def received(server):
    stacks = Stacks()
    for message in server.pushes:
        for row in read_rows(message):
            stacks[row.stack] += row.value
    return stacks


def test_a_recording_is_pushed_whole_though_the_server_is_busy_at_first(root, server):
    answers = [503]
    server.objection = lambda body: answers and answers.pop()
    asprof("record", "--push", server.url, "--push-format", "otlp", "--label", "service.name=shop",
           "--label", "deployment.environment.name=test", "--", KNOWN_CALLS, "spin", 0.3)
    assert not answers and received(server).total() == collapsed("--total").total() > 0
    resource = read_rows(server.pushes[0])[0].resource
    assert (resource["service.name"], resource["deployment.environment.name"]) == ("shop", "test")
    assert resource["host.name"]


def build_id(path):
    return re.search(r"Build ID: (\w+)", run([need_program("readelf"), "-n", path]).stdout)[1]


def test_programs_of_one_name_each_have_their_own_build_id(root, server, monkeypatch):
    twin = Path(KNOWN_CALLS.name).resolve()
    original = bytes.fromhex(build_id(KNOWN_CALLS))
    twin.write_bytes(KNOWN_CALLS.read_bytes().replace(original, original[::-1]))
    twin.chmod(0o755)
    monkeypatch.setenv("ASPROF_HOST", "node-7")
    asprof("record", "-i", "1ms", "-f", "out.otlp", "--push", server.url, "--push-format", "otlp",
           "--", "sh", "-c", f"{KNOWN_CALLS} spin 0.1 & {twin} spin 0.1; wait")
    for messages in [Path("out.otlp").read_bytes()], server.pushes:
        ids = [[id for name, id in libraries if name == twin.name]
               for message in messages for libraries in otlp.read_build_ids(message).values()]
        assert sorted(filter(None, ids)) == sorted([[build_id(KNOWN_CALLS)], [build_id(twin)]])
        assert {row.resource["host.name"] for row in read_rows(messages[0])} == {"node-7"}


def test_a_large_period_goes_in_parts(server, monkeypatch):
    monkeypatch.setenv("PUSH_OTLP", "1")
    write_recording(Sample(("main", f"{n}_{'x' * 5000}"), time=time.time_ns()) for n in range(1000))
    counts = run([BUILD / "push-driver", f"{server.url}/v1development/profiles/", 0, 60_000, ""],
                 input="asprof.data\n").stdout
    assert json.loads(counts) == {"sent": 1000, "refused": 0, "dropped": 0, "periods": 0}
    assert len(server.pushes) > 1 and max(map(len, server.pushes)) <= 4_000_000
    assert received(server) == collapsed("--total")
