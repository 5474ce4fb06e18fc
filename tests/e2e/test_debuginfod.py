"""Debug files from a server that the test starts, through the real libdebuginfod."""

import collections
import os
from pathlib import Path

import pytest

from agent_harness import wait_until
from debuginfod_server import Server, build_id_of
from harness import ASPROF, BUILD, asprof, collapsed, info, run
from recorder import KNOWN_CALLS, recording

pytestmark = pytest.mark.usefixtures("root")

UNNAMED = r"stripped\+0x\w+"


@pytest.fixture
def server(monkeypatch):
    """It has the debug file of ./stripped."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    server = Server()
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("cache"))
    run(["strip", "-o", "stripped", KNOWN_CALLS])
    server.files[build_id_of(KNOWN_CALLS)] = KNOWN_CALLS
    yield server
    server.close()


def cached_files():
    return list(Path("cache", build_id_of(KNOWN_CALLS)).glob("*"))


def is_sampled(frame):
    return asprof("report", "-o", "collapsed", status=None).stdout and collapsed().holding(frame)


def record_until(target, frame, *options):
    with recording(target, *options) as collector:
        wait_until(lambda: is_sampled(frame), f"{frame} is sampled")
    return collector.output


@pytest.mark.quick
def test_a_stripped_program_gets_its_names_and_lines_and_then_needs_no_server(server, start):
    target = start(["./stripped", "spin", 600])
    record_until(target, "inner_spin", "--native-lines")
    assert collapsed("--lines").holding(r"main:\d+", r"outer_\w+:\d+", r"inner_spin:\d+")
    record_until(target, "inner_spin")
    assert server.asked.count(build_id_of(KNOWN_CALLS)) == 1


def test_no_server_is_asked_about_a_file_that_has_its_names(server, start):
    record_until(start([KNOWN_CALLS, "spin", 600]), "inner_spin")
    assert build_id_of(KNOWN_CALLS) not in server.asked


def test_without_the_variable_not_even_the_library_is_loaded(server, strace, monkeypatch):
    monkeypatch.delenv("DEBUGINFOD_URLS")
    run([strace, "-f", "-qq", "-o", "calls.log", "-e", "trace=openat,execve",
         ASPROF, "record", "-i", "1ms", "--", "./stripped",
         "spin", 0.1])
    assert collapsed().holding(UNNAMED)
    calls = Path("calls.log").read_text()
    assert "asprof-launcher" in calls
    assert "asprof-fetcher" not in calls and "libdebuginfod" not in calls and not server.asked


@pytest.mark.parametrize("fault, words", [("lacks it", "no server has it"),
                                          ("lies", "what the server sent has another build id"),
                                          ("is down", "Connection refused")])
def test_a_file_that_does_not_come_is_told(server, start, fault, words):
    if fault == "lacks it":
        server.files.clear()
    elif fault == "lies":
        server.files[build_id_of(KNOWN_CALLS)] = BUILD / "symbols/library-full.so"
    else:
        server.close()
    with recording(start(["./stripped", "spin", 600])) as collector:
        collector.expect(f".*no debug file for .*/stripped: {words}")
        wait_until(lambda: is_sampled(UNNAMED), "it is sampled")
    assert not collapsed().holding("inner_spin|hidden_work|library_.*")
    assert words in asprof("info").stdout


def test_a_server_that_stalls_costs_a_short_jvm_no_stack_and_leaves_no_file(server, any_jdk):
    jdk = any_jdk.stripped(Path("jdk").absolute())
    server.files = collections.defaultdict(lambda: KNOWN_CALLS)
    server.may_finish.clear()
    result = asprof("record", "--", *jdk.java("Split", 2))
    assert f"debuginfod-find debuginfo {build_id_of(jdk.libjvm())}" in result.stderr
    assert not list(Path("cache").glob("*/debuginfo*"))
    assert not {"collector too slow", "memory budget"} & set(info()["lost_by_cause"])
    stacks = collapsed()
    assert stacks.holding("Split.main").total() > stacks.holding(r"\[incomplete.*").total()


def test_a_file_that_comes_late_names_later_samples_and_sets_a_probe(server, start):
    server.may_finish.clear()
    target = start(["./stripped", "spin", 600])
    with recording(target, "-e", "cpu,uprobe:stripped:outer_light") as collector:
        wait_until(lambda: is_sampled(UNNAMED), "it is sampled")
        server.may_finish.set()
        wait_until(lambda: is_sampled("inner_spin"), "it has names")
        collector.expect(".*the calls during the wait for its debug file are missing")
        wait_until(lambda: "outer_light" in asprof(
            "report", "-o", "collapsed", "-e", "uprobe:stripped:outer_light", status=None).stdout,
            "the probe is hit")
    assert "stripped came late, so earlier samples lack its names" in collector.output


def test_under_sudo_the_cache_belongs_to_the_user(users_folder, server, start, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "65534")
    monkeypatch.setenv("SUDO_GID", "65534")
    record_until(start(["./stripped", "spin", 600]), "inner_spin")
    assert cached_files()
    assert {each.stat().st_uid for each in [Path("cache"), *Path("cache").rglob("*")]} == {65534}
