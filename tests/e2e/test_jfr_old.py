"""Reading JFR files of format 0.9, from Oracle's JDK 7 and 8."""

import csv
import re
from pathlib import Path

import pytest

from harness import Stacks, asprof, collapsed, info, need_variable
from jfr_layout import Layout
from jfr_old_files import example, record, ticks

pytestmark = pytest.mark.quick

MS = 10**6
WHOLE = example().bytes()
WORK = ("app/Main.main", "app/Main.work")


def written(content):
    Path("old.jfr").write_bytes(content)
    return "old.jfr"


@pytest.mark.outside
def test_oracles_recording_gives_exactly_the_totals_that_mission_control_finds():
    corpus = Path(need_variable("PROFILE_CORPUS"))
    events = {("jdk.ExecutionSample", "-"): "cpu",
              ("jdk.ObjectAllocationInNewTLAB", "tlabSize"): "allocation-tlab",
              ("jdk.ObjectAllocationOutsideTLAB", "allocationSize"): "allocation-outside-tlab",
              ("jdk.SocketRead", "duration_ns"): "socket-read",
              ("jdk.ThreadPark", "duration_ns"): "park"}
    with open(corpus / "jfr-expected.tsv") as table:
        rows = {(row["event"], row["weight_field"]): row
                for row in csv.DictReader(table, delimiter="\t") if "format 0.9" in row["reader"]}
    for key, event in events.items():
        path = corpus / rows[key]["file"]
        assert collapsed(path, "-e", event, "--samples").total() == int(rows[key]["count"])
        if event != "cpu":
            assert collapsed(path, "-e", event, "--total").total() == int(rows[key]["weight_total"])
    assert asprof("info", path).stderr == ""
    # Only a JFR file shows the sizes of the objects in new TLABs.
    asprof("report", path, "-e", "allocation-tlab", "-f", "new.jfr")
    assert sum(each["allocationSize"] for each in Layout("new.jfr").of_type(
        "jdk.ObjectAllocationInNewTLAB")) == int(
            rows["jdk.ObjectAllocationInNewTLAB", "allocationSize"]["weight_total"])


def test_events_have_their_stacks_weights_and_the_thread_of_their_time():
    path = written(WHOLE)
    assert collapsed(path, "--total", "-t", "-a", "--lines") == {
        ("[early tid=41]", "app/Main.main:5_[0]", "app/Main.work:12_[j]"): 7 * MS,
        ("[late tid=41]", "[truncated]", "app/Main.work_[0]"): 7 * MS}
    assert collapsed(path, "--to", "2s") == {WORK: 1}
    assert collapsed(path, "-e", "alloc") == {(*WORK, "byte[]"): 4096}
    assert collapsed(path, "-e", "io", "--total") == {WORK: 5100 * MS}
    assert collapsed(path, "-e", "lock", "--total") == {(*WORK, "app/Main"): 30 * MS}
    assert "only those of 20 ms or more" in asprof("report", path, "-e", "lock").stdout
    assert collapsed(path, "-e", "stalls", "--total") == {
        ("[stall: gc]", "[about: ParallelGCSystemGC]", "[blamed: late]"): 40 * MS}
    assert [process["name"] for process in info(path)["processes"]] == ["app.Main"]


def test_what_the_jvm_dropped_is_told():
    chunk = example()
    chunk.body += record(2, ticks(0) + bytes(4) + (4096).to_bytes(4, "big"))
    assert "dropped 4096 bytes" in asprof("report", written(chunk.bytes())).stderr


@pytest.mark.parametrize("middle, flaw, samples", [
    (WHOLE[:-20], "is cut short", 4),
    (WHOLE[:300], "is cut short", 4),
    (WHOLE[:8] + bytes(8) + WHOLE[16:600], "never finished", 4),
    (WHOLE[:16] + b"\xff" * 4 + WHOLE[20:], "is damaged", 5),
], ids=["cut metadata", "cut events", "unfinished", "damaged size"])
def test_what_is_whole_around_a_flaw_is_read_with_a_warning(middle, flaw, samples):
    result = asprof("report", "-o", "collapsed", written(WHOLE + middle + WHOLE))
    assert Stacks.parse(result.stdout).total() == samples
    assert re.fullmatch(rf".*old.jfr .*{flaw} at offset \d+.*\n", result.stderr)
