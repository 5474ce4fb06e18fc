"""`flat --reverse` and `top-down` are for people: they fold plumbing, and fit a terminal."""

import collections
import fcntl
import os
import pty
import random
import re
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from harness import ASPROF, asprof
from stack_parts import (COMPILER, FUTEX, IDLE, PAGE, PARK, QUERY, SLEEP, SOCKET_WRITE, TOMCAT,
                         kernel, methods, native, system_call)
from synthetic import CLASS, MARKER, Frame, Sample, write_recording

pytestmark = pytest.mark.quick


def rows(*options):
    """Each row's samples and indented name, and the other lines as they are."""
    lines = asprof("report", *options).stdout.splitlines()[3:]
    return [re.sub(r"^ *\S+ \w+ +\S+% +(\d+)  |^ +", lambda row: f"{row[1]} " if row[1] else "",
                   line) for line in lines if line]


def callers(*options):
    return rows("-o", "flat", "--reverse", "-s", *options)


def on_terminal(columns, *options, **environment):
    terminal, other_end = pty.openpty()
    fcntl.ioctl(other_end, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with open(terminal, "rb", 0) as screen, open(other_end, "wb", 0) as out:
        subprocess.run([ASPROF, "report", *options], stdout=out, check=True,
                       env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment})
        out.write(b"end\n")
        return b"".join(iter(screen.readline, b"end\r\n")).decode().replace("\r", "")


@pytest.mark.parametrize("plumbing, label", [
    (SLEEP, "[sleep]"),
    (SOCKET_WRITE, "[socket write]"),
    ((*methods("java/util/concurrent/locks/ReentrantLock.lock"), *PARK), "[lock]"),
    ((*native("libjvm.so", "InterpreterRuntime::monitorenter"), *FUTEX), "[monitor]"),
    ((*native("libc.so.6", "getppid", "syscall"), *system_call("getppid", "asm_exc_page_fault")),
     "[system call getppid]"),
    (kernel("asm_exc_page_fault", "clear_page"), "[page fault]"),
    (kernel("ret_from_fork"), "[kernel]")])
def test_plumbing_is_one_row_that_leads_to_the_application(plumbing, label):
    write_recording([Sample((*PAGE, *plumbing), 3)])
    first, leaves, *rest = callers()
    assert first == f"3 {label}"
    assert rest == ["3   Orders.find", "3     Page.get", "3       Filter.run"]
    assert re.fullmatch(rf"\(in {plumbing[-1].name}\S* 100.00%\)", leaves)


def test_a_library_goes_by_the_method_that_was_called_and_a_chain_is_shown_once():
    write_recording([Sample((*QUERY, *methods("java/lang/String.equals")), 5),
                     Sample(QUERY, 3), Sample((*COMPILER, *native("libjvm.so", "Matcher::match")))])
    assert callers() == [
        "5 String.equals", "5   [via Statement.execute]", "5     Orders.find", "5       Page.get",
        "5         Filter.run",
        "3 Select.run", "3   Statement.execute", "3     Orders.find (called as above)",
        "1 [JIT compiler]", "(in Matcher::match 11.11%)"]


def test_a_chain_that_differs_is_shown_again():
    write_recording([Sample(("cron", "a", "b", "c", "one"), 3),
                     Sample(("web", "a", "b", "c", "two"), 2),
                     Sample(("cron", "a", "b", "c", "three"))])
    assert [row.split()[1] for row in callers()] == [
        *"one c b a cron".split(), *"two c b a web".split(), *"three c b a cron".split()]


def test_only_wall_leaves_out_the_callers_of_an_idle_activity():
    write_recording([Sample((*TOMCAT[2:3], *IDLE[2:]), event=event) for event in ("cpu", "wall")])
    assert callers()[-1] == "1   Valve0.invoke" and "Valve" not in str(callers("-e", "wall"))


def test_a_class_and_a_marker_are_never_folded():
    marker = Frame("[incomplete: exited]", kind=MARKER)
    grow = methods("java/lang/StringBuilder.append", "java/lang/Text.grow", "java/util/Arrays.copy")
    write_recording([Sample((marker, *TOMCAT[2:5], *PAGE[-1:], *grow, Frame("byte[]", kind=CLASS)),
                            weight=2048, event="alloc")])
    assert callers() == ["1 byte[]", "1   Arrays.copy", "1     [via StringBuilder.append]",
                         "1       Orders.find", "1         [via Valve0.invoke]",
                         "1           [incomplete: exited]"]
    assert " 2 KiB  100.00% " in asprof("report", "--reverse").stdout


def test_a_stack_without_the_application_keeps_its_nearest_code():
    write_recording([Sample((*TOMCAT[:4], *SOCKET_WRITE), 2),
                     Sample(kernel("kthread", "worker_thread", "asm_exc_page_fault"))])
    assert [row for row in callers() if not row.startswith("(in ")] == [
        "2 [socket write]", "2   Valve1.invoke", "2     Valve0.invoke",
        "1 asm_exc_page_fault_[k]", "1   worker_thread_[k]", "1     kthread_[k]"]


def test_no_fold_shows_every_frame():
    write_recording([Sample((*PAGE, *SLEEP))])
    assert len(callers("--no-fold", "--depth", "99")) == len(PAGE + SLEEP)
    assert len(rows("-o", "top-down", "--no-fold")) == len(PAGE + SLEEP)


def test_collapsed_input_folds_by_its_names():
    Path("in.txt").write_text("app/Main.main;java/lang/Thread.sleep;JVM_Sleep;os::sleep;futex 4\n")
    text = asprof("report", "in.txt", "--reverse").stdout
    assert re.findall(r"^100.00% +4  (.*)", text, re.MULTILINE) == ["[sleep]", "  app.Main.main"]


def test_wall_has_the_states_as_columns():
    write_recording([Sample(PAGE, 8, event="wall"),
                     Sample(PAGE, 92, event="wall", state="runnable"),
                     Sample(IDLE, 300, event="wall", state="sleeping")])
    lines = asprof("report", "--reverse", "-s", "--depth", "1").stdout.splitlines()
    assert [line.split() for line in lines[2:6] if line] == [
        "time percent samples running runnable sleeping method, and its callers".split(),
        "3 s 75.00% 300 - - 100% [idle]".split(), "1 s 25.00% 100 8% 92% - Orders.find".split()]
    assert re.search(r"25.00% +100 +8% +92% +- +25.00% +Orders.find",
                     asprof("report", "-o", "top-down", "-s").stdout)


def test_top_down_folds_what_only_passes_on_and_keeps_the_heaviest_rows():
    write_recording([Sample(QUERY, 60), Sample(PAGE, 30), Sample(methods("app/Main.main"), 10)])
    tree = [re.sub(r" +", " ", row) for row in rows("-o", "top-down", "-s")]
    assert tree == ["90 Thread.run", "90 (10 frames)", "90 Valve9.invoke", "90 Filter.run",
                    "90 Page.get", "90 30.00% Orders.find", "60 Statement.execute",
                    "60 60.00% Select.run", "10 10.00% Main.main"]
    assert [re.sub(r" +", " ", row) for row in rows("-o", "top-down=7", "-s")] == [
        *tree[:7], "(and more; -o top-down=0 shows all)"]


@pytest.mark.parametrize("seed", [1, 2])
def test_top_down_has_each_heavy_path_with_its_total(seed):
    chance = random.Random(seed)
    samples = [Sample(tuple(chance.choices("abc", k=chance.randint(1, 6))), chance.randint(1, 9),
                      tid=chance.randint(1, 2)) for _ in range(300)]
    write_recording(samples)
    totals = collections.Counter()
    for sample in samples:
        path = (f"[main tid={sample.tid}]", *sample.frames)
        totals.update({path[:end + 1]: sample.count for end in range(len(path))})
    least = 0.01 * sum(sample.count for sample in samples)
    found, path = {}, []
    for row in rows("-o", "top-down", "-t", "--minwidth", "1"):
        count, indent, name = re.fullmatch(r"(\d+) .{9}( *)(.*)", row).groups()
        path[len(indent) // 2:] = [name]
        found[tuple(path)] = int(count)
    assert found == {path: count for path, count in totals.items() if count >= least}


def test_pools_merge_the_processes_of_one_name():
    write_recording([*(Sample(("f",), pid=pid, process="javac", tid=pid) for pid in range(1, 7)),
                     Sample(("g",), pid=9, process="make")])
    assert asprof("report", "--pools", "-o", "collapsed").stdout == (
        "[javac];[main];f 6\n[make];[main];g 1\n")


@pytest.mark.parametrize("form", ["summary", "top-down", "flat --reverse"])
def test_a_terminal_gets_colour_and_short_names_and_a_pipe_neither(form):
    name = "com/example/shop/checkout/internal/payments/gateways/legacy/Gateway.authorise"
    write_recording([Sample(methods("app/Main.main", name), 400)])
    options = ["-o", *form.split()]
    piped = asprof("report", *options).stdout
    assert "\x1b" not in piped and name.replace("/", ".") in piped
    coloured, plain = on_terminal(80, *options), on_terminal(80, *options, NO_COLOR="1")
    assert coloured != plain == re.sub(r"\x1b\[[\d;]*m", "", coloured)
    assert " Gateway.authorise" in plain and max(map(len, plain.splitlines())) <= 80
    assert name.replace("/", ".") in on_terminal(200, *options)


def test_a_narrow_terminal_loses_columns_and_no_name_of_a_row_that_has_several():
    caller = methods("app/" + "Long" * 10 + ".call")
    write_recording(Sample((*caller, *SOCKET_WRITE), event=event) for event in ("cpu", "wall"))
    assert f"[socket write] from {'Long' * 10}.call" in on_terminal(60, NO_COLOR="1")
    table = on_terminal(80, "-e", "wall", "-o", "top-down")
    assert "running" in table and "samples" not in table.split("\n", 1)[1]


def test_a_name_that_is_still_too_long_keeps_its_end():
    write_recording([Sample(("x" * 200 + "é_end",))])
    row = on_terminal(80, "--reverse", NO_COLOR="1").splitlines()[-1]
    assert "  …x" in row and row.endswith("xé_end") and len(row) == 80
