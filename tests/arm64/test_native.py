"""Native and kernel stacks, from a CPU that signs return addresses."""

import os
import re
from pathlib import Path

import pytest

import arm_guest
import harness
from harness import collapsed

SPIN = "-i 500us -- known_calls spin 0.4"


def assert_split(stacks):
    spinning = stacks.holding("inner_spin")
    assert spinning.total() > 600
    assert spinning.share("_start", "main", "outer_(heavy|light)", "inner_spin") == 1
    assert spinning.share("outer_heavy") == pytest.approx(0.75, abs=0.07)


@pytest.mark.quick
@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_signed_frames_have_their_known_split(signing_guest, sampler):
    signing_guest.run(f"grep -w paca /proc/cpuinfo; asprof-sys record --sampler {sampler} {SPIN}")
    code = harness.run(["aarch64-linux-gnu-objdump", "--disassemble=outer_heavy",
                        arm_guest.BUILD / "workloads/known_calls"]).stdout
    assert "paciasp" in code
    assert_split(collapsed())


@pytest.mark.parametrize("kernel", arm_guest.KERNELS[1:])
def test_other_kernels_record_with_both_samplers(kernel):
    with arm_guest.Guest(kernel, arm_guest.SIGNING_CPU, counted=True) as guest:
        guest.run(f"""asprof-sys record -f bpf.data --sampler bpf --wall 10ms {SPIN}
                      asprof-sys record -f perf.data --sampler perf --wall 10ms {SPIN}
                      grep -m 1 KernelPageSize /proc/self/smaps >page""")
    assert Path("page").read_text().split()[1] == ("16" if kernel.endswith("16k") else "4")
    for name in "bpf.data", "perf.data":
        assert_split(collapsed(name, "-e", "cpu"))
        assert collapsed(name, "-e", "wall").holding("_start", "main", "inner_spin").total() > 30


@pytest.mark.parametrize("variant, is_described", [
    ("signed", True), ("second_key", True), ("debug_frame", True), ("dynamic", True),
    ("clang", False), ("no_tables", False), ("stripped", False), ("musl", False)])
def test_every_instruction_unwinds(signing_guest, variant, is_described):
    """The program fails at a wrong frame or register."""
    output = signing_guest.run(f"test_native_step frames-{variant}",
                               arm_guest.BUILD / f"symbols/frames-{variant}")
    incomplete, lossy = re.search(r"(\d+) incomplete, (\d+) lossy", output).groups()
    assert int(incomplete) == 0
    assert int(lossy) == 0 or not is_described


def test_inferred_frames_are_those_that_the_compiler_describes(signing_guest):
    output = signing_guest.run("compare_rules /usr/lib/aarch64-linux-gnu/libc.so.6")
    asked, answered, wrong = map(int, output.split()[-3:])
    assert asked > 5000 and answered > 0.95 * asked and wrong < 0.002 * asked, output


def test_threads_asleep_in_a_function_without_a_frame_unwind_without_bpf(signing_guest):
    """/proc does not tell the link register, so exactly one frame is missing. glibc makes its calls
    in such a function once a program has had a second thread."""
    signing_guest.run("""
        start locks native_locks
        tell locks ''
        await grep waited locks.out
        asprof-sys record -f bpf.data --sampler bpf -e wall -d 0.3 -p $pid
        asprof-sys record -f perf.data --sampler perf -e wall -d 0.3 -p $pid""")
    (whole,), (polled,) = collapsed("bpf.data"), collapsed("perf.data")
    whole = tuple(frame for frame in whole if not frame.endswith("_[k]"))
    assert whole[0] == "_start" and "main" in whole
    assert polled == (*whole[:-2], "[unknown native frames]", whole[-1])


def test_a_go_program_is_walked_by_its_own_table(signing_guest):
    harness.run([harness.need_program("go"), "build", "-ldflags=-s -w", "-o", "spinner",
                 harness.ROOT / "tests/symbols/spinner.go"], timeout=900,
                env={**os.environ, "GOARCH": "arm64", "GOCACHE": str(harness.BUILD / "go-cache")})
    signing_guest.run("asprof-sys record --sampler perf -i 1ms -- ./spinner", "spinner")
    inner = collapsed().holding("main.inner")
    assert inner.total() > 300 and inner.share("runtime.goexit", "main.outer", "main.inner") > 0.99


def test_trace_contexts_are_found_in_every_kind_of_thread_variable(signing_guest):
    """In the program, in a library beside the thread pointer, and in one with a block apart."""
    signing_guest.run("""
        start whole otel_service_whole
        pids=$pid
        for library in descriptor large; do
            start $library otel_service /workloads/libotel_$library.so
            pids=$pids,$pid
        done
        for pid in $started; do kill -STOP $pid; done
        asprof-sys start -f asprof.data -i 2ms -p $pids
        for pid in $started; do kill -CONT $pid; done
        sleep 1.5
        for pid in $started; do kill -STOP $pid; done
        asprof-sys stop -o flat=1""")
    tagged = collapsed("--tag", "http.route=/cart")
    assert len({stack[0] for stack in tagged}) == 3 and tagged.share("serve_cart") > 0.9


def test_probes_count_calls_and_have_their_callers(signing_guest):
    events = ["uprobe:known_calls:probed_function", "kprobe:__arm64_sys_getppid",
              "syscalls:sys_enter_getppid", "page-faults"]
    signing_guest.run(f"""
        for work in calls syscalls faults; do
            start $work known_calls $work 30
            pids=${{pids:+$pids,}}$pid
        done
        asprof-sys start -f asprof.data -p $pids -e {",".join(events)}
        sleep 1
        for work in calls syscalls faults; do
            tell $work go
            await grep done $work.out
        done
        asprof-sys stop -o flat=1""")
    kernel = [r"el0t_64_sync_\[k]", r"invoke_syscall_\[k]", r"__arm64_sys_getppid_\[k]"]
    expected = [["make_calls", "probed_function"], ["make_syscalls", "getppid", *kernel],
                ["make_syscalls", "getppid"], ["touch_pages"]]
    for event, frames in zip(events, expected):
        stacks = collapsed("-e", event).holding("_start", "main", *frames)
        if event == "page-faults":
            stacks = stacks.where(lambda stack: stack[-1] == "touch_pages")
        assert stacks.total() == 30, event


def test_native_memory_and_locks(signing_guest):
    signing_guest.run("""
        start memory allocating
        allocator=$pid
        start locks native_locks
        asprof-sys start -f asprof.data -p $allocator,$pid -e nativemem,nativelock --probe-time 100
        until asprof-sys dump -o collapsed -e nativemem | grep -q touch; do
            tell memory touch
            sleep 1
        done
        tell memory kinds
        await grep done memory.out
        tell locks ''
        await grep waited locks.out
        sleep 1
        asprof-sys stop -o flat=1""")
    each = int(Path("memory.out").read_text().split()[-1])
    everything, leaks = collapsed("-e", "nativemem"), collapsed("--leak")
    for kind in "malloc", "calloc", "realloc", "posix_memalign", "mmap":
        assert everything.holding("_start", "main", f"kept_{kind}").total() == each, kind
        assert leaks.holding(f"kept_{kind}").total() == each, kind
    assert everything.holding("freed_.*").total() > each
    assert leaks.holding("freed_.*").total() < 0.02 * each
    waited_ns = int(Path("locks.out").read_text().split()[2])
    waits = collapsed("-e", "nativelock", "--total")
    assert waits.holding("main", "wait_for_mutex").total() == pytest.approx(waited_ns, rel=0.2)
