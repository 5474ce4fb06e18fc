"""Collapsed files as people have them, compression, and input that is wrong."""

import bz2
import gzip
import io
import lzma
import random
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

from harness import ASPROF, Stacks, asprof, collapsed, info, need_program, need_variable
from synthetic import C1, INLINED, INTERPRETED, KERNEL, MARKER, Frame, Sample, java, write_recording

pytestmark = pytest.mark.quick

TEXT = "main;café 😀;read 3\nmain;write(int, char) 4\nmain;café 😀;read 5\n"
STACKS = {("main", "café 😀", "read"): 8, ("main", "write(int, char)"): 4}


def saved(content, name="input"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def report(content, *options):
    """The stacks and the warnings."""
    result = asprof("report", "-o", "collapsed", *options, saved(content))
    return Stacks.parse(result.stdout), result.stderr


def refusal(path):
    result = asprof("report", path, status=1)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr


def piped(command, data):
    need_program(command[0])
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def zipped(members, method=zipfile.ZIP_DEFLATED, wide=False):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in members.items():
            with archive.open(name, "w", force_zip64=wide) as member:
                member.write(data)
    return out.getvalue()


VARIANTS = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "no-last-newline": TEXT.rstrip(),
    "joined-with-boms": "".join(f"\ufeff{line}\n" for line in TEXT.splitlines()),
    "utf16-le": ("\ufeff" + TEXT.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf16-be": ("\ufeff" + TEXT).encode("utf-16-be"),
    "utf16-joined": "".join(f"\ufeff{line}\n" for line in TEXT.splitlines()).encode("utf-16-le"),
    "utf16-long": ("# 😀\n" * 30_000 + TEXT).encode("utf-16"),
    "utf32": TEXT.encode("utf-32"),
    "comments": f"# interval: 100\n\n \t\n// a;b 7\n{TEXT}  # end 1\n",
    "spacing": "  main; café 😀;read\t8 \nmain;write(int, char);   4\t\n",
    "numbers": "main;café 😀;read 7.25\nmain;café 😀;read .75\nmain;write(int, char) 0.4e+1\nz 0\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_ordinary_spelling_gives_the_same_stacks(variant):
    assert report(VARIANTS[variant]) == (STACKS, "")


def test_half_a_surrogate_pair_costs_one_character():
    text = "a;b\ud83d 1\na;\ude00c 2\n".encode("utf-16", "surrogatepass")
    assert report(text) == ({("a", "b\ufffd"): 1, ("a", "\ufffdc"): 2}, "")


PACKERS = {
    "gzip": gzip.compress,
    "xz": lzma.compress,
    "bzip2": bz2.compress,
    "zstd": lambda data: piped(["zstd", "-c"], data),
    "lz4": lambda data: piped(["lz4", "-c", "-B4"], data),
    "zip": lambda data: zipped({"a": data}),
    "zip-stored": lambda data: zipped({"a": data}, zipfile.ZIP_STORED),
    "zip64": lambda data: zipped({"a": data}, wide=True),
    "zip-streamed": lambda data: piped(["zip", "-q"], data),
    "gzip-in-zip": lambda data: zipped({"a.gz": gzip.compress(data)}),
}


@pytest.fixture(scope="module")
def long_text():
    """Longer than any buffer, with 777 as every count."""
    noise = random.Random(1)
    return "".join(f"main;{noise.randbytes(90).hex()} 777\r\n" for _ in range(7000)).encode()


@pytest.mark.parametrize("packer", PACKERS)
def test_compression_is_undone_and_a_cut_file_gives_its_whole_lines(packer, long_text):
    packed = PACKERS[packer](long_text)
    whole = Stacks.parse(long_text.decode())
    assert report(packed) == (whole, "")
    stacks, warning = report(packed[:len(packed) * 9 // 10])
    assert len(stacks) > len(whole) / 2 and stacks.items() < whole.items()
    assert "is cut short at offset" in warning and warning.count("\n") == 1


@pytest.mark.parametrize("packer", ["gzip", "xz", "bzip2", "zstd", "lz4"])
def test_joined_compressed_files_read_whole_from_standard_input(packer):
    packed = PACKERS[packer](TEXT.encode())
    output = piped([str(ASPROF), "report", "-o", "collapsed", "-"], packed + packed + bytes(4))
    assert Stacks.parse(output.decode()) == {stack: 2 * count for stack, count in STACKS.items()}


def test_a_zip_archive_s_profiles_merge_and_its_other_files_are_named():
    recording = Path(write_recording([Sample(("r",), 2)])).read_bytes()
    saved(zipped({"README": b"Taken on day 3\nof\nthe test.\n", "run/": b"", "__MACOSX/._a": b"\0",
                  "run/a.txt": TEXT.encode(), "run/b.data": recording}))
    facts = info("input")
    assert facts["samples"] == 14 and len(facts["warnings"]) == 1
    assert facts["warnings"][0].startswith("input (README) is not a recording")


def test_a_changed_byte_in_a_zip_archive_is_noticed():
    packed = PACKERS["zip-stored"](TEXT.encode()).replace(b"read 3", b"read 9")
    assert "fails its checksum" in report(packed)[1]


def test_a_zip_member_with_a_damaged_header_is_not_passed_over_in_silence():
    first, second, rest = zipped({"é": b"a 1", "b": b"b 2", "c": b"c 3"}).split(b"PK\3\4", 2)
    stacks, warning = report(b"PK\3\4".join([first, second]) + b"XX\3\4" + rest)
    assert stacks == {("a",): 1} and "input (é): the zip data is damaged at offset" in warning


def test_a_changed_byte_in_a_gzip_file_is_noticed():
    packed = gzip.compress(TEXT.encode(), 0).replace(b"read 3", b"read 9")
    assert "gzip data is damaged" in report(packed)[1]


def test_lines_without_a_count_are_left_out_with_a_warning():
    wrong = "".join(f"a;b {count}\n" for count in ("1,5", "-3", "nan", "1e999", "0x10"))
    stacks, warning = report(f"Stack Samples\n{TEXT}{wrong}")
    assert stacks == STACKS and "left out 6 lines" in warning and "line 1 ends in 'Stack" in warning


def test_two_columns_are_two_events_but_a_name_may_end_in_a_number():
    stacks, warning = report("a;b 1 20\na;c 3 0\n")
    assert stacks == {("a", "b"): 20} and "'-e before' picks the first" in warning
    assert collapsed("-e", "before", "input") == {("a", "b"): 1, ("a", "c"): 3}
    assert report("a;worker 1 20\na;c 3\n") == ({("a", "worker 1"): 20, ("a", "c"): 3}, "")


def test_a_semicolon_in_a_rust_type_or_a_java_descriptor_stays_in_its_frame():
    assert report("a;<[T; 4]>::f;B.c(Lx/Y;[Lx/Z;I)V;[open;g(Long;h 1\n")[0] == {
        ("a", "<[T| 4]>::f", "B.c(Lx/Y|[Lx/Z|I)V", "[open", "g(Long", "h"): 1}


@pytest.mark.parametrize("theirs, ours", [
    ("app/Main$$Lambda$14.0x00007f3a18000a08.run", "app/Main$$Lambda$3+0x00007f0000001000.run"),
    ("app/Main$$Lambda.0x00007f3a18000a08.run_[j]", "app/Main$$Lambda+0x00007f0000001000.run"),
    ("app/Main$$Lambda$14/1831932724.run", "app/Main$$Lambda$3/99.run"),
    ("app/Main$$Lambda$14+0x00007f3a18000a08.1831932724.run", "app/Main$$Lambda$3/99.run"),
    ("java/lang/invoke/LambdaForm$MH.0x00007f3a18003000.invoke",
     "java/lang/invoke/LambdaForm$MH+0x00007f0000001000.invoke"),
    ("app/Proxy.0x00007f3a18003400.<init>", "app/Proxy+0x00007f0000001000.<init>"),
    ("Proxy.0x00007f3a18003400.run", "Proxy+0x00007f0000001000.run"),
])
def test_async_profilers_hidden_classes_pair_with_ours(theirs, ours):
    Path("theirs.txt").write_text(f"app/Main.main;{theirs} 3\n")
    write_recording([Sample((java("app/Main.main"), java(ours)), count=5)])
    for naming in ([], ["--dot"], ["-s"]):
        [line] = asprof("report", "--diff", "theirs.txt", "-o", "collapsed",
                        *naming).stdout.splitlines()
        assert line.endswith(" 3 5") and "0x" not in line


def test_an_allocated_hidden_class_loses_its_address_and_a_native_frame_keeps_its_own():
    native = ("libc.so.6+0x2a1c0", "app+0x00007f3a18003400", "0x00007f3a18003400")
    Path("in.txt").write_text(f"{';'.join(native)};app.Main$$Lambda$2.0x00007f8c48000c28_[i] 1\n")
    assert list(collapsed("in.txt")) == [(*native, "app.Main$$Lambda")]


def test_only_java_names_get_dots():
    names = ["java/util/HashMap.get", "net/http.Serve", "src/Main.py", "/usr/lib/libFoo.so.1"]
    table = asprof("report", "-o", "flat", saved("".join(f"{name} 1\n" for name in names))).stdout
    assert {line.split()[-1] for line in table.splitlines()[-4:]} == {
        "java.util.HashMap.get", *names[1:]}


@pytest.mark.parametrize("options", [
    [], ["-t"], ["-a"], ["-t", "-a", "--reverse"], ["-p", "200"], ["-p", "app.Main", "-t"],
    ["--thread", "pool*"], ["--filter", "7"], ["--pools"], ["-s"], ["-I", "shop.Cart.add"],
], ids=" ".join)
def test_our_own_collapsed_output_answers_as_the_recording_does(options):
    calls = (java("shop/Main.main", kind=INTERPRETED), java("shop/Cart.add", kind=C1),
             java("shop/Item.<init>"), java("shop/Item.price", kind=INLINED))
    write_recording([
        Sample(calls, 3), Sample(calls[:2], 2, tid=102, thread="pool [x tid=9] 12"),
        Sample((Frame("[incomplete: exited]", kind=MARKER), "f"), tid=103, thread=""),
        Sample(("write", Frame("sys_write", kind=KERNEL)), 5, pid=200, process="my app", tid=7),
        Sample((), 4)])
    asprof("report", "-t", "-a", "-f", "own.collapsed")
    assert collapsed(*options, "own.collapsed") == collapsed(*options) != {}


@pytest.mark.parametrize("make, words", [
    (lambda: b"", "is empty"),
    (lambda: "# nothing\n", "holds no stacks"),
    (lambda: b"\x7fELF\2\1\1" + bytes(100), "zero byte at offset 7, so it is binary"),
    (lambda: TEXT.encode("utf-16-le"), "UTF-16 without a byte order mark"),
    (lambda: TEXT.encode("utf-16-be"), "UTF-16 without a byte order mark"),
    (lambda: "<html>\n<p>version 2\n</html>\n", "line 1 ends in '<html>'"),
    (lambda: b"\x1f\x8b\x08\0" + b"\xff" * 50, "gzip data is damaged at offset"),
    (lambda: zipped({"a": b"a 1"}, zipfile.ZIP_LZMA), "unzip it first"),
    (lambda: b"\x89ASPROF\0\1", "no whole block"),
    (lambda: "a 1\n" + "f;" * 70_000 + "g 1\n", "line 2 has more than 65536 frames"),
    (lambda: gzip.compress(b"a 1\n" + b"x" * (17 << 20)), "line 2 is longer than 16 MiB"),
    (lambda: bz2.compress(b"# " + b"x" * (1 << 20) + b"\n") * 10_000, "more than 1000 times"),
    (lambda: gzip.compress(lzma.compress(bz2.compress(gzip.compress(b"a 1")))), "3 times over"),
], ids=["empty", "comments", "binary", "utf16-le", "utf16-be", "prose", "damaged", "method",
        "header", "deep", "long", "bomb", "nested"])
def test_wrong_input_gets_one_line_with_the_cause(make, words):
    assert words in refusal(saved(make()))


def test_a_folder_or_a_missing_file_gets_one_line():
    assert "cannot read .: Is a directory" in refusal(".")
    assert "cannot open absent: No such file" in refusal("absent")


def test_a_recording_reads_compressed_and_joined():
    recording = Path(write_recording([Sample(("a", "b"), 3)])).read_bytes()
    assert report(piped(["zstd", "-c"], recording + recording)) == ({("a", "b"): 6}, "")


# The sums of each file's last column, taken with awk.
CORPUS = {
    "asprof-sample1.txt": 185,
    "inferno-async-profiler.txt": 3279,
    "inferno-austin.txt": 291,
    "inferno-differential-zero.txt": 80,
    "inferno-differential.txt": 513,
    "inferno-fractional-spaces.txt": 334.618,
    "inferno-vsprof-crlf.txt": 55846591,
    "speedscope-crlf.txt": 14,
    "speedscope-invalid-lines.txt": 14,
    "speedscope-utf16-be.txt": 14,
    "speedscope-utf16-le.txt": 14,
}


@pytest.mark.parametrize("name", CORPUS)
@pytest.mark.outside
def test_other_tools_files_keep_their_totals_and_names(name):
    path = Path(need_variable("PROFILE_CORPUS"), "collapsed", name)
    stacks = collapsed("-a", path)
    assert stacks.total() == pytest.approx(CORPUS[name], abs=1e-6)
    text = path.read_text("utf-16" if "utf16" in name else "utf-8")
    spelled = re.sub(r"(\$\$Lambda)\$\d+\.\d+", r"\1", text).replace("[T; _]", "[T| _]")
    assert all(f"\n{';'.join(stack)} " in f"\n{spelled}" for stack in stacks)
