"""Virtual threads in `cpu`, `wall`, `lock` and `threads`, mounted or not."""

import json
import re
import time

import pytest

import harness
from agent_harness import use_cpu, wait_until
from enough import takes
from harness import asprof, collapsed, info
from recorder import now, recording
from thread_dumps import deadlocks, dump, frames, named

pytestmark = pytest.mark.usefixtures("root")
both_versions = pytest.mark.parametrize("version", [21, 25])

ENOUGH_CARRIERS = "-Djdk.virtualThreadScheduler.parallelism=16"
SHARES = {"Services.query": 0.6, "Services.upload": 0.3, "Services.poll": 0.1}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("services")
    harness.run([harness.find_jdk(21).tool("javac"), "-d", folder,
                 harness.ROOT / "tests/workloads/virtual/Services.java"])
    return folder


@pytest.fixture
def services(classes, start):
    def start_services(version, flags, *arguments):
        return start([harness.find_jdk(version).tool("java"), "-cp", classes, *flags.split(),
                      "Services", *arguments])
    return start_services


@pytest.mark.parametrize("version, flags", [
    (21, ""), (25, ""), (21, "-XX:+UseZGC -Xmx512m"), (25, "-XX:+UseZGC -Xmx512m"),
    (25, "-XX:+UseShenandoahGC -Xmx512m")])
def test_requests_that_block_and_work_by_turns_are_whole(version, flags, services):
    jvm = services(version, flags, "requests")
    for take in takes():
        with recording(jvm, "-i", "1ms"):
            use_cpu(jvm, 0.2)
            described = now()
            use_cpu(jvm, 0.7 * take.scale)
        working = collapsed("--from", described).holding("Services.compute")
        whole = working.where(lambda stack: not stack[0].startswith("["))
        for stack in whole:
            assert (stack.count("Services.left"), stack.count("Services.right")) in [
                (150, 0), (0, 120)], stack
            assert stack.count("jdk/internal/vm/Continuation.enter") == 1, stack
        take.needs(whole.total(), 300)
        # A collection amid the first compilations costs some, however long it records.
        frozen = working.holding(r"\[incomplete: frozen frames\]")
        take.needs(max(working.total(), 500), 100 * frozen.total(), "samples for 99 % whole ones")


@both_versions
def test_the_jdks_http_server_is_whole_under_wrk(version, services, start):
    jvm = services(version, "-Dsun.net.httpserver.nodelay=true", "server")
    port = re.search(r"port (\d+)", jvm.output)[1]
    start([harness.need_program("wrk"), "-t1", "-c16", "-d600s", f"http://127.0.0.1:{port}/"],
          ready=None)
    for take in takes():
        with recording(jvm, "-i", "1ms"):
            use_cpu(jvm, 0.3)
            described = now()
            use_cpu(jvm, 1.5 * take.scale)
        carriers = collapsed("--from", described, "--thread", "ForkJoinPool*")
        whole = carriers.where(lambda stack: not stack[0].startswith("["))
        handling = whole.holding("Services.answer")
        assert handling == handling.holding("jdk/internal/vm/Continuation.enter",
                                            r".*ServerImpl\$Exchange.run", "Services.answer")
        take.needs(handling.total(), 50)
        take.needs(carriers.total(), 100 * (carriers.total() - whole.total()),
                   "samples for 99 % whole ones")


def test_wall_gives_each_call_sites_share_of_a_crowd(services):
    jvm = services(21, "", "crowd", 20000)
    with recording(jvm, "-e", "wall"):
        # Three points are then four standard deviations, although a bucket's threads come together.
        wait_until(lambda: time.sleep(0.5) or info()["java_stacks"]["walker"] >= 10000,
                   "enough threads have been read", timeout=120)
    stacks = collapsed("--thread", "virtual threads")
    assert {site: stacks.share(site) for site in SHARES} == pytest.approx(SHARES, abs=0.03)
    summary = json.loads(asprof("report", "--json").stdout)
    assert summary["waits"][0]["threads"] == pytest.approx(20000, rel=0.1)
    assert 0.5 < summary["trust"]["margin_points"] < 3


@both_versions
def test_a_semaphore_with_most_waiters_comes_first(version, services):
    jvm = services(version, ENOUGH_CARRIERS, "waits")
    with recording(jvm, "-e", "wall,lock", "--java", "outside"):
        time.sleep(1.5)
    locks = collapsed("-e", "lock", "--total")
    assert locks.share("Services.borrow", r"java.util.concurrent.Semaphore\$NonfairSync") == (
        pytest.approx(88 / 99, abs=0.04))
    assert locks.share("Services.write", r"Services\$Ledger") == pytest.approx(11 / 99, abs=0.04)
    first, second = json.loads(asprof("report", "-e", "wall", "--json").stdout)["waits"][:2]
    assert (first["activity"], first["site"], first["pinned"]) == (
        "[semaphore]", "Services.borrow", False)
    assert (second["activity"], second["site"], second["pinned"]) == (
        "[monitor]", "Services.write", version < 24)

    threads = dump(jvm.pid)["threads"]
    [borrowers] = [each for each in threads if "Services.borrow" in frames(each)]
    assert (borrowers["count"], borrowers["virtual"], borrowers["state"]) == (88, True, "WAITING")
    blocked = [each for each in threads if each["state"] == "BLOCKED"]
    assert sum(each["count"] for each in blocked) == 11
    assert {(each["waits"]["owner"]["name"], each["pinned"]) for each in blocked} == {
        ("writer", version < 24)}


def test_with_the_agent_lock_tells_of_the_waits_for_monitors_that_it_leaves_out(services):
    jvm = services(25, "", "waits")
    messages = asprof("record", "-p", jvm.pid, "-d", 1.5, "-e", "lock").stderr
    assert collapsed("--total").share("Services.borrow") > 0.8
    has_agent = [each["java"] for each in info()["processes"]] == ["agent"]
    assert ("the last waits of 11 virtual threads" in messages) == has_agent, messages


@pytest.mark.parametrize("version, flags", [
    (21, ""), (25, ""), (25, "-XX:+UseZGC"),
    (25, "-Xcomp -XX:CompileOnly=Services::* -XX:TieredStopAtLevel=1"),
    (25, "-Xcomp -XX:CompileOnly=Services::* -XX:-TieredCompilation")])
def test_a_deadlock_of_virtual_threads_across_a_monitor_and_a_lock(version, flags, services):
    threads = dump(services(version, f"{ENOUGH_CARRIERS} {flags}", "deadlock").pid)
    assert deadlocks(threads) == [["first", "second"]]
    if version >= 24:
        assert frames(named(threads, "second"))[-1] == "Services.lockThenMonitor"


@both_versions
def test_the_dump_has_a_holder_that_computes_and_a_very_deep_thread(version, services):
    jvm = services(version, f"{ENOUGH_CARRIERS} -Xint -Xss8m -XX:+UseSerialGC", "extremes")
    threads = dump(jvm.pid)
    assert named(threads, "patient")["waits"]["owner"]["name"] == "busy"
    [carrier] = [each for each in threads["threads"] if each["carries"]]
    assert (carrier["carries"]["name"], frames(carrier)[-1]) == ("busy", "Services.crunch")
    deep = named(threads, "deep")
    assert frames(deep, "marker") == ["[truncated]"] and "Services.forEver" in frames(deep)
    assert threads["unseen_virtual_threads"] == 0


def test_the_dump_has_every_thread_of_a_crowd_once(services):
    text = asprof("threads", "-p", services(25, "", "crowd", 20000).pid).stdout
    assert "Virtual threads: 20000 " in text
    counts = {site: sum(int(re.match(r"(\d+) virtual threads|", entry)[1] or 1)
                        for entry in text.split("\n\n") if f"at {site}(" in entry)
              for site in SHARES}
    assert counts == {site: round(20000 * share) for site, share in SHARES.items()}


@both_versions
def test_the_forks_of_structured_scopes_are_found(version, start):
    source = harness.ROOT / "tests/workloads/virtual/Forks.java"
    jvm = start([harness.find_jdk(version).tool("java"), "--enable-preview", "--source", version,
                 source])
    leaves = [each for each in dump(jvm.pid)["threads"] if "Forks.leaf" in frames(each)]
    assert sum(each["count"] for each in leaves) == 3 * 5


def test_threads_that_the_jvm_does_not_track_are_counted(services):
    jvm = services(25, "-Djdk.trackAllThreads=false", "crowd", 1000)
    threads = dump(jvm.pid)
    assert threads["unseen_virtual_threads"] == 300
    assert sum(each["count"] for each in threads["threads"] if each["virtual"]) == 700
    messages = asprof("record", "-p", jvm.pid, "-d", 1, "-e", "wall").stderr
    assert "the waits of 300 virtual threads cannot be seen" in messages
    lost = collapsed("--thread", "virtual threads").share(r"\[lost\]")
    assert lost == pytest.approx(0.3, abs=0.03)
