"""pprof files as inputs: our own, Go's, and flawed ones."""

import gzip
import re
from pathlib import Path

import pytest

from harness import ROOT, Stacks, asprof, collapsed, find_pprof, info, need_program, run
from synthetic import CLASS, KERNEL, MARKER, MS, SECOND, START, Frame, Sample, java, write_recording

pytestmark = pytest.mark.quick

NO_STACK = ("[no stack]",)
MAIN, WORK = java("app/Main.main", line=3), java("Worker.work", line=17)
SAMPLES = [
    Sample((MAIN, WORK), 7, tags=(("endpoint", "/cart"), ("thread", "a tag"))),
    Sample((MAIN, WORK), 2, tid=102, thread="pool-1", time=START + 2 * SECOND),
    Sample((MAIN, "write", Frame("vfs_write", kind=KERNEL)), 3, pid=200, process="other", tid=201),
    Sample((Frame("[truncated]", kind=MARKER), WORK)),
    Sample(()),
    Sample((MAIN, Frame("java/lang/String", kind=CLASS)), 2, 4096, "alloc"),
]


@pytest.mark.parametrize("event, written_with", [
    ("cpu", []), ("cpu", ["-t", "-a"]), ("alloc", [])])
def test_what_we_write_reads_back_the_same(event, written_with):
    asprof("report", write_recording(SAMPLES), "-e", event, "-f", "out.pb.gz", *written_with)
    Path("plain").write_bytes(gzip.decompress(Path("out.pb.gz").read_bytes()))
    views = [["--samples", "-t", "--lines"], ["--total", "--dot"]]
    if event == "cpu":
        views += [["--by-tag", "endpoint"], ["--tag", "thread=a tag"]]
    for options in views:
        # Alone, `alloc` has one process.
        ours = collapsed("-e", event, *options, *(["-p", 100] if event == "alloc" else []))
        assert collapsed("out.pb.gz", *options) == collapsed("plain", *options) == ours, options
    assert info("plain")["duration_seconds"] == 2
    assert "have no times" in asprof("report", "plain", "--from", "1s", status=1).stderr


def test_sums_of_stalls_are_not_listed_as_episodes():
    stall = Sample((MAIN, "[stall: io]"), event="stalls", observed=10 * MS)
    asprof("report", write_recording([stall, stall]), "-f", "out.pb.gz")
    assert collapsed("out.pb.gz", "-e", "stall-time", "--total").total() == 20 * MS
    assert "has no stalls" in asprof("report", "out.pb.gz", "-o", "stalls", status=1).stderr


def read_with_go(path, column, *filters):
    """Its stacks, without the labels and the marks of inlined frames."""
    def printed(view):
        return run([find_pprof(), "-symbolize=none", view, "-unit=" + column[1],
                    "-sample_index=" + column[0], *filters, path]).stdout

    stacks = Stacks()
    for trace in re.split(r"-+\+-+\n", printed("-traces"))[1:-1]:
        lines = [line for line in trace.splitlines() if not re.match(r" *\w+:  ", line)]
        value, leaf = lines[0].split(None, 1)
        frames = [line.strip().removesuffix(" (inline)") for line in (leaf, *lines[1:])]
        stacks[tuple(reversed(frames))] += int(re.match(r"\d+", value)[0])
    # Now and then Go's runtime notes an allocation without a stack. Its tool lists no such sample,
    # but has it in the total, which takes no heed of filters.
    if not filters:
        total = int(re.search(r" of (\d+)\w* total", printed("-top"))[1])
        stacks[NO_STACK] = total - stacks.total()
    return +stacks


def test_gos_own_profiles_read_as_its_tool_reads_them():
    run([need_program("go"), "run", ROOT / "tests/workloads/go/profiles.go"], timeout=600)
    for name, column, options in [
            ("cpu", ("samples", "count"), []), ("cpu", ("cpu", "ns"), ["--total"]),
            ("heap", ("inuse_space", "B"), []), ("heap", ("inuse_objects", "count"), ["--samples"]),
            ("heap", ("alloc_space", "B"), ["-e", "alloc"]),
            ("goroutine", ("goroutine", "count"), [])]:
        path = f"{name}.pb.gz"
        assert collapsed(path, *options) == read_with_go(path, column) != {}, column
    assert collapsed("cpu.pb.gz", "--tag", "job=second") == read_with_go(
        "cpu.pb.gz", ("samples", "count"), "-tagfocus=job=second") != {}


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def message(*fields):
    """From pairs of a field's number and a number, bytes or a list of such pairs."""
    def one(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        content = value if isinstance(value, bytes) else message(*value)
        return varint(number << 3 | 2) + varint(len(content)) + content
    return b"".join(one(*field) for field in fields)


def foreign(*samples):
    """Its texts come first, its lists are not packed, and its one column is in milliseconds."""
    texts = b"", b"wall", b"milliseconds", b"outer", b"inner", b"/lib/libfoo.so"
    return message(
        *((6, text) for text in texts), (1, [(1, 1), (2, 2)]), (11, [(1, 1), (2, 2)]), (12, 5),
        (3, [(1, 1), (2, 0x7000), (4, 0x1000), (5, 5)]),
        (5, [(1, 10), (2, 3)]), (5, [(1, 2**40), (3, 4)]),
        (4, [(1, 1), (4, [(1, 2**40)]), (4, [(1, 10)])]), (4, [(1, 2), (2, 1), (3, 0x7a2b)]),
        *((2, [*((1, each) for each in locations), (2, value)]) for locations, value in samples))


def written(content):
    Path("input").write_bytes(content)
    return "input"


def test_another_layout_and_unit_and_addresses_without_names():
    path = written(foreign(([2, 1], 20)))
    stack = ("outer", "inner", "libfoo.so+0x1a2b")
    assert collapsed(path, "-e", "wall", "--total") == {stack: 20 * MS}
    assert collapsed(path, "--samples") == {stack: 4}


def test_a_sample_without_a_stack_keeps_its_weight():
    path = written(foreign(([1], 20), ([], 15)))
    assert read_with_go(path, ("wall", "ms"))[NO_STACK] == 15
    assert collapsed(path, "-e", "wall", "--total") == {
        ("outer", "inner"): 20 * MS, NO_STACK: 15 * MS}


def test_a_weight_of_zero_is_a_weight_and_counts_are_not_added_to_times():
    def two_columns(count, amount, unit, *values):
        return message(*((6, text) for text in (b"", count, b"count", amount, unit, b"work")),
                       (1, [(1, 1), (2, 2)]), (1, [(1, 3), (2, 4)]), (5, [(1, 1), (2, 5)]),
                       (4, [(1, 1), (4, [(1, 1)])]),
                       *((2, [(1, 1), (2, hits), (2, weight)]) for hits, weight in values))

    path = written(two_columns(b"contentions", b"delay", b"nanoseconds", (1, 0), (5, 9 * SECOND)))
    assert collapsed(path, "--total").total() == 9 * SECOND
    path = written(two_columns(b"samples", b"cpu", b"count", (1, 7)))
    recording = write_recording([Sample((MAIN,))])
    assert collapsed(path, recording, "--total").total() == 10 * MS
    assert collapsed(path, recording, "--total", "-e", "cpu-count").total() == 7


def test_a_small_file_that_repeats_deep_stacks_is_refused():
    deep = message((4, [(1, 3), *[(4, [(1, 10)])] * 1024]))
    content = foreign(*[([3] * 63, 5)] * 1000) + deep
    assert "beyond the limit" in asprof("report", written(content), status=1).stderr


def test_the_root_for_a_missing_tag_does_not_come_back_and_otlp_is_no_pprof():
    asprof("report", write_recording(SAMPLES), "--by-tag", "endpoint", "-f", "out.pb.gz", "-f",
           "out.otlp")
    assert collapsed("out.pb.gz") == collapsed()
    assert "it is binary" in asprof("report", "out.otlp", status=1).stderr


@pytest.mark.parametrize("content, warning", [
    (foreign(([1], 5), ([1], 50))[:-1], r"is cut short or damaged at offset \d+"),
    (foreign(([1], 5), ([9, 1], 50)), "lacks some of its names or stacks.*left out: 1"),
    (foreign(([1], 5), ([1], -50)), "negative values"),
], ids=["cut", "no location", "negative"])
def test_a_flawed_file_gives_what_is_whole_and_says_what_is_not(content, warning):
    result = asprof("report", "-o", "collapsed", written(content))
    assert result.stdout == "outer;inner 1\n" and re.search(warning, result.stderr)


@pytest.mark.parametrize("content, cause", [
    (2 * foreign(([1], 5)), "joined"), (foreign(([9], 5)), "no sample in it is whole"),
    (foreign() + 64 * message((1, [(1, 1), (2, 2)])), "65 sample types"),
], ids=["joined", "nothing whole", "many columns"])
def test_a_file_that_gives_nothing_is_refused_in_one_line(content, cause):
    [line] = asprof("report", written(content), status=1).stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize("text", ["\n\nmain;work 3\n", "Hash;Heap 3\n", "2;\"x\" 3\n"])
def test_text_that_starts_like_a_field_is_still_collapsed_stacks(text):
    assert collapsed(written(text.encode())).total() == 3
