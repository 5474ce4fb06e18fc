"""Native frames in real recordings: their names, and walks that reach the root."""

import os
import re
import shutil
from pathlib import Path

import pytest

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


def stacks_of(*command):
    return record(*command)[0]


def assert_mostly(stacks, *frames):
    """Nearly all samples under the second last frame have the whole chain, from the root on."""
    under = stacks.holding(frames[-2])
    whole = under.holding(*frames).where(lambda stack: re.fullmatch(frames[0], stack[0]))
    assert whole.total() >= max(100, 0.9 * under.total()), stacks.most_common(8)


def place(subject, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(SUBJECTS / subject, path)).resolve()


def assert_library_leaf(stacks, leaf):
    assert_mostly(stacks, "_start", "main", "run_library", "library_run", leaf)


@pytest.mark.parametrize("fate", ["delete", "other.so"])
def test_a_library_that_is_deleted_or_replaced_is_named_from_the_mapped_file(fate):
    place("library-other.so", "other.so")
    library = place("library-full.so", "library.so")
    assert_library_leaf(stacks_of(SPINNER, "library", library, fate), "hidden_work")


def test_stripped_code_is_shown_as_an_offset_that_addr2line_resolves():
    stacks = stacks_of(SPINNER, "library", place("library-full.stripped", "library.so"))
    assert_library_leaf(stacks, UNNAMED)
    offset = stacks.most_common(1)[0][0][-1].split("+")[1]
    resolved = run(["addr2line", "-f", "-e", SUBJECTS / "library-full.so", offset]).stdout
    assert resolved.startswith("hidden_work\n")


@pytest.mark.parametrize("library, debug_file, link, leaf", [
    ("full.linked", "full.debug", "full.debug", "hidden_work"),
    ("full.linked", "other.debug", "full.debug", UNNAMED),
    ("no_id.linked", "no_id.debug", "no_id.debug", "hidden_work"),
    ("no_id.linked", "other_no_id.debug", "no_id.debug", UNNAMED),
], ids=["same-id", "other-id", "same-checksum", "other-checksum"])
def test_a_linked_debug_file_is_used_only_if_it_matches(library, debug_file, link, leaf):
    place(f"library-{debug_file}", f".debug/library-{link}")
    stacks = stacks_of(SPINNER, "library", place(f"library-{library}", "library.so"))
    assert_library_leaf(stacks, leaf)


def test_minidebuginfo_names_a_stripped_library():
    stacks = stacks_of(SPINNER, "library", place("library-full.mini", "library.so"))
    assert_library_leaf(stacks, "hidden_work")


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
    assert_library_leaf(stacks_of("unshare", "--mount", "sh", "-c", script), "hidden_work")


def test_the_vdso_is_named_and_walked_through():
    stacks = stacks_of(SPINNER, "vdso")
    assert_mostly(stacks, "_start", "main", "read_the_clock")
    in_vdso = stacks.holding(r"__vdso_.*|\[vdso\].*")
    assert in_vdso.total() >= 20
    assert in_vdso.share("_start", "read_the_clock", "clock_gettime", "__vdso_clock_gettime") > 0.9


def test_a_plt_stub_is_named_and_stands_on_its_caller():
    stacks = stacks_of(SPINNER, "plt")
    assert_mostly(stacks, "_start", "main", "call_through_the_plt")
    assert not stacks.holding(r"spinner-dynamic\+.*")
    in_stub = stacks.where(lambda stack: stack[-1] == "labs@plt")
    assert {stack[-3:-1] for stack in in_stub} == {("main", "call_through_the_plt")}


@pytest.mark.parametrize("variant", ["dynamic", "static", "musl"])
def test_a_signal_handler_stands_on_the_code_that_it_interrupted(variant):
    stacks = stacks_of(SUBJECTS / f"spinner-{variant}", "signal")
    assert_mostly(stacks, "_start", "main", "raise_a_signal", "raise", "__restore_rt",
                  "spin_in_handler")


@pytest.mark.parametrize("variant", ["dynamic", "static", "musl"])
def test_threads_are_walked_through_the_c_library_to_their_roots(variant):
    stacks = stacks_of(SUBJECTS / f"spinner-{variant}", "sort")
    assert stacks.share(r"\[incomplete.*|\[truncated\]") < 0.05, stacks.most_common(8)
    first = stacks.holding("_start", "main", "sort_in_two_threads", "sort_numbers")
    second = stacks.holding("sort_numbers") - stacks.holding("main")
    assert min(first.total(), second.total()) >= 20
    assert first.total() + second.total() >= 0.9 * stacks.total()
    assert stacks.holding("compare").share("sort_numbers", ".*", "compare") > 0.95


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["plain", "stripped"])
def test_a_go_program_is_named_and_walked_even_when_stripped(flags):
    environment = {**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "0"}
    run([need_program("go"), "build", "-o", "spinner", *flags, SOURCES / "spinner.go"],
        env=environment)
    assert_mostly(stacks_of("./spinner"), "runtime.goexit", "main.outer", "main.inner")


def test_a_rust_program_is_demangled_and_walked():
    run([need_program("rustc"), "-O", SOURCES / "spinner.rs"])
    assert_mostly(stacks_of("./spinner"), "_start", "spinner::main", "spinner::outer",
                  "<?spinner::Counter>?::inner")


def test_javascript_is_named_from_nodes_perf_map_and_walked_to_the_root():
    stacks, output = record(need_program("node"), "--perf-basic-prof", "--no-turbo-inlining",
                            "--interpreted-frames-native-stack", SOURCES / "spinner.js")
    os.unlink(f"/tmp/perf-{output.split()[0]}.map")
    in_inner = stacks.holding(r".*\binner .*spinner\.js.*")
    assert in_inner.total() >= 300, stacks.most_common(4)
    assert in_inner.share("_start", "node::Start", r".*\bouter .*", r".*\binner .*") > 0.9


def test_source_lines_are_shown_when_asked_for():
    lines = (SOURCES / "library.c").read_text().split("\n")
    hot = next(number for number, text in enumerate(lines, 1) if "the hot line" in text)
    place("library-full.debug", "library-full.debug")
    record(SPINNER, "library", place("library-full.linked", "library.so"),
           options=["--native-lines"])
    assert_mostly(collapsed("--lines"), "_start", r"library_run:\d+",
                  f"hidden_work:({hot - 1}|{hot})")


def test_the_kernels_names_are_read_between_loading_bpf_and_the_first_sample(strace, start):
    """Reading them takes so long that a JVM could replace the code of a sample that waits."""
    program = start([KNOWN_CALLS, "spin", 600])
    run([strace, "-f", "-qq", "-o", "calls.log", "-e", "trace=bpf,openat", ASPROF, "record", "-p",
         program.pid, "-d", 0.1])
    steps = ['prog_name="sample_perf', "/proc/kallsyms", "attach_type=BPF_PERF_EVENT"]
    assert re.findall("|".join(steps), Path("calls.log").read_text())[:3] == steps


def test_hidden_kernel_names_are_not_read_again_for_the_first_samples(strace):
    run([strace, "-f", "-qq", "-o", "calls.log", "-e", "trace=openat", "-e", "signal=none",
         "unshare", "--mount", "sh", "-c", 'mount --bind /dev/null /proc/kallsyms && exec "$@"',
         "sh", ASPROF, "record", "-i", "1ms", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M",
         "count=2000"])
    assert collapsed().holding(r"\[kernel\].*").total() > 0
    assert Path("calls.log").read_text().count('"/proc/kallsyms"') == 1


def test_allocations_alone_do_not_wait_for_the_kernels_names(strace, any_jdk, start):
    jvm = start(any_jdk.java("Split", 600))
    run([strace, "-f", "-qq", "-o", "calls.log", "-e", "trace=openat", ASPROF, "record", "-p",
         jvm.pid, "-e", "alloc", "-d", 1])
    calls = Path("calls.log").read_text()
    assert '"maps"' in calls and "/proc/kallsyms" not in calls
