"""The reports of stalls, on recordings whose right answers are known."""

import json

import pytest

from harness import asprof, collapsed, run
from synthetic import CLASS, MS, START, Frame, Sample, java, stall, write_recording

pytestmark = pytest.mark.quick

POST = (java("app/Page.serve"), java("app/Ledger.post"))
AUDIT = (java("app/Jobs.run"), java("app/Audit.write"))
LEDGER = Frame("app/Ledger", kind=CLASS)
STALLS = [
    stall("gc", 1000, 400, about="G1CollectFull", blamed="housekeeper",
          doing=[java("app/Cache.evictAll")], thread="all threads", tid=0),
    stall("lock", 2000, 300, POST, "app.Ledger", "auditor", AUDIT, thread="req-1", tid=1),
    stall("lock", 2100, 200, POST, "app.Ledger", "auditor", AUDIT, thread="req-2", tid=2),
    stall("lock", 3000, 50, POST, "app.Ledger", "closer", thread="req-1", tid=1),
    stall("io", 4000, 20, POST, thread="req-2", tid=2)]
WORK = Sample(POST, 500, span=5000 * MS)


def wait(end_ms, length_ms, tid, **fields):
    return Sample((*POST, LEDGER), event="lock", time=START + end_ms * MS, weight=length_ms * MS,
                  observed=length_ms * MS, tid=tid, thread=f"req-{tid}", state="sleeping", **fields)


def report_json(*options):
    return json.loads(asprof("report", "--json", *options).stdout)


def milliseconds(*options):
    return {";".join(stack): total / MS
            for stack, total in collapsed("--total", "--dot", *options).items()}


def test_the_summary_of_another_event_has_the_worst_stalls():
    write_recording([WORK, *STALLS])
    lines = [" ".join(line.split()) for line in asprof("report").stdout.splitlines()]
    heading = lines.index("Stalls: 5, and 970 ms of threads' time; see -o stalls")
    assert lines[heading + 1:heading + 4] == [
        '500 ms lock (2) app.Ledger, held by "auditor" in app.Audit.write',
        '400 ms gc (1) G1CollectFull, asked for by "housekeeper" in app.Cache.evictAll', ""]
    culprits = report_json()["stalls"]
    assert [(each["cause"], each["count"], each["duration_ns"] / MS) for each in culprits] == [
        ("lock", 2, 500), ("gc", 1, 400), ("lock", 1, 50), ("io", 1, 20)]
    assert culprits == report_json("-o", "stalls")["culprits"]
    write_recording([WORK, stall("safepoint", 0, 9)])
    assert "stalls" not in report_json() and "Stalls" not in asprof("report").stdout


def test_a_thread_has_the_pauses_of_its_own_jvm():
    write_recording([*STALLS, stall("gc", 0, 70, thread="all threads", tid=0, pid=200)])
    found = report_json("-o", "stalls", "--thread", "req-2")["episodes"]
    assert [each["duration_ns"] / MS for each in found] == [400, 200, 20]


def test_in_jfr_a_wait_for_a_lock_starts_with_its_stall_and_still_finds_its_holder(any_jdk):
    write_recording([WORK, STALLS[1], wait(2300, 300, 1)])
    asprof("report", "-f", "all.jfr")
    events = json.loads(run([any_jdk.tool("jfr"), "print", "--json", "--events",
                             "JavaMonitorEnter,Stall", "all.jfr"]).stdout)["recording"]["events"]
    assert len(events) == 2 and len({each["values"]["startTime"] for each in events}) == 1
    assert milliseconds("--by-holder", "all.jfr") == {
        "app.Jobs.run;app.Audit.write;app.Ledger": 300}


def test_a_range_of_time_has_the_stalls_that_last_into_it():
    write_recording([WORK, *STALLS])
    found = report_json("-o", "stalls", "--from", "1300ms", "--to", "2050ms")["episodes"]
    assert [(each["thread"], each["duration_ns"] / MS) for each in found] == [
        ("all threads", 400), ("req-1", 300)]


def test_each_wait_for_a_lock_goes_to_its_own_holder():
    write_recording([WORK, *STALLS, wait(2301, 302, 1), wait(2302, 201, 2), wait(3050, 50, 1),
                     wait(2200, 3, 3), wait(2400, 4, 1), wait(4015, 10, 2)])
    assert milliseconds("--by-holder", "-t") == {
        "[auditor];app.Jobs.run;app.Audit.write;app.Ledger": 503,
        "[closer];[holder's stack unknown];app.Ledger": 50,
        "[holder unknown];app.Ledger": 17}
    assert milliseconds("--by-holder", "--thread", "closer").popitem()[1] == 50
    assert "app.Audit.write" in asprof("report", "--by-holder").stdout


def test_a_thread_with_the_same_id_in_another_process_is_not_taken_for_the_waiter():
    write_recording([*STALLS, wait(2301, 302, 1, pid=200)])
    assert milliseconds("--by-holder", "-p", 200) == {"[holder unknown];app.Ledger": 302}
    assert sum(milliseconds("--by-holder", "-p", 100).values()) == 550


def test_stalls_alone_give_the_holders_of_the_long_waits():
    write_recording(STALLS)
    assert milliseconds("--by-holder") == {"app.Jobs.run;app.Audit.write;app.Ledger": 500,
                                           "[holder's stack unknown];app.Ledger": 50}


def test_by_holder_says_what_it_needs():
    write_recording([WORK, STALLS[0], wait(2301, 302, 1)])
    assert "record with -e lock --stalls 1ms" in asprof("report", "--by-holder", status=1).stderr
    assert "leave out -e cpu" in asprof("report", "--by-holder", "-e", "cpu", status=2).stderr
