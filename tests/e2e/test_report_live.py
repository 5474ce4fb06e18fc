"""Reports of `record --live` must not pass for reports of all allocations."""

import base64
import gzip
import json
import re
import zlib
from pathlib import Path

import pytest

from harness import asprof
from synthetic import Sample, write_recording

pytestmark = pytest.mark.quick


def recording_of(event):
    return write_recording([Sample(("main", "keep"), event=event, weight=4096)], f"{event}.data")


def test_every_format_with_a_heading_says_that_it_shows_live_objects():
    path = recording_of("live")
    for form in ("flat", "traces", "svg"):
        assert "live objects: " in asprof("report", path, "-o", form).stdout, form
    page = asprof("report", path, "-o", "flamegraph").stdout
    data = zlib.decompress(base64.b64decode(re.search(r"\beJ[\w+/]{100,}=*", page)[0]))
    header, _ = json.JSONDecoder().raw_decode(data[data.index(b'{"view"'):].decode("latin-1"))
    assert [event["name"] for event in header["events"]] == ["live objects"]
    asprof("report", path, "-f", "out.pb.gz")
    assert b"\4live" in gzip.decompress(Path("out.pb.gz").read_bytes())


def test_alloc_shows_live_objects_with_a_warning_and_is_never_compared_with_them():
    live, alloc = recording_of("live"), recording_of("alloc")
    result = asprof("report", live, "-e", "alloc")
    assert "live objects" in result.stdout and "still alive" in result.stderr
    both = asprof("report", live, alloc, "-e", "alloc", "-o", "flat")
    assert both.stdout.startswith("Event alloc: 1 sample")
    assert "no event 'alloc'" in asprof("report", alloc, "--diff", live, status=1).stderr
