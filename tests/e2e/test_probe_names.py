"""Probes by the names that reports print. Kprobes change the whole kernel: see tests/vm."""

import re

import pytest

from harness import BUILD, asprof, collapsed, need_program, run
from recorder import await_probes, recording

pytestmark = pytest.mark.usefixtures("root")

OVERLOADS = BUILD / "symbols/overloads"


def count_breakpoints(pid, program):
    """At the starts of the program's functions."""
    starts = re.findall(r"^(\w+) [tTW] ", run(["nm", program]).stdout, re.MULTILINE)
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        base = int(maps.readline().split("-")[0], 16)
        return sum(memory.seek(base + int(start, 16)) and memory.read(1) == b"\xcc"
                   for start in set(starts))


def leaves(event):
    stacks = collapsed("--total", "-g", "-e", event)
    assert stacks.share("_start", "main", ".*") == 1
    return {stack[-1]: count for stack, count in stacks.items()}


@pytest.mark.quick
def test_overloads_copies_and_templates_are_probed_by_their_printed_names(start):
    symbols = run(["nm", OVERLOADS]).stdout
    assert re.search(r"weigh\w+\.constprop\.0\n", symbols) and re.search(r"weigh.*\.cold", symbols)
    expected = {
        "uprobe:overloads:shop::Cart::operator<": {"shop::Cart::operator<(shop::Cart const&)": 1},
        "uprobe:overloads:shop::Cart::add": {"shop::Cart::add(int)": 3,
                                             "shop::Cart::add(char const*, long) const": 5},
        "uprobe:overloads:void shop::store<int, double>": {
            "void shop::store<int, double>(int, double)": 2},
        "uprobe:overloads:_ZN4shop8complainEl": {"shop::complain(long)": 3},
        "uprobe:overloads`shop::weigh": {"shop::weigh(long, long)": 7},
    }
    target = start([OVERLOADS])
    with recording(target, "-e", ",".join(expected)) as collector:
        await_probes(collector, lambda: count_breakpoints(target.pid, OVERLOADS) == 6)
        target.send()
        target.expect("done")
    assert {event: leaves(event) for event in expected} == expected
    assert "has 2 overloads or copies of that function" in collector.output
    assert count_breakpoints(target.pid, OVERLOADS) == 0


def test_its_arguments_choose_one_overload(start):
    name = "shop::Cart::add(char const*, long) const"
    target = start([OVERLOADS])
    with recording(target, "-e", f"uprobe:overloads:{name}") as collector:
        await_probes(collector, lambda: count_breakpoints(target.pid, OVERLOADS))
        target.send()
        target.expect("done")
    assert leaves(f"uprobe:overloads:{name}") == {name: 5}


@pytest.mark.parametrize("name, words", [
    ("Cart::add", "did you mean 'shop::Cart::add' or 'shop::Cart::add_all'?"),
    ("shop::cart::ad_all", "did you mean 'shop::Cart::add_all'"),
    ("shop::Cart::add(long)", "'shop::Cart::add(int)'"),
    ("shop::store", "did you mean 'void shop::store<int, double>'?"),
    ("shop::crowded", "has more than 32 functions named shop::crowded"),
])
def test_a_name_that_misses_gets_advice(start, name, words):
    target = start([OVERLOADS])
    result = asprof("record", "-p", target.pid, "-e", f"uprobe:overloads:{name}", status=1)
    assert words in result.stderr


@pytest.mark.parametrize("event, words", [
    ("Threads::add", "uprobe:libjvm:Threads::add"), ("vfs_read_[k]", "kprobe:vfs_read_[k]"),
    ("uprobe:Threads::add", "lacks a library"), ("kprobe:", "lacks a function"),
])
def test_a_function_that_is_no_event_gets_advice(event, words):
    assert words in asprof("record", "-e", event, "--", "true", status=2).stderr


@pytest.mark.parametrize("mangling", ["legacy", "v0"])
def test_a_rust_function_is_probed_by_its_printed_name(start, mangling):
    with open("calls.rs", "w") as source:
        source.write("""
            struct Till;
            impl Till { #[inline(never)] fn ring(&self) { println!("rung") } }
            fn main() {
                println!("ready");
                for _ in std::io::stdin().lines() { Till.ring() }
            }""")
    run([need_program("rustc"), "-Cprefer-dynamic", "-Crpath", "calls.rs",
         *["-Csymbol-mangling-version=v0"] * (mangling == "v0")])
    name = "<calls::Till>::ring" if mangling == "v0" else "calls::Till::ring"
    target = start(["./calls"])
    with recording(target, "-e", f"uprobe:calls:{name}") as collector:
        await_probes(collector, lambda: count_breakpoints(target.pid, "calls"))
        for _ in range(4):
            target.send()
            target.expect("rung")
    assert collapsed().holding("calls::main", name).total() == 4
