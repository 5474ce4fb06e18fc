"""The events of a JVM, all in one recording, since starting either program takes long here."""

import json
import re
from pathlib import Path

import pytest

import arm_guest
import harness


@pytest.fixture(scope="module", ids=lambda version: f"jdk{version}",
                params=[pytest.param(each, marks=pytest.mark.quick) for each in arm_guest.JDKS])
def portions(request, signing_guest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("portions")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        signing_guest.run(f"""
            start jvm {arm_guest.java(request.param)} -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
                -Xmx64m -Xlog:safepoint Portions
            asprof-sys record -p $pid -e lock,stalls,exceptions --wall 20ms --alloc 128k &
            await grep asprof-shared /proc/$pid/maps
            sleep 2
            tell jvm go
            wait $!""")
    return folder


def stacks_of(portions, event, *options):
    return harness.collapsed(portions / "asprof.data", "-e", event, *options).holding(
        "Portions.main")


def printed(portions, name):
    return int(re.search(rf"^{name} (\d+)", (portions / "jvm.out").read_text(), re.M)[1])


def test_wall_has_the_time_of_each_sleep(portions):
    stacks = stacks_of(portions, "wall", "--total")
    assert stacks.holding("Portions.longNap").total() == pytest.approx(0.9e9, rel=0.15)
    assert stacks.holding("Portions.shortNap").total() == pytest.approx(0.3e9, rel=0.3)
    naps = stacks.holding(r"Portions\.\w+Nap")
    assert naps.share("java.lang.Thread.sleep", "pthread_cond_timedwait", r"futex_wait_\[k]") > 0.9
    assert not naps.holding(r"\[.*")


def test_alloc_has_the_bytes_of_each_site(portions):
    stacks = stacks_of(portions, "alloc", "--total")
    many = stacks.holding("Portions.manyBytes", r"byte\[]").total()
    few = stacks.holding("Portions.fewLongs", r"long\[]").total()
    assert many + few == pytest.approx(printed(portions, "allocated"), rel=0.15)
    assert many / (many + few) == pytest.approx(0.75, abs=0.07)


def test_lock_has_the_waits_for_a_monitor_and_a_lock(portions):
    stacks = stacks_of(portions, "lock", "--total")
    assert stacks.holding("Portions.enterMonitor", r"Portions\$Ledger").total() == pytest.approx(
        printed(portions, "monitor"), rel=0.1)
    assert stacks.holding("Portions.takeLock", r".*NonfairSync").total() == pytest.approx(
        printed(portions, "lock"), rel=0.1)


def episodes(portions, cause):
    report = harness.asprof("report", portions / "asprof.data", "-o", "stalls", "--json")
    return [each for each in json.loads(report.stdout)["episodes"] if each["cause"] == cause]


@pytest.mark.parametrize("name, method", [("monitor", "enterMonitor"), ("lock", "takeLock")])
def test_stalls_blame_a_locks_holder(portions, name, method):
    wait, = [each for each in episodes(portions, "lock") if f"Portions.{method}" in each["stack"]]
    assert wait["duration_ns"] == pytest.approx(printed(portions, name), rel=0.1)
    assert wait["blamed_thread"] == "auditor" and "Portions.audit" in wait["blamed_stack"]


def test_stalls_blame_the_thread_that_asked_for_a_collection(portions):
    log = (portions / "jvm.out").read_text()
    logged = ([int(total) for total in re.findall(r"Total: (\d+) ns", log)] +
              [float(total) * 1e9 for total in re.findall(r"were stopped: ([\d.]+) seconds", log)])
    pause, = [each for each in episodes(portions, "gc")
              if "Portions.evictAll" in each["blamed_stack"]]
    last_long_one = [each for each in logged if each > 5e6][-1]
    assert pause["duration_ns"] == pytest.approx(last_long_one, rel=0.1)


def test_exceptions_are_counted(portions):
    assert stacks_of(portions, "exceptions").holding(
        "Portions.refuse", r"Portions\$Refusal").total() == 10


def test_live_objects_of_a_jvm_that_record_starts(counted_guest):
    """The agent comes through the preloaded launcher."""
    counted_guest.run(f"""
        printf 'hoard\\nrelease\\nexit\\n' | asprof-sys record --live -e alloc,context-switches \
            -- {arm_guest.java(arm_guest.JDKS[-1])} -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
            -Xms256m AgentEvents >jvm.out""")
    alive = int(Path("jvm.out").read_text().split()[-1])
    kept = harness.collapsed("-e", "live", "--total").holding("AgentEvents.keep", r"long\[]")
    assert kept.total() == pytest.approx(alive, rel=0.35)
    assert harness.collapsed("-e", "context-switches").holding("java.lang.System.gc").total() > 0
