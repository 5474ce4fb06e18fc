"""What `report` selects, how it names it, and the text formats."""

import os
import pty
import re
import resource
import subprocess
from pathlib import Path

import pytest

from harness import ASPROF, asprof, collapsed, find_pprof, run
from synthetic import (C1, CLASS, INLINED, INTERPRETED, KERNEL, MS, SECOND, START, Frame, Sample,
                       java, write_recording)

pytestmark = pytest.mark.quick

MIXED = (
    java("app/Main.main", "([Ljava/lang/String;)V", 7, INTERPRETED),
    java("app/Main$$Lambda$14/0x0000000800c03000.run", kind=C1),
    java("java/util/HashMap.get", line=55),
    java("java/util/HashMap.hash", line=33, kind=INLINED),
    Frame("Heap::allocate(unsigned long, Thread*) const", "libjvm.so"),
    Frame("libz.so.1+0x1a2b", "libz.so.1"),
    Frame("do_syscall_64", kind=KERNEL),
)


def lines(*arguments):
    return sorted(asprof("report", "-o", "collapsed", *arguments).stdout.split("\n")[:-1])


def table(*arguments):
    """What follows flat's column names, with single spaces between the columns."""
    text = asprof("report", *([] if "-o" in arguments else ["-o", "flat"]), *arguments).stdout
    return [re.sub(r"^ *(\d\S*(?: \w+)?) +(\S+%) +(\S+)  ", r"\1 \2 \3 ", line)
            for line in re.split("---\n|its callers\n", text, maxsplit=1)[1].splitlines()]


def failure(*arguments, status=1):
    result = asprof("report", *arguments, status=status)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr


@pytest.mark.parametrize("options, expected", [
    ([], "app/Main.main;app/Main$$Lambda.run;java/util/HashMap.get;java/util/HashMap.hash;"
         "Heap::allocate;libz.so.1+0x1a2b;do_syscall_64_[k]"),
    (["-a", "--dot", "--lines"],
     "app.Main.main:7_[0];app.Main$$Lambda.run_[1];java.util.HashMap.get:55_[j];"
     "java.util.HashMap.hash:33_[i];Heap::allocate;libz.so.1+0x1a2b;do_syscall_64_[k]"),
    (["--simple", "--sig", "--lib"],
     "Main.main([Ljava/lang/String|)V;Main$$Lambda.run()V;HashMap.get()V;HashMap.hash()V;"
     "libjvm.so`Heap::allocate(unsigned long, Thread*) const;libz.so.1+0x1a2b;do_syscall_64_[k]"),
    (["-s", "-t", "--reverse"],
     "[main tid=101];do_syscall_64_[k];libz.so.1+0x1a2b;Heap::allocate;HashMap.hash;HashMap.get;"
     "Main$$Lambda.run;Main.main"),
], ids=["plain", "annotated", "signatures", "reversed"])
def test_naming_options_spell_the_frames(options, expected):
    write_recording([Sample(MIXED, 3)])
    assert lines(*options) == [f"{expected} 3"]


def test_stacks_that_read_the_same_are_one_line():
    write_recording([Sample((java("a/B.c", line=1, kind=C1),), 2),
                     Sample((java("a/B.c", "(I)V", line=2),), 3, tid=102), Sample((), 4)])
    assert lines() == ["[no stack] 4", "a/B.c 5"]
    assert lines("-X", "[no stack]") == ["a/B.c 5"]


@pytest.mark.parametrize("pattern, matches", [
    ("java/util/HashMap.get", True), ("java.util.HashMap.get", True), ("*.HashMap.*", True),
    ("HashMap.get", False), ("java/util/HashMap.ge", False), ("java.util.HashMap.get()V", True),
    ("Heap::allocate", True), ("Heap::allocate(unsigned long, Thread*) const", True),
    ("Heap::allocate(*", True), ("*String*", False), ("do_syscall_64", True), ("*[k]", False),
    ("app.Main$$Lambda.run", True), ("worker-7", True), ("worker", False), ("w*-*", True),
])
def test_a_pattern_matches_a_whole_frame_or_thread_name(pattern, matches):
    write_recording([Sample(MIXED, 1, thread="worker-7"), Sample(("other",), 2),
                     Sample(("third",), 4)])
    assert collapsed("-a", "-I", pattern, "-I", "other").total() == (3 if matches else 2)
    assert collapsed("-a", "-X", pattern, "-X", "other").total() == (4 if matches else 5)


def test_a_pattern_also_matches_a_name_as_it_is_shown():
    write_recording([Sample(MIXED), Sample(("other",), 2)])
    assert collapsed("-s", "--lines", "-I", "HashMap.get:55").total() == 1
    assert collapsed("-l", "-I", "libjvm.so`*").total() == 1


def test_the_process_frame_appears_when_several_processes_are_selected():
    write_recording([Sample(("a", "b"), 1), Sample(("a", "c"), 2, pid=200, process="nginx", tid=7)])
    assert lines() == ["[app.Main pid=100];a;b 1", "[nginx pid=200];a;c 2"]
    assert lines("-t", "--reverse", "-I", "c") == ["[nginx pid=200];[main tid=7];c;a 2"]
    assert lines("-p", "200") == lines("-p", "ngi*,5") == ["a;c 2"]


def test_pools_fold_numbered_threads():
    names = ["worker-1", "worker-12", "pool-1-thread-2", "pool-3-thread-4", "C1 CompilerThread0",
             "C2 CompilerThread0", "C2 CompilerThread1", "GC Thread#0", "GC Thread#1", "Log4j2-TF"]
    write_recording(Sample(("f",), tid=tid, thread=name) for tid, name in enumerate(names, 1))
    assert lines("--pools") == [
        "[C1 CompilerThread#];f 1", "[C2 CompilerThread#];f 2", "[GC Thread#];f 2",
        "[Log4j#-TF];f 1", "[pool-#-thread-#];f 2", "[worker-#];f 2"]


def test_a_renamed_thread_has_the_name_of_the_sample_s_time():
    write_recording([Sample(("f",), 1, thread="task-a"), Sample(("g",), 2, thread="task-b")])
    assert lines("-t") == ["[task-a tid=101];f 1", "[task-b tid=101];g 2"]
    assert lines("--thread", "task-b") == ["g 2"]


def test_two_busy_threads_among_200_idle_ones_keep_their_own_leaves():
    idle = [Sample(("run", "park"), tid=tid, thread=f"idle-{tid}") for tid in range(1000, 1200)]
    write_recording(idle + [Sample(("run", "sort"), 50, tid=1, thread="one"),
                            Sample(("run", "park"), 10, tid=1, thread="one"),
                            Sample(("run", "hash"), 140, tid=2, thread="two")])
    stacks = collapsed("-t", "--reverse")
    assert len(stacks) == 203 and stacks["[one tid=1]", "park", "run"] == 10
    assert table("-t", "--reverse")[:11] == [
        "", "[two tid=2]: 1.40 s (35.00%), 140 samples",
        "1.40 s 35.00% 140 hash", "1.40 s 35.00% 140   run",
        "", "[one tid=1]: 600 ms (15.00%), 60 samples",
        "500 ms 12.50% 50 sort", "500 ms 12.50% 50   run",
        "", "100 ms 2.50% 10 park", "100 ms 2.50% 10   run"]


@pytest.mark.parametrize("name, shown", [
    ("a;b", "a|b"), ("two\nlines", r"two\nlines"), ("</script>", "</script>"),
    ("\x1b[2Jred", r"\x1b[2Jred"), ("fire \U0001f525", "fire \U0001f525"), ("case 12", "case 12"),
    ("bad\udcff", "bad\ufffd"),
])
def test_odd_names_stay_text_on_one_line(name, shown):
    write_recording([Sample((name, name), 5, thread=name, process=name), Sample(("f",), pid=7)])
    assert lines("-t", "-I", name) == [f"[{shown} pid=100];[{shown} tid=101];{shown};{shown} 5"]
    for form in ("flat", "traces", "top-down"):
        text = asprof("report", "-t", "-o", form, "--title", name).stdout
        assert "\x1b" not in text and text.count(shown.replace("|", ";")) >= 4


def test_flat_ranks_methods_by_self_weight():
    write_recording([Sample((java("a/Main.main"), java("a/B.often")), 3, 100, "lock"),
                     Sample((java("a/Main.main"), java("a/B.long")), 1, 300, "lock")])
    assert re.search(r"^ +ns  percent  samples  top$", asprof("report", "-o", "flat").stdout,
                     re.MULTILINE)
    assert table() == ["300 75.00% 1 a.B.long", "100 25.00% 3 a.B.often"]
    assert table("--samples", "-o", "flat=1") == ["100 75.00% 3 a.B.often",
                                                  "(and 1 more; -o flat=0 shows all)"]


def test_flat_reverse_lists_callers_and_counts_recursion_once():
    write_recording([Sample(("main", "fib", "fib", "fib"), 6, 6), Sample(("main", "fib"), 2, 2),
                     Sample(("main", "fib", "add"), 2, 2)])
    assert table("--reverse") == [
        "8 ns 80.00% 8 fib", "6 ns 60.00% 6   fib", "6 ns 60.00% 6     fib",
        "6 ns 60.00% 6       main", "2 ns 20.00% 2   main",
        "", "2 ns 20.00% 2 add", "2 ns 20.00% 2   fib", "2 ns 20.00% 2     main"]
    assert table("--reverse", "--depth", "1", "--minwidth", "30") == [
        "8 ns 80.00% 8 fib", "6 ns 60.00% 6   fib", "2 ns 20.00% 2   (other callers)",
        "", "2 ns 20.00% 2 add", "2 ns 20.00% 2   (other callers)"]
    assert collapsed("-I", "fib").total() == 10


def test_flat_reverse_sums_a_method_s_small_callers_in_one_row():
    write_recording([Sample(("big", "hot"), 990, 990), Sample(("x", "only", "rare"), 1, 1),
                     *(Sample((f"small{i}", "hot"), 3, 3) for i in range(3))])
    assert table("--reverse") == [
        "999 ns 99.90% 999 hot", "990 ns 99.00% 990   big", "9 ns 0.90% 9   (other callers)",
        "", "1 ns 0.10% 1 rare", "1 ns 0.10% 1   only"]


def test_traces_list_the_heaviest_stacks_leaf_first():
    write_recording([Sample(("x",)), Sample((java("a/B.main"), "write"), 3)])
    assert asprof("report", "-o", "traces=1", "-t").stdout.split("\n")[2:] == [
        "--- 30000000 ns (75.00%), 3 samples", "  [ 0] write", "  [ 1] a.B.main",
        "  [ 2] [main tid=101]", "", "(and 1 more; -o traces=0 shows all)", ""]


def test_only_a_terminal_gets_a_shortened_table():
    write_recording(Sample((f"f{i}",)) for i in range(45))
    assert len(table()) == 45
    terminal, other_end = pty.openpty()
    with open(terminal, "rb", 0) as screen, open(other_end, "wb", 0) as out:
        binary = subprocess.run([ASPROF, "report", "-o", "pprof"], stdout=out,
                                stderr=subprocess.PIPE, text=True)
        assert binary.returncode == 2 and "terminal" in binary.stderr
        subprocess.run([ASPROF, "report", "-o", "flat"], stdout=out, check=True)
        out.write(b"end\n")
        assert b"(and 5 more;" in b"".join(iter(screen.readline, b"end\r\n"))


def test_allocations_weigh_their_bytes_and_each_byte_counts_once():
    stack = (java("a/B.c"), Frame("java/lang/String[]", kind=CLASS))
    write_recording([Sample(stack, 2, 4096, "allocation-tlab"),
                     Sample(stack, 1, 100, "allocation-outside-tlab")])
    assert lines() == lines("-e", "alloc") == ["a/B.c;java/lang/String[] 4196"]
    assert lines("--samples", "-s") == ["B.c;String[] 3"]
    assert collapsed("-e", "allocation-tlab").total() == 4096
    assert re.search(r" bytes  percent  samples  top\n", asprof("report", "-o", "flat").stdout)


def test_the_default_event_is_cpu_and_an_absent_one_lists_those_present():
    write_recording([Sample(("w",), event="wall", state="sleeping"), Sample(("c",), 2)])
    assert lines() == ["c 2"] and lines("--total") == ["c 20000000"]
    assert "no event 'lock'; it has: wall, cpu" in failure("-e", "lock")
    assert "try -e wall" in failure("--state", "sleeping")
    assert "the filters leave no samples" in failure("-I", "nothing")


def test_a_recording_without_samples_gives_an_empty_report():
    write_recording([Sample((), 0)])
    result = asprof("report", "-o", "collapsed")
    assert result.stdout == "" and "no samples" in result.stderr
    files = [f"empty.{extension}" for extension in ("txt", "html", "svg", "jfr", "pb.gz")]
    asprof("report", *(f"--file={name}" for name in files))
    assert all(map(os.path.getsize, files))


@pytest.mark.parametrize("options, count", [
    (["--from", "2s"], 81), (["--to", "2s"], 20), (["--from", "-1s"], 11), (["--to", "-9.95"], 1),
    (["--from", "2026-03-01T12:00:01Z", "--to", "2026-03-01T13:00:01.25+01:00"], 3),
    (["--to", "2026-03-01T07:00:03"], 30),
])
def test_a_time_range_cuts_a_run_of_samples(options, count, monkeypatch):
    monkeypatch.setenv("TZ", "EST5")
    write_recording([Sample(("sleep",), 101, 101 * 100 * MS, time=START, span=10 * SECOND)])
    assert lines(*options) == [f"sleep {count}"]
    assert lines("--total", *options) == [f"sleep {count * 100 * MS}"]


def test_collapsed_input_merges_and_says_what_it_lacks():
    Path("old.folded").write_text("main;f 1.5\nmain;g 4.5\n")
    write_recording([Sample(("main", "f"), 4, pid=0, process="")])
    assert lines("asprof.data", "old.folded") == ["main;f 5.5", "main;g 4.5"]
    assert table("asprof.data", "old.folded") == ["40000000 55.00% 5.5 f", "0 45.00% 4.5 g"]
    assert "no times" in failure("old.folded", "--from", "1s")
    total = asprof("report", "-o", "collapsed", "--total", "old.folded")
    assert total.stdout == "main;f 1.5\nmain;g 4.5\n" and "no weights" in total.stderr


def test_diff_compares_runs_whose_ids_differ():
    write_recording([Sample(("m", "same"), 5, 5), Sample(("m", "gone"), 5, 5)], "base.data")
    write_recording([Sample(("m", "same"), 12, 12, tid=9), Sample(("m", "new"), 8, 8, tid=9)])
    assert lines("--diff", "base.data", "-t") == [
        "[main];m;gone 5 0", "[main];m;new 0 8", "[main];m;same 5 12"]
    assert [row.split() for row in table("--diff", "base.data")] == [
        ["0", "0.00%", "0", "50.00%", "-50.00%", "gone"],
        ["8", "40.00%", "8", "0.00%", "+40.00%", "new"],
        ["12", "60.00%", "12", "50.00%", "+10.00%", "same"]]
    assert lines("--diff", "base.data", "-I", "new") == ["m;new 0 8"]


def test_pprof_has_labels_and_lines():
    write_recording([Sample(MIXED, 3), Sample(("f",), pid=7, process="nginx", tid=8, thread="io")])
    asprof("report", "-f", "out.pb.gz")
    pprof = find_pprof()
    top = run([pprof, "-top", "-lines", "-tagfocus=process=app.Main", "out.pb.gz"]).stdout
    assert re.search(r" 3 +75.00% +java/util/HashMap.get HashMap.java:55\n", top)
    assert re.search(r"pid:\[7\] process:\[nginx\] thread:\[io\] tid:\[8\]",
                     run([pprof, "-raw", "out.pb.gz"]).stdout)


@pytest.mark.parametrize("form", ["flat", "traces", "collapsed", "pprof", "jfr", "svg", "tree"])
def test_a_deep_stack_needs_no_deep_c_stack(form):
    write_recording([Sample(("root",) + ("f",) * 30_000 + ("leaf",))])
    depth = ["--depth", "5000"] if form == "flat" else []
    asprof("report", "-o", form, "--reverse", "-I", "root", "-f", "out", *depth,
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (256 << 10,) * 2))
    assert os.path.getsize("out") > (100 if form in ("pprof", "tree") else 60_000)


@pytest.mark.parametrize("arguments, named", [
    ("--nonsense", "--nonsense"), ("-o", "-o"), ("-o pie", "collapsed"), ("-o flat=x", "'x'"),
    ("-o collapsed=3", "=N"), ("-f out.png", "out.png"), ("-o flat -o traces", "-f"),
    ("-o flat -f a.txt -o traces", "-o traces"), ("-f a.txt -f ./a.txt", "a.txt"),
    ("--samples --total", "--total"), ("--state dozing", "dozing"), ("--filter 9-3", "9-3"),
    ("-p 1,,2", "-p"), ("--from noon", "noon"), ("--to 2026-02-30T10:00", "2026-02-30"),
    ("--from 5s --to 2s", "--from"), ("--from -2s --to -5s", "--from"), ("--minwidth 101", "101"),
    ("--diff b -o pprof", "--diff"), ("--diff b -f %p.txt", "%p"), ("- --diff -", "once"),
    ("-o flat -f asprof.data", "overwrite"), ("--diff b.txt -f b.txt", "overwrite"),
])
def test_wrong_usage_is_one_line_and_status_2(arguments, named):
    assert named in failure(*arguments.split(), status=2)
    assert os.listdir() == []
