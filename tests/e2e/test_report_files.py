"""Where `report` writes, as whom, and what a failure leaves behind."""

import gzip
import os
import re
import resource
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ASPROF, asprof, run
from synthetic import Sample, write_recording

pytestmark = pytest.mark.quick

NOBODY = 65534
COLLAPSED = "main;work 3\n"


@pytest.fixture(autouse=True)
def recording(in_own_folder):
    write_recording([Sample(("main", "work"), 3)])


def test_each_file_gets_the_format_of_its_extension():
    asprof("report", "-f", "a.txt", "-f", "b.collapsed", "-f", "c.folded", "-f", "d.pb.gz",
           "-f", "e.html", "-f", "f.svg", "-f", "g.jfr")
    assert b"<html" in Path("e.html").read_bytes()[:99]
    assert b"<svg" in Path("f.svg").read_bytes()[:99]
    assert Path("g.jfr").read_bytes().startswith(b"FLR\0")
    assert "percent  samples  top" in Path("a.txt").read_text()
    assert Path("b.collapsed").read_text() == Path("c.folded").read_text() == COLLAPSED
    assert b"work" in gzip.decompress(Path("d.pb.gz").read_bytes())


def test_a_lone_format_is_for_every_file_and_several_each_for_the_next():
    asprof("report", "-f", "a.txt", "-o", "collapsed", "-f", "b")
    assert Path("a.txt").read_text() == Path("b").read_text() == COLLAPSED
    asprof("report", "-o", "traces", "-f", "a", "-f", "b.txt", "-o", "collapsed", "-f", "c.svg")
    assert "[ 0] work" in Path("a").read_text() and "percent" in Path("b.txt").read_text()
    assert Path("c.svg").read_text() == COLLAPSED


def test_percent_p_writes_a_file_for_each_process_with_selected_samples():
    write_recording([Sample(("a",), 1, pid=1), Sample(("b",), 2, pid=2), Sample(("c",), pid=3),
                     Sample(("d",), pid=4, event="wall")])
    asprof("report", "-X", "c", "-f", "%p-100%%.folded", "-f", "all-%t.folded")
    made = sorted(path.name for path in Path().glob("*.folded"))
    assert made[:-1] == ["1-100%.folded", "2-100%.folded"]
    assert [Path(name).read_text() for name in made[:-1]] == ["a 1\n", "b 2\n"]
    assert re.fullmatch(r"all-\d{8}-\d{6}.folded", made[-1])


def test_no_output_replaces_an_input_under_another_name():
    os.symlink("asprof.data", "link.txt")
    assert "overwrite" in asprof("report", "-f", "link.txt", status=2).stderr
    os.rename("asprof.data", "100.folded")
    before = Path("100.folded").read_bytes()
    assert "overwrite" in asprof("report", "100.folded", "-f", "%p.folded", status=1).stderr
    assert Path("100.folded").read_bytes() == before


def test_an_unwritable_output_fails_before_anything_is_written():
    result = asprof("report", "-f", "a.txt", "-f", "missing/b.txt", status=1)
    assert "'missing/b.txt': No such file or directory" in result.stderr
    assert os.listdir() == ["asprof.data"]


def test_a_failure_leaves_the_earlier_file_and_nothing_else():
    write_recording(Sample((f"function_{i:0100}",)) for i in range(100))
    Path("out.folded").write_text("earlier")
    result = asprof("report", "-f", "out.folded", status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert "'out.folded': File too large" in result.stderr
    asprof("report", "-f", "out.folded", "-I", "nothing", status=1)
    assert Path("out.folded").read_text() == "earlier"
    assert sorted(os.listdir()) == ["asprof.data", "out.folded"]


def test_a_full_disk_is_named_and_costs_no_other_output():
    result = asprof("report", "-o", "collapsed", "-f", "/dev/full", "-f", "kept", status=1)
    assert "'/dev/full': No space left on device" in result.stderr
    assert Path("kept").read_text() == COLLAPSED


@pytest.mark.parametrize("path, status, message", [("-", 0, ""), ("/dev/stdout", 1, "Broken pipe")])
def test_a_closed_pipe_is_a_failure_only_for_a_named_file(path, status, message):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([ASPROF, "report", "-o", "collapsed", "-f", path, "-f", "kept"],
                            stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert result.returncode == status and message in result.stderr
    assert bool(result.stderr) == bool(message) and Path("kept").read_text() == COLLAPSED


def test_fifos_links_modes_and_appending_are_kept():
    os.mkfifo("fifo")
    os.symlink("real", "link")
    Path("real").touch(0o640)
    Path("log").write_text("first\n")
    with open(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)) as fifo, open("log", "a") as log:
        subprocess.run([ASPROF, "report", "-o", "collapsed", "-f", "fifo", "-f", "link", "-f",
                        "/dev/stdout"], stdout=log, check=True)
        assert fifo.read() == Path("real").read_text() == COLLAPSED
    assert Path("log").read_text() == "first\n" + COLLAPSED
    assert Path("link").is_symlink() and stat.S_IMODE(os.stat("real").st_mode) == 0o640


@pytest.fixture
def under_sudo(root, recording, monkeypatch):
    """Moves to a folder of nobody's, who has run sudo. Its subfolder `closed` is root's."""
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        os.chmod(shutil.copy("asprof.data", folder), 0o644)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("SUDO_UID", str(NOBODY))
        monkeypatch.setenv("SUDO_GID", str(NOBODY))
        os.mkdir("closed")
        os.chmod("closed", 0o775)
        yield


def test_under_sudo_files_belong_to_the_invoking_user(under_sudo):
    asprof("report", "-f", "out.txt")
    assert (os.stat("out.txt").st_uid, os.stat("out.txt").st_gid) == (NOBODY, NOBODY)


@pytest.mark.parametrize("target", ["closed/earlier", "closed/new"])
def test_under_sudo_a_link_leads_nowhere_that_the_user_could_not_write(under_sudo, target):
    Path("closed/earlier").write_text("root's")
    os.symlink(target, "out.txt")
    result = run([ASPROF, "report", "-f", "out.txt"], status=1, extra_groups=[0])
    assert "Permission denied" in result.stderr
    assert os.listdir("closed") == ["earlier"] and Path("closed/earlier").read_text() == "root's"
