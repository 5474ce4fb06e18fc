"""Under any filter, every format has the total that a plain model of the filters gives."""

import base64
import io
import random
import re
import zlib
from dataclasses import replace
from pathlib import Path

import pytest

from harness import ROOT, Stacks, asprof, find_pprof, run
from synthetic import KERNEL, MS, START, STATES, Frame, Sample, java, write_recording

ROUNDS = 25
LENGTH_MS = 1000
# Each frame, and its name as a pattern sees it.
FRAMES = {java(f"app/{name}.{method}", line=line): f"app.{name}.{method}"
          for name in ("Cache", "Server") for method in ("get", "run") for line in (1, 2)}
FRAMES |= {Frame("Heap::grow(int)"): "Heap::grow", Frame("write"): "write",
           Frame("vfs_write", kind=KERNEL): "vfs_write"}
THREADS = [dict(pid=pid, process=f"app{pid}", tid=pid + i, thread=name)
           for pid in (100, 200, 300) for i, name in enumerate(["main", "worker-1", "worker-2"])]
PATTERNS = ["app.Cache.*", "app/Server.get", "*.run", "*write", "write", "Heap::grow", "worker-*",
            "main", "absent"]


def random_samples(chance):
    """Wall samples come in runs. The first two samples fix the profile's start and end."""
    yield from (Sample(("write",), time=START + at * MS, **THREADS[i])
                for i, at in ((0, 0), (-1, LENGTH_MS)))
    for _ in range(400):
        event = chance.choice(["cpu", "wall", "alloc"])
        count = chance.randint(1, 9) if event == "wall" else 1
        yield Sample(
            tuple(chance.choices(list(FRAMES), k=chance.randint(0, 6))), count,
            chance.randint(1, 1 << 20) if event == "alloc" else count * 10 * MS, event,
            state=chance.choice(list(STATES)), time=START + chance.randint(0, 900) * MS,
            span=(count - 1) * 10 * MS, **chance.choice(THREADS))


def one_by_one(samples):
    return [replace(sample, count=1, weight=(sample.weight or 10 * MS) // sample.count, span=0,
                    time=sample.time + i * 10 * MS)
            for sample in samples for i in range(sample.count)]


def holds(sample, patterns):
    names = [sample.thread, *(FRAMES.get(frame, frame) for frame in sample.frames)]
    return any(re.fullmatch(re.escape(pattern.replace("/", ".")).replace(r"\*", ".*"), name)
               for pattern in patterns for name in names)


def random_filters(chance):
    """Pairs of options and the test that they stand for. The first picks the event."""
    event = chance.choice(["cpu", "wall", "alloc"])
    kept, dropped = chance.sample(PATTERNS, 2), chance.sample(PATTERNS, 2)
    pids, states = chance.sample([100, 200, 300], 2), chance.sample(list(STATES), 2)
    first, last = chance.randint(0, 500), chance.randint(1, 500)
    others = [
        (["-I", kept[0], "-I", kept[1]], lambda sample: holds(sample, kept)),
        (["-X", dropped[0], "-X", dropped[1]], lambda sample: not holds(sample, dropped)),
        (["-p", f"{pids[0]},app{pids[1]}"], lambda sample: sample.pid in pids),
        (["--filter", "101-201,302"], lambda sample: 101 <= sample.tid <= 201 or sample.tid == 302),
        (["--thread", "w*"], lambda sample: sample.thread.startswith("w")),
        (["--state", ",".join(states)], lambda sample: sample.state in states),
        (["--from", f"{first}ms"], lambda sample: sample.time >= START + first * MS),
        (["--to", f"-{last}ms"], lambda sample: sample.time < START + (LENGTH_MS - last) * MS),
    ]
    return [(["-e", event], lambda sample: sample.event == event),
            *chance.sample(others, chance.randint(0, 4))]


def summed(pattern, path):
    """The sums of a pattern's groups over the lines of a file."""
    rows = re.findall(pattern, Path(path).read_text(), re.MULTILINE)
    return tuple(sum(map(int, column)) for column in zip(*rows))


def pprof_totals(path):
    run([find_pprof(), "-symbolize=none", "-raw", "-output=raw", path])
    return summed(r"^ +(\d+) +(\d+): \d", "raw")


def read_varint(stream):
    value = shift = 0
    for byte, in iter(lambda: stream.read(1), b""):
        value |= (byte & 0x7f) << shift
        shift += 7
        if byte < 0x80:
            return value
    return None


def page_totals(path):
    """The sums of the last two columns that page_data.h describes, over all events."""
    encoded = re.search(r'<script id="data".*?>(.*?)<', Path(path).read_text())[1]
    data = io.BytesIO(zlib.decompress(base64.b64decode(encoded)))
    data.read(read_varint(data))
    columns = [[read_varint(data) for _ in range(size)]
               for size in iter(lambda: read_varint(data), None)]
    return tuple(sum(column) - len(column) for column in columns[-2:])


@pytest.mark.parametrize("seed", [1, 2])
def test_totals_are_equal_across_formats_under_any_filter(seed, any_jdk):
    chance = random.Random(seed)
    samples = list(random_samples(chance))
    write_recording(samples)
    singles = one_by_one(samples)
    expected_in_jfr = {}
    for number in range(ROUNDS):
        filters = random_filters(chance)
        selected = [sample for sample in singles if all(test(sample) for _, test in filters)]
        count, weight = len(selected), sum(sample.weight for sample in selected)
        measure = chance.choice(["--samples", "--total"])
        options = [measure, *(word for words, _ in filters for word in words),
                   *chance.sample(["-t", "--pools", "--reverse", "-a", "--lines", "--dot"], 2)]
        asprof("report", *options, "-o", "traces", "-f", "traces", "-o", "flat", "-f", "flat",
               "-f", "all.pb.gz", "-f", "all.svg", "-f", "all.html", "-f", "all.folded",
               "-f", f"{number}-%p.folded", "-f", f"{number}.jfr", status=0 if selected else 1)
        if not selected:
            continue
        value = count if measure == "--samples" else weight
        assert Stacks.parse(Path("all.folded").read_text()).total() == value, options
        assert value == sum(Stacks.parse(path.read_text()).total()
                            for path in Path().glob(f"{number}-*.folded")), options
        if "--reverse" in options:
            entries = re.findall(r"(?m)^ *\S+ \w+ +\S+% +(\d+)  (?: *(?:-|\d+%)  )*[^\s\d]",
                                 Path("flat").read_text())
            assert sum(map(int, entries)) == count, options
        else:
            assert summed(r"^ +(\d+) +\S+% +(\d+)  \S", "flat") == (weight, count), options
        assert summed(r"^--- (\d+) .*, (\d+) sample", "traces") == (weight, count), options
        assert pprof_totals("all.pb.gz") == (count, weight), options
        assert f"<title>all ({value} " in Path("all.svg").read_text(), options
        any_event = [sample.weight for sample in singles
                     if all(test(sample) for _, test in filters[1:])]
        assert page_totals("all.html") == (len(any_event), sum(any_event)), options
        expected_in_jfr[f"{number}.jfr"] = f"{count} {weight if 'alloc' in options else 0}"

    assert len(expected_in_jfr) > ROUNDS / 2
    found = run([any_jdk.tool("java"), ROOT / "tests/synthetic/SumEvents.java", *expected_in_jfr])
    assert dict(zip(expected_in_jfr, found.stdout.splitlines())) == expected_in_jfr
