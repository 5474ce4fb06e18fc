"""Recordings that this release did not write: earlier ones, and one made from the manual."""

import json
import re
import struct
import zlib
from pathlib import Path

import pytest

from harness import ROOT, asprof, collapsed, info, need_program, run

pytestmark = pytest.mark.quick

# Never write these again: they stand for the files that users have.
KEPT = sorted((ROOT / "tests/recordings").glob("version-*.data"))
REPORTS = {
    "cpu.collapsed": ["-t", "-a", "-g", "-l", "--lines"],
    "alloc.collapsed": ["-e", "alloc", "--total"],
    "sleeping.collapsed": ["-e", "wall", "--state", "sleeping", "--from", "1s", "-t"],
}


@pytest.mark.parametrize("recording", KEPT, ids=lambda path: path.stem)
@pytest.mark.parametrize("name", REPORTS)
def test_a_kept_recording_gives_its_reports(recording, name):
    result = asprof("report", "-o", "collapsed", *REPORTS[name], recording)
    expected = recording.with_suffix(f".{name}").read_text()
    assert sorted(result.stdout.splitlines()) == sorted(expected.splitlines()) != []
    has_doubts = name == "cpu.collapsed"
    assert re.fullmatch("asprof-sys: inlining is approximate in .*\n" * has_doubts, result.stderr)


def holds(actual, expected):
    """Later releases may add keys."""
    if isinstance(expected, dict):
        return all(key in actual and holds(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(holds, actual, expected))
    return actual == expected


@pytest.mark.parametrize("recording", KEPT, ids=lambda path: path.stem)
def test_a_kept_recording_gives_its_info(recording):
    assert holds(info(recording), json.loads(recording.with_suffix(".json").read_text()))


def values(*items):
    """Varints, and texts with their NUL."""
    out = bytearray()
    for item in items:
        if isinstance(item, str):
            out += item.encode() + b"\0"
            continue
        while item >= 0x80:
            out.append(item & 0x7f | 0x80)
            item >>= 7
        out.append(item)
    return bytes(out)


def row(*items):
    """With a field of some later release at its end."""
    return values(len(fields := values(*items, "later"))) + fields


def frame(data):
    Path("plain").write_bytes(data)
    run([need_program("zstd"), "-qf", "--no-check", "plain", "-o", "packed"])
    return Path("packed").read_bytes()


def block(sections, text):
    listed = values(len(sections), *(n for tag, data in sections.items() for n in (tag, len(data))))
    payload = frame(listed + b"".join(sections.values())) + frame(text) + bytes(3)
    header = b"\x89ASPROF\0" + struct.pack("<HHIQQII", 1, 0x8001, 0, 42, 0, len(payload),
                                           zlib.crc32(payload))
    return header + struct.pack("<I", zlib.crc32(header)) + payload


def test_a_recording_made_from_the_manual_reads_with_what_later_releases_may_add():
    start = 1_772_366_400 * 10**6
    new, inlined, other_kind = 1 << 3 | 1, 2 << 6, 3 << 6
    strings = ["a/B", "B.java", "main", "()V", "add"]
    Path("asprof.data").write_bytes(block({
        900: b"a section of a later release",
        0: row(start, 2 * 10**6), 1: row("cpu", 1, 10**7),
        2: row(0, 77, 5, "a.B", "alpha", "/", "", "outside", "why", "21", "exact"),
        3: row(0, 0, 78, 1, 1, "main"), 4: row(1, "java.walker", 3) + row(0, "lost.ring", 2),
        5: row("kernel", "6.1"), 6: row("careful"),
        # main:10 calls add:20, and main:9 stands alone.
        7: values(1, 1, 1, 1), 8: values(0, 0), 9: values(2, 1),
        10: bytes([other_kind | new, inlined | new, other_kind | 3 << 3]), 12: values(7, 6),
        13: values(0, 0), 14: values(20, 40, 1), 15: values(0, 1), 16: values(9, 1),
        17: values(0, 0, 0, 0, 0, 4), 18: values(*map(len, strings)),
        19: values(2 * start, 2000, 1), 20: values(0, 0, 1 << 1 | 1), 21: bytes(3), 22: bytes(3),
        23: values(1, 1, 99), 24: values(4, 2, 1) + struct.pack("<d", 0.5),
        25: values(200, 100, 50), 26: bytes(3), 27: bytes(3),
    }, "".join(strings).encode()))
    assert collapsed("-t", "-a", "-g", "--lines") == {
        ("[main tid=78]", "a/B.main()V:10_[j]", "a/B.add()V:20_[i]"): 2,
        ("[main tid=78]", "a/B.main()V:9_[1]"): 1, ("[main tid=78]", "a/B.main()V:10_[j]"): 0.5}
    assert holds(info(), {
        "start": "2026-03-01T12:00:00.000Z", "duration_seconds": 2, "lost": 2,
        "events": [{"name": "cpu", "total": 350, "interval": 10**7}],
        "processes": [{"pid": 77, "host": "alpha", "java": "outside", "reason": "why",
                       "version": "21", "inlining": "exact", "java_stacks": {"walker": 3}}],
        "properties": [{"name": "kernel", "value": "6.1"}], "warnings": ["careful"]})
