"""Native frames in real recordings: their names, and walks that reach the root."""

import os
import re
import shutil
from pathlib import Path

import pytest

from enough import takes
from harness import ASPROF, BUILD, ROOT, Stacks, asprof, collapsed, need_program, run
from recorder import KNOWN_CALLS

pytestmark = pytest.mark.usefixtures("root")

SUBJECTS = BUILD / "symbols"
SOURCES = ROOT / "tests/symbols"
SPINNER = SUBJECTS / "spinner-dynamic"
UNNAMED = r"library\.so\+0x[0-9a-f]+"


def record(*command, options=()):
    """Returns the stacks, without process frames, and the command's output."""
    result = asprof("record", "-i", "1ms", *options, "--", *command)
    stacks = Stacks()
    for stack, count in collapsed().items():
        stacks[stack[1:] if " pid=" in stack[0] else stack] += count
    return stacks, result.stdout


def recorder_of(*command):
    return lambda: record(*command)[0]


def gather(record_once, *needs):
    """The subjects do a fixed amount of work, so this adds up runs. Each need is the least number
    of samples, and a function that selects them."""
    stacks = Stacks()
    for take in takes():
        for _ in range(take.scale // 2 or 1):
            stacks.update(record_once())
        for least, select in needs:
            take.needs(select(stacks).total(), least, f"samples among {stacks.most_common(4)}")
    return stacks


def assert_mostly(record_once, *frames, needs=()):
    """Nearly all samples under the second last frame have the whole chain, from the root on.
    Returns all the stacks."""
    def whole(stacks):
        return stacks.holding(*frames).where(lambda stack: re.fullmatch(frames[0], stack[0]))

    stacks = gather(record_once, (100, whole), *needs)
    assert whole(stacks).total() >= 0.9 * stacks.holding(frames[-2]).total(), stacks.most_common(8)
    return stacks


def place(subject, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(SUBJECTS / subject, path)).resolve()


def assert_library_leaf(record_once, leaf):
    return assert_mostly(record_once, "_start", "main", "run_library", "library_run", leaf)


@pytest.mark.parametrize("fate", ["delete", "other.so"])
@pytest.mark.threaded
def test_a_library_that_is_deleted_or_replaced_is_named_from_the_mapped_file(fate):
    def record_once():
        place("library-other.so", "other.so")
        return record(SPINNER, "library", place("library-full.so", "library.so"), fate)[0]

    assert_library_leaf(record_once, "hidden_work")


def test_stripped_code_is_one_frame_for_each_function_and_lines_give_its_addresses():
    def leaves(stacks):
        return {int(stack[-1].split("+")[1], 16) for stack in stacks
                if stack[-2:-1] == ("library_run",) and re.fullmatch(UNNAMED, stack[-1])}

    def record_once():
        stacks = record(SPINNER, "library", library)[0]
        exact.update(leaves(collapsed("--lines")))
        return stacks

    exact = set()
    library = place("library-full.stripped", "library.so")
    symbols = run(["nm", "-S", SUBJECTS / "library-full.so"]).stdout
    start, size = (int(number, 16)
                   for number in re.search(r"(\w+) (\w+) t hidden_work\n", symbols).groups())
    assert leaves(assert_library_leaf(record_once, UNNAMED)) == {start}
    assert exact - {start} and exact <= set(range(start, start + size))


@pytest.mark.parametrize("library, debug_file, link, leaf", [
    ("full.linked", "full.debug", "full.debug", "hidden_work"),
    ("full.linked", "other.debug", "full.debug", UNNAMED),
    ("no_id.linked", "no_id.debug", "no_id.debug", "hidden_work"),
    ("no_id.linked", "other_no_id.debug", "no_id.debug", UNNAMED),
], ids=["same-id", "other-id", "same-checksum", "other-checksum"])
def test_a_linked_debug_file_is_used_only_if_it_matches(library, debug_file, link, leaf):
    place(f"library-{debug_file}", f".debug/library-{link}")
    placed = place(f"library-{library}", "library.so")
    assert_library_leaf(recorder_of(SPINNER, "library", placed), leaf)


@pytest.mark.quick
def test_minidebuginfo_names_a_stripped_library():
    library = place("library-full.mini", "library.so")
    assert_library_leaf(recorder_of(SPINNER, "library", library), "hidden_work")


def test_a_build_id_tree_that_only_the_container_sees_is_used():
    notes = run(["readelf", "-n", SUBJECTS / "library-full.so"]).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    place("library-full.debug", f"tree/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    place("library-full.stripped", "tree/library.so")
    place(SPINNER, "tree/spinner")
    for needed in re.findall(r"(/\S+) \(", run(["ldd", SPINNER]).stdout):
        place(needed, f"tree{needed}")
    os.mkdir("jail")
    script = ("mount -t tmpfs none jail && cp -a tree/. jail && "
              "exec chroot jail /spinner library /library.so")
    assert_library_leaf(recorder_of("unshare", "--mount", "sh", "-c", script), "hidden_work")


def test_the_vdso_is_named_and_walked_through():
    def in_vdso(stacks):
        return stacks.holding(r"__vdso_.*|\[vdso\].*")

    stacks = assert_mostly(recorder_of(SPINNER, "vdso"), "_start", "main", "read_the_clock",
                           needs=[(20, in_vdso)])
    assert in_vdso(stacks).share("_start", "read_the_clock", "clock_gettime",
                                 "__vdso_clock_gettime") > 0.9


def test_a_plt_stub_is_named_and_stands_on_its_caller():
    def in_stub(stacks):
        return stacks.where(lambda stack: stack[-1] == "labs@plt")

    stacks = assert_mostly(recorder_of(SPINNER, "plt"), "_start", "main", "call_through_the_plt",
                           needs=[(1, in_stub)])
    assert not stacks.holding(r"spinner-dynamic\+.*")
    assert {stack[-3:-1] for stack in in_stub(stacks)} == {("main", "call_through_the_plt")}


@pytest.mark.parametrize("variant", ["dynamic", "static", "musl"])
def test_a_signal_handler_stands_on_the_code_that_it_interrupted(variant):
    assert_mostly(recorder_of(SUBJECTS / f"spinner-{variant}", "signal"),
                  "_start", "main", "raise_a_signal", "raise", "__restore_rt", "spin_in_handler")


@pytest.mark.parametrize("variant", ["dynamic", "static", "musl"])
def test_threads_are_walked_through_the_c_library_to_their_roots(variant):
    def first(stacks):
        return stacks.holding("_start", "main", "sort_in_two_threads", "sort_numbers")

    def second(stacks):
        return stacks.holding("sort_numbers") - stacks.holding("main")

    stacks = gather(recorder_of(SUBJECTS / f"spinner-{variant}", "sort"), (20, first), (20, second))
    assert stacks.share(r"\[incomplete.*|\[truncated\]") < 0.05, stacks.most_common(8)
    assert first(stacks).total() + second(stacks).total() >= 0.9 * stacks.total()
    assert stacks.holding("compare").share("sort_numbers", ".*", "compare") > 0.95


@pytest.mark.parametrize("mode, link_flags", [
    ("exe", ""), ("exe", "-s -w"), ("pie", "-linkmode=external"),
    ("pie", "-linkmode=external -s -w -extldflags=-fuse-ld=lld"),
], ids=["plain", "stripped", "cgo-pie", "cgo-pie-stripped"])
def test_a_go_program_is_named_and_walked_even_when_stripped(mode, link_flags):
    """A program that uses cgo is linked by the C linker. lld leaves pointers to the loader."""
    if "lld" in link_flags:
        need_program("ld.lld")
    environment = {**os.environ, "GOCACHE": str(BUILD / "go-cache"),
                   "CGO_ENABLED": str(int(mode == "pie"))}
    run([need_program("go"), "build", "-o", "spinner", f"-buildmode={mode}",
         f"-ldflags={link_flags}", SOURCES / "spinner.go"], env=environment)
    assert_mostly(recorder_of("./spinner"), "runtime.goexit", "main.outer", "main.inner")


@pytest.mark.quick
def test_a_rust_program_is_demangled_and_walked():
    run([need_program("rustc"), "-O", SOURCES / "spinner.rs"])
    assert_mostly(recorder_of("./spinner"), "_start", "spinner::main", "spinner::outer",
                  "<?spinner::Counter>?::inner")


@pytest.mark.quick
def test_javascript_is_named_from_nodes_perf_map_and_walked_to_the_root():
    def record_once():
        stacks, output = record(need_program("node"), "--perf-basic-prof", "--no-turbo-inlining",
                                "--interpreted-frames-native-stack", SOURCES / "spinner.js")
        os.unlink(f"/tmp/perf-{output.split()[0]}.map")
        return stacks

    inner = r".*\binner .*spinner\.js.*"
    in_inner = gather(record_once, (300, lambda stacks: stacks.holding(inner))).holding(inner)
    assert in_inner.share("_start", "node::Start", r".*\bouter .*", r".*\binner .*") > 0.9


def test_a_perf_map_that_is_too_large_to_keep_is_told():
    script = ("echo $$; seq -f '%.0f00 10 '$(printf %01000d 0) 40000 >/tmp/perf-$$.map; "
              f"exec {SPINNER} frameless")
    pid = record("sh", "-c", script)[1].split()[0]
    os.unlink(f"/tmp/perf-{pid}.map")
    assert f"(pid {pid}): its perf map is too large" in asprof("info").stdout


def test_generated_code_without_a_frame_pointer_is_never_shown_under_its_callers_caller():
    def generated(stacks):
        return stacks.holding(r"\[generated code\]")

    stacks = generated(gather(recorder_of(SPINNER, "frameless"), (100, generated)))
    assert stacks == stacks.holding(r"call_generated_code|\[incomplete.*", r"\[generated code\]")


@pytest.mark.quick
def test_source_lines_are_shown_when_asked_for():
    lines = (SOURCES / "library.c").read_text().split("\n")
    hot = next(number for number, text in enumerate(lines, 1) if "the hot line" in text)
    place("library-full.debug", "library-full.debug")
    library = place("library-full.linked", "library.so")

    def record_once():
        record(SPINNER, "library", library, options=["--native-lines"])
        return collapsed("--lines")

    assert_mostly(record_once, "_start", r"library_run:\d+", f"hidden_work:({hot - 1}|{hot})")


@pytest.mark.parametrize("variant", ["gcc5", "clang4"])
def test_inlined_functions_are_frames_with_the_line_of_each_call(variant):
    def at(name, comment):
        return f"{name}:{next(n for n, text in enumerate(lines, 1) if text.endswith(comment))}"

    def record_once():
        record(SPINNER, "library", SUBJECTS / f"inlined-{variant}.so", options=["--native-lines"])
        return collapsed("--lines")

    lines = (SOURCES / "inlined.cc").read_text().split("\n")
    stacks = gather(record_once, (50, lambda stacks: stacks.holding("shop::add_one.*")))
    assert {stack[-5:] for stack in stacks if stack[-1].startswith("shop::add_one:")} == {(
        at("library_run", "calls audit"), at("shop::audit", "calls count"),
        at("shop::count", "calls total"), at("shop::Till::total", "calls add_one"),
        at("shop::add_one", "in add_one"))}


def test_the_kernels_names_are_read_to_their_end_before_the_first_sample(strace, start):
    """Reading them takes so long that a JVM could replace the code of a sample that waits."""
    program = start([KNOWN_CALLS, "spin", 600])
    run([strace, "-f", "-qq", "-y", "-o", "calls.log", "-e", "trace=bpf,close", ASPROF, "record",
         "-p", program.pid, "-d", 0.1])
    steps = ["/proc/kallsyms", "attach_type=BPF_PERF_EVENT"]
    assert re.findall("|".join(steps), Path("calls.log").read_text())[:2] == steps


def test_hidden_kernel_names_are_not_read_again_for_the_first_samples(strace):
    run([strace, "-f", "-qq", "-o", "calls.log", "-e", "trace=openat", "-e", "signal=none",
         "unshare", "--mount", "sh", "-c", 'mount --bind /dev/null /proc/kallsyms && exec "$@"',
         "sh", ASPROF, "record", "-i", "1ms", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M",
         "count=2000"])
    assert collapsed().holding(r"\[kernel\].*").total() > 0
    assert Path("calls.log").read_text().count('"/proc/kallsyms"') == 1


def test_allocations_alone_do_not_wait_for_the_kernels_names(strace, any_jdk, start):
    jvm = start(any_jdk.java("Split", 600))
    for take in takes():
        result = run([strace, "-f", "-qq", "-o", "calls.log", "-e", "trace=openat", ASPROF,
                      "record", "-p", jvm.pid, "-e", "alloc", "-d", take.scale], status=None)
        calls = Path("calls.log").read_text()
        assert '"maps"' in calls and "/proc/kallsyms" not in calls
        take.needs(result.returncode == 0, 1, f"recordings with the agent ({result.stderr})")
