"""What `info` says about any input."""

from pathlib import Path

import pytest

from harness import ASPROF, asprof, info, run
from synthetic import MS, SECOND, START, Sample, write_recording

pytestmark = pytest.mark.quick


def test_it_gives_times_events_and_processes():
    write_recording([
        Sample(("f",), 3),
        Sample(("g",), 5, pid=200, process="nginx", time=START + 2 * SECOND + 500 * MS),
        Sample(("h",), 1, weight=3 << 19, event="alloc")])
    facts = info()
    assert (facts["start"], facts["end"], facts["duration_seconds"]) == (
        "2026-03-01T12:00:00.000Z", "2026-03-01T12:00:02.500Z", 2.5)
    assert (facts["samples"], facts["lost"], facts["warnings"]) == (9, 0, [])
    assert [(e["name"], e["samples"], e["total"], e["unit"]) for e in facts["events"]] == [
        ("cpu", 8, 80 * MS, "ns"), ("alloc", 1, 3 << 19, "bytes")]
    assert [(p["pid"], p["name"], p["samples"], p["java"], p["reason"])
            for p in facts["processes"]] == [(200, "nginx", 5, None, None),
                                             (100, "app.Main", 4, None, None)]
    text = " ".join(asprof("info").stdout.split())
    for part in ("duration 2.50 s, from 2026-03-01T12:00:00.000Z", "cpu 8 samples, 80 ms in all",
                 "alloc 1 sample, 1.50 MiB in all", "200 5 nginx 100 4 app.Main"):
        assert part in text


def test_the_events_line_up_behind_the_longest_name():
    events = ["cpu", "syscalls:sys_enter_write", "uprobe:/opt/café/libm.so:cos"]
    write_recording([Sample(("f",), 3, event=event) for event in events])
    rows = [line for line in asprof("info").stdout.splitlines() if "3 samples" in line]
    assert [row.index("3 samples") for row in rows] == [len(f"  {events[-1]}  ")] * 3


def test_inputs_of_every_kind_merge():
    write_recording([Sample(("f",), 3)])
    asprof("report", "-f", "copy.jfr")
    Path("a.txt").write_text("a;b 0.5\n")
    assert info("asprof.data", "asprof.data", "copy.jfr", "a.txt")["samples"] == 9.5
    assert info("a.txt")["duration_seconds"] is None


def test_markers_in_collapsed_stacks_count():
    Path("a.txt").write_text("main 85\n[lost] 5\n[a pid=1];[incomplete: exited];f 10\n"
                             "f;[truncated] 2\n")
    facts = info("a.txt")
    assert (facts["samples"], facts["lost"], facts["truncated"]) == (102, 5, 2)
    assert facts["incomplete_by_cause"] == {"exited": 10}


def test_names_stay_text():
    name = "a\"b\\\n\x1b[2J</script>😀"
    write_recording([Sample(("f",), process=name)])
    assert info()["processes"][0]["name"] == name
    assert "a\"b\\\\n\\x1b[2J</script>😀\n" in asprof("info").stdout


def test_a_long_list_of_processes_is_shortened_unless_all_are_asked_for():
    write_recording(Sample(("f",), pid, pid=pid, process=f"p{pid}.") for pid in range(1, 26))
    short = asprof("info").stdout
    assert "p6." in short and "p5." not in short and "and 5 more" in short
    assert "p1." in asprof("info", "--all").stdout and len(info()["processes"]) == 25


def test_damage_shows_with_its_offset():
    whole = Path(write_recording([Sample(("f",), 3)])).read_bytes()
    Path("asprof.data").write_bytes(whole + whole[:-1])
    assert info()["samples"] == 3
    assert f"cut or damaged at offset {len(whole)}" in asprof("info").stdout


def test_failures_have_a_status_and_one_line():
    assert asprof("info", status=1).stderr == (
        "asprof-sys: cannot open asprof.data: No such file or directory; "
        "check the name, or make a recording with 'asprof-sys record'\n")
    assert "--nope" in asprof("info", "--nope", status=2).stderr
    write_recording([Sample(("f",))])
    assert "No space left" in run(["sh", "-c", '"$0" info >/dev/full', ASPROF], status=1).stderr
