"""Java stacks are complete and true, from the outside walker alone and beside the agent.

Each workload's call graph is known from its source, which is what the stacks are held against.
"""

import itertools
import os
import re
import shutil
import signal
import zipfile
from pathlib import Path

import pytest

import agent_harness
import harness
import procfs
import recorder
from enough import takes

pytestmark = pytest.mark.usefixtures("root")
both_modes = pytest.mark.parametrize("mode", ["outside", "agent"])
INTERVAL_SECONDS = 0.00025


def cpu_seconds(task):
    return procfs.cpu_seconds((task / "stat").read_text())


def main_thread(jvm):
    """The launcher's first thread only waits. The oldest of the others runs `main`."""
    stats = procfs.threads(jvm.pid, "stat")

    def age(task):
        return int(procfs.stat_fields(stats[task])[19]), int(task.name)
    return sorted(stats, key=age)[1]


def run_for(task, seconds):
    goal = cpu_seconds(task) + seconds
    agent_harness.wait_until(lambda: cpu_seconds(task) >= goal, "the thread has run", timeout=150)


def recording(jvm, mode, *options):
    """With the walker alone the body begins at once, so the first samples are tested too."""
    if mode == "agent":
        return recorder.agent_recording(jvm, *options)
    return recorder.recording(jvm, "--java", mode, *options, ready=lambda: True)


def profile(jvm, mode, samples, all_threads=False, interval=INTERVAL_SECONDS):
    """The stacks of the main thread, or of all, for about that many samples."""
    task = Path(f"/proc/{jvm.pid}") if all_threads else main_thread(jvm)
    selection = [] if all_threads else ["--filter", task.name]
    with recording(jvm, mode, *selection, "-i", f"{round(interval * 1e6)}us"):
        run_for(task, samples * interval)
    stacks = harness.collapsed()
    # The kernel's account may have been up to a tick behind at the start, and counts in ticks.
    assert stacks.total() >= 0.9 * (samples - 2 / os.sysconf("SC_CLK_TCK") / interval)
    assert stacks[("[lost]",)] <= 0.001 * stacks.total()
    return stacks


def java_frames(stack):
    """Those of the workloads, which are in no package, and of the JDK."""
    return [frame for frame in stack if re.fullmatch(r"[A-Z]\w*[$.].*|\w+/.*\..*", frame)
            and not frame.endswith("_[k]")]


def assert_share(stacks, test, least):
    others = stacks.where(lambda stack: not test(stack))
    assert others.total() <= (1 - least) * stacks.total(), (
        f"{others.total()} of {stacks.total()}, such as {others.most_common(5)}")


def assert_rooted_or_marked(stacks, root):
    assert stacks, "no samples"
    assert_share(stacks, lambda stack: stack[0] == root or stack[0].startswith("["), 1)


def assert_rooted(stacks, root, least=0.995):
    """Nearly all start at the root, and the others say that they do not."""
    assert_share(stacks, lambda stack: stack[0] == root, least)
    assert_rooted_or_marked(stacks, root)


def assert_calls_are_possible(stacks, prefix, callers):
    """Of the methods with that prefix, each is called only by those that `callers` gives."""
    for stack in stacks:
        own = [frame[len(prefix):] for frame in stack if frame.startswith(prefix)
               and "$$Lambda" not in frame]
        for caller, callee in zip(own, own[1:]):
            assert caller in callers[callee], stack


def assert_sources_agree(take):
    """About 1 in 50,000 differs, by an inlined leaf, so one may in any run."""
    counts = harness.info()["java_stacks"]
    take.needs(counts["compared"], 500, "compared stacks")
    assert counts["compared"] - counts["agreed"] <= max(1, counts["compared"] // 1000), counts


@pytest.mark.quick
def test_javac_reaches_main_and_both_sources_agree(jdk, start):
    jvm = start(jdk.java("JavacLoop"))
    for mode in "outside", "agent":
        for take in takes():
            stacks = profile(jvm, mode, 5000 * take.scale)
            assert_rooted_or_marked(stacks, "JavacLoop.main")
            # Those from before the collector's first look are as many however long it records.
            doubted = stacks.holding(r"\[incomplete: code replaced\]").total()
            if take.needs(stacks.total(), 300 * doubted):
                assert_rooted(stacks, "JavacLoop.main")
            if mode == "agent":
                assert_sources_agree(take)


STUB_LOOP_CALLERS = {
    **{f".{activity}": {".main"} for activity in (
        "clock", "copy", "build", "checksum", "digest", "power", "callVirtual", "callInterface",
        "callHandle", "catcher")},
    **{f"${shape}.corners": {".callVirtual"} for shape in ("Three", "Four", "Five")},
    **{f"${shape}.sides": {".callInterface"} for shape in ("Three", "Four", "Five")},
    ".twice": {".callHandle"},
    ".thrice": {".callHandle"},
    ".thrower": {".catcher", ".thrower"},
}

# A leaf, and the activities below which it can stand.
STUB_LOOP_LEAVES = {
    r".*clock_gettime": "clock",
    r"j(byte|short)_(disjoint_)?arraycopy(_avx3)?": "copy|build|digest",
    r"updateBytesCRC32": "checksum",
    r"vtable or itable stub": "callVirtual|callInterface|digest|build|callHandle|catcher",
}


@both_modes
@pytest.mark.checkered
def test_stubs_and_intrinsics_stand_above_their_true_callers(jdk, start, mode):
    jvm = start(jdk.java("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "StubLoop"))
    for take in takes():
        stacks = profile(jvm, mode, 6000 * take.scale)
        assert_rooted(stacks, "StubLoop.main")
        assert_calls_are_possible(stacks, "StubLoop", STUB_LOOP_CALLERS)
        for leaf, callers in STUB_LOOP_LEAVES.items():
            found = stacks.holding("StubLoop.main", leaf)
            if take.needs(found.total(), 5, leaf):
                assert found.share(rf"StubLoop\.({callers})", leaf) >= 0.99, (
                    found.most_common(5))
        if mode == "agent":
            assert_sources_agree(take)


def test_inlined_methods_split_their_work_three_to_one(jdk, start):
    jvm = start(jdk.java("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "-Xbatch",
                         "-XX:CompileCommand=quiet", "-XX:CompileCommand=inline,InlinedSplit::*",
                         "InlinedSplit"))
    for mode in ("outside", "agent"):
        profile(jvm, mode, 3000)
        stacks = harness.collapsed("-a")
        assert stacks.share(r"InlinedSplit.three_\[i\]") == pytest.approx(0.75, abs=0.05)
        assert stacks.share(r"InlinedSplit.one_\[i\]") == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("flag, mark", [("-Xint", "0"), ("-XX:TieredStopAtLevel=1", "1")])
@pytest.mark.quick
def test_frames_have_their_tier_and_their_lines(jdk, start, flag, mark):
    source = (harness.ROOT / "tests/workloads/DeepRecursion.java").read_text().splitlines()

    def line(text):
        return [each.strip() for each in source].index(text) + 1

    jvm = start(jdk.java(flag, "-Xbatch", "-XX:-Inline", "DeepRecursion", 2))
    run_for(main_thread(jvm), 0.1)
    assert_rooted(profile(jvm, "outside", 1000), "DeepRecursion.main")
    assert harness.collapsed("-a").share(rf"DeepRecursion.spin_\[{mark}\]") > 0.9
    assert harness.collapsed("--lines").share(
        f"DeepRecursion.main:{line('descend(depth);')}",
        f"DeepRecursion.descend:{line('descend(depth - 1);')}",
        f"DeepRecursion.descend:{line('spin();')}",
        f"DeepRecursion.spin:({line('sink++;') - 1}|{line('sink++;')})") > 0.9


def test_the_agent_leaves_a_frame_with_a_moved_stack_pointer_to_the_walker(jdk, start):
    jvm = start(jdk.java("TextSearch"))
    for take in takes():
        stacks = profile(jvm, "agent", 2000 * take.scale)
        assert_rooted(stacks, "TextSearch.main")
        take.needs(harness.info()["agent_failed_by_cause"].get("partial frame", 0), 1000)


@both_modes
@pytest.mark.checkered
def test_intrinsics_that_push_registers_keep_their_true_callers(jdk, start, mode):
    callers = {".text": {".main"}, ".numbers": {".main"},
               **dict.fromkeys((".compare", ".search", ".convert"), {".text"}),
               **dict.fromkeys((".multiply", ".approximate", ".hash"), {".numbers"})}
    jvm = start(jdk.java("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "Intrinsics"))
    for take in takes():
        stacks = profile(jvm, mode, 4000 * take.scale)
        assert_rooted(stacks, "Intrinsics.main")
        assert_calls_are_possible(stacks, "Intrinsics", callers)
        if mode == "agent":
            assert_sources_agree(take)
        take.needs(stacks.holding(r"Intrinsics\.compare").total(), 20)


def test_the_agent_is_not_misled_by_the_pushes_of_c1s_type_checks(jdk, start):
    jvm = start(jdk.java("-XX:TieredStopAtLevel=3", "TypeChecks"))
    for take in takes():
        assert_rooted(profile(jvm, "agent", 3000 * take.scale), "TypeChecks.main")
        assert_sources_agree(take)
    counts = harness.info()
    assert counts["agent_failed_by_cause"]["partial frame"] < counts["java_stacks"]["agent"]

    for take in takes():
        with recording(jvm, "agent", "--no-walker", "-i", "250us"):
            run_for(main_thread(jvm), 0.5 * take.scale)
        stacks = harness.collapsed("--thread", "main").where(lambda stack: stack[0][0] != "[")
        take.needs(stacks.total(), 100)
        assert_rooted(stacks, "TypeChecks.main", least=1)
        assert_calls_are_possible(stacks, "TypeChecks", {
            ".checks": {".main"}, ".test": {".checks"}, ".store": {".checks"},
            ".others": {".main"}, ".copy": {".others"}, ".convert": {".others"}})


def test_stacks_are_complete_without_the_jvms_counters(any_jdk, start):
    jvm = start(any_jdk.java("-XX:-UsePerfData", "DeepRecursion", 20))
    assert_rooted(profile(jvm, "outside", 1000), "DeepRecursion.main")


@pytest.mark.parametrize("flag", ["-Xint", "-XX:TieredStopAtLevel=1"])
@pytest.mark.checkered
def test_stacks_are_complete_without_the_optimising_compiler(jdk, start, flag):
    stacks = profile(start(jdk.java(flag, "StubLoop")), "outside", 2500)
    assert_rooted(stacks, "StubLoop.main")
    assert_calls_are_possible(stacks, "StubLoop", STUB_LOOP_CALLERS)


def test_both_sources_agree_to_the_last_instruction_of_an_interpreted_method(jdk, start):
    jvm = start(jdk.java("-Xint", "AgentChurn", 0))
    for take in takes():
        profile(jvm, "agent", 4000 * take.scale)
        counts = harness.info()["java_stacks"]
        assert counts["agreed"] == counts["compared"]
        take.needs(counts["compared"], 1000, "compared stacks")


def test_stacks_are_complete_in_a_storm_of_deoptimisation_and_replacement(jdk, start):
    jvm = start(jdk.java("DeoptStorm"))
    # JDK 8 sweeps twice as it starts, which marks the samples from before the walker's first look.
    run_for(main_thread(jvm), 0.5)
    # About every 2 s, JDK 17 sweeps several times in a row, which marks up to 25 ms of samples. So
    # its share is that of a span with several such bursts.
    samples, interval = (8000, 0.001) if jdk.version == 17 else (2500, INTERVAL_SECONDS)
    for mode in ("outside", "agent"):
        stacks = profile(jvm, mode, samples, interval=interval)
        assert_rooted(stacks, "DeoptStorm.main")
        assert stacks.share(r"DeoptStorm\$Victim.applyAsInt") > 0.3
        assert_calls_are_possible(stacks, "DeoptStorm$Victim.", {
            "outer": {"applyAsInt"}, "inner": {"outer"}})


@pytest.mark.quick
def test_names_are_of_the_samples_time_while_classes_and_code_are_replaced(jdk, start):
    jvm = start(jdk.java("-XX:ReservedCodeCacheSize=4m", "-Xmx32m", "ClassRelay"))
    for mode in ("outside", "agent"):
        for take in takes():
            stacks = profile(jvm, mode, 3000 * take.scale)
            for stack in stacks:
                lanes = re.findall(r"(?:lane|Runner|spin)(\d)", ";".join(java_frames(stack)))
                assert len(set(lanes)) <= 1, stack
            named = stacks.holding("ClassRelay.main", r"ClassRelay.lane\d", r".*Runner\d+.run")
            runners = {frame for stack in named for frame in stack if frame.endswith(".run")}
            take.needs(len(runners), 5, "classes")
        assert named.total() >= 0.25 * stacks.total()


def assert_sides_are_apart(stacks, program):
    """Only `left` calls the class Left, and only `right` calls Right."""
    possible = [[]]
    for side in ("Left", "Right"):
        path = [f"{program}.{side.lower()}", f"{program}${side}.run", f"{program}${side}.step"]
        possible += [path[first:last] for first, last in itertools.combinations(range(4), 2)]
        possible.append([f"{program}${side}.<init>"])
    for stack in stacks:
        own = [frame for frame in stack if re.match(f"(?i){program}[.$](left|right)", frame)]
        assert own in possible, stack


def java_agent(class_name):
    """The JVM's flag for a workload as a Java agent."""
    with zipfile.ZipFile("agent.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", f"Premain-Class: {class_name}\n"
                     "Can-Redefine-Classes: true\nCan-Retransform-Classes: true\n")
    return "-javaagent:agent.jar"


def test_classes_that_were_retransformed_at_the_start_cost_not_even_the_first_samples(jdk, start):
    jvm = start(jdk.java(java_agent("Retransforming"), "StubLoop"))
    task = main_thread(jvm)
    with recorder.recording(jvm, "--java", "outside", "--filter", task.name, "-i", "250us"):
        run_for(task, 1)
    assert_rooted(harness.collapsed(), "StubLoop.main")


def test_a_sampler_that_cannot_wait_loses_only_its_first_stacks_to_retransformed_classes(any_jdk,
                                                                                         start):
    jvm = start(any_jdk.java(java_agent("Retransforming"), "StubLoop"))
    task = main_thread(jvm)
    with recorder.recording(jvm, "--sampler", "perf", "--filter", task.name, "-i", "1ms"):
        run_for(task, 0.3)
        begin = recorder.now()
        run_for(task, 1)
    assert_rooted(harness.collapsed(), "StubLoop.main", least=0.5)
    assert_rooted(harness.collapsed("--from", begin), "StubLoop.main")


def test_new_methods_are_named_in_a_jvm_that_has_retransformed_classes_and_has_no_counters(start):
    """Nearly every stack of a young javac has a method that is read after its sample."""
    jdk = harness.find_jdk(25)
    if b"SafepointSynchronize18_safepoint_counter" not in (
            jdk.home / "lib/server/libjvm.so").read_bytes():
        pytest.skip("this JDK is stripped, so it does not tell its safepoints")
    jvm = start(jdk.java("-XX:-UsePerfData", java_agent("Retransforming"), "JavacLoop"))
    assert_rooted(profile(jvm, "outside", 2000, interval=0.001), "JavacLoop.main", least=0.75)


@pytest.mark.parametrize("flag, steps, editions", [
    ("-Xint", 19999, 7), ("-Xmixed", 19999, 7), ("-Xint", 1, 7), ("-Xint", 1, 1)])
@pytest.mark.checkered
def test_names_are_of_the_samples_time_while_classes_are_redefined(jdk, start, flag, steps,
                                                                   editions):
    """From JDK 12 on, old methods are freed without a collection too."""
    rounds_per_collection = 0 if steps == 1 and jdk.version >= 12 else 3
    jvm = start(jdk.java(java_agent("Redefined"), "-Xmx32m", flag, "Redefined", steps, 60000,
                         rounds_per_collection, editions))
    for mode in ("outside", "agent"):
        for take in takes():
            stacks = profile(jvm, mode, 3000 * take.scale)
            assert_sides_are_apart(stacks, "Redefined")
            assert_calls_are_possible(stacks, "Redefined", {
                ".left": {".main"}, ".right": {".main"}, ".redefine": {".main"},
                ".read": {".redefine"}, "$Left.run": {".left"}, "$Left.step": {"$Left.run"},
                "$Right.run": {".right"}, "$Right.step": {"$Right.run"}})
            take.needs(stacks.holding("Redefined.main", r"Redefined\$\w+.run").total(), 100)


@pytest.mark.parametrize("flag", ["-Xint", "-Xmixed"])
@pytest.mark.checkered
def test_a_class_that_comes_back_does_not_name_the_one_that_was_there_meanwhile(jdk, start, flag):
    """Several collections unload classes between two looks."""
    jvm = start(jdk.java("-Xmx32m", "-XX:+UseSerialGC", flag, "Reloaded", 20000))
    for mode in ("outside", "agent"):
        for take in takes():
            stacks = profile(jvm, mode, 1000 * take.scale)
            assert_sides_are_apart(stacks, "Reloaded")
            take.needs(stacks.holding("Reloaded.main", r"Reloaded.(left|right)").total(), 1)


@pytest.mark.parametrize("references", ["-XX:+UseCompressedOops", "-XX:-UseCompressedOops"])
@pytest.mark.checkered
def test_classes_of_the_built_in_loaders_are_named_while_others_come_and_go(jdk, start, references):
    jvm = start(jdk.java("-Xmx32m", "-XX:+UseSerialGC", references, "-Xint", "Reloaded", 20000,
                         "bystander"))
    for take in takes():
        with recorder.recording(jvm, "--java", "outside", "-i", "500us"):
            begin = recorder.now()
            run_for(Path(f"/proc/{jvm.pid}"), 1.5 * take.scale)
        stacks = harness.collapsed("-t", "--from", begin)
        stacks = stacks.where(lambda stack: stack[0].startswith("[Bystander "))
        take.needs(stacks.total(), 200)
    assert_share(stacks, lambda stack: stack[1] == "Reloaded$Bystander.run", 0.9)


def test_a_stripped_jvm_that_frees_code_in_one_collection_gives_no_wrong_name(start, tmp_path):
    jvm = start(harness.find_jdk(21).stripped(tmp_path / "jdk").java(
        "-Xmx32m", "-Xbatch", "-XX:-TieredCompilation", "-XX:CompileThreshold=500",
        "-XX:CompileCommand=dontinline,Retargeted::step*", "Retargeted"))
    for take in takes():
        stacks = profile(jvm, "outside", 3000 * take.scale, interval=0.001)
        assert not stacks.holding("Retargeted.left", "Retargeted.stepRight")
        assert not stacks.holding("Retargeted.right", "Retargeted.stepLeft")
        take.needs(stacks.holding("Retargeted.right", "Retargeted.stepRight").total(), 10)


def test_classes_that_keep_coming_back_are_named_if_each_stays_a_while(jdk, start):
    jvm = start(jdk.java("-Xmx32m", "-Xint", "Reloaded", 2_000_000))
    stacks = profile(jvm, "outside", 3000)
    assert_sides_are_apart(stacks, "Reloaded")
    assert stacks.holding("Reloaded.main", r"Reloaded\$\w+.run").total() >= 0.25 * stacks.total()


@pytest.mark.parametrize("version, collector", [
    (8, "Serial"), (8, "Parallel"), (8, "ConcMarkSweep"), (11, "G1"), (17, "Serial"),
    (21, "Parallel"), (25, "G1")])
def test_an_unloading_before_the_recording_spoils_none_of_its_first_samples(version, collector,
                                                                            start):
    jvm = start(harness.find_jdk(version).java("-Xmx64m", f"-XX:+Use{collector}GC", "UnloadedOnce"))
    assert_rooted(profile(jvm, "outside", 600), "UnloadedOnce.main")


@pytest.mark.parametrize("cache", ["8m", "32m"])
@pytest.mark.checkered
def test_a_stalled_collector_does_not_name_the_code_that_came_after_a_sample(jdk, start, cache):
    """No class is unloaded, but the JVM frees code and puts the same of a later class there."""
    jvm = start(jdk.java("-Xnoclassgc", f"-XX:ReservedCodeCacheSize={cache}", "-Xbatch",
                         "AgentChurn", 0))
    task = main_thread(jvm)
    for take in takes():
        with recording(jvm, "outside", "--filter", task.name, "-i", "500us") as collector:
            run_for(task, 0.1 * take.scale)
            collector.popen.send_signal(signal.SIGSTOP)
            run_for(task, 0.4)
            collector.popen.send_signal(signal.SIGCONT)
            run_for(task, 0.1 * take.scale)
        stacks = harness.collapsed("-a")
        take.needs(stacks.holding("AgentChurn.main.*", r"AgentChurn\$.*").total(), 10)
        assert_share(stacks, lambda stack: len(set(
            re.findall(r"AgentChurn\$([0-9a-f]{5})\.", ";".join(stack)))) <= 1, 1)


@pytest.mark.parametrize("sampler, root_frame", [
    ("bpf", "DeepRecursion.main"), ("perf", "[incomplete: exited]")])
def test_only_a_samples_counts_let_the_caches_name_it_after_the_jvms_exit(
        any_jdk, start, sampler, root_frame):
    jvm = start(any_jdk.java("-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:-Inline",
                             "DeepRecursion", 1))
    task = main_thread(jvm)
    with recorder.recording(jvm, "--java", "outside", "--sampler", sampler, "--filter", task.name,
                            "-i", "10ms") as collector:
        run_for(task, 0.3)
        collector.popen.send_signal(signal.SIGSTOP)
        begin = recorder.now()
        run_for(task, 0.2)
        jvm.kill()
        collector.popen.send_signal(signal.SIGCONT)
    stacks = harness.collapsed("--from", begin)
    assert stacks.total() >= 5
    assert_share(stacks, lambda stack: stack[0] == root_frame, 0.8)


@pytest.mark.parametrize("depth", [200, 1500, 5000])
def test_recursion_is_whole_up_to_the_limit_and_then_shortened(any_jdk, start, depth):
    # Were `spin` inlined, a sample on the way down could be given to it.
    jvm = start(any_jdk.java("-XX:CompileCommand=dontinline,DeepRecursion::spin",
                             "DeepRecursion", depth))
    for mode in ("outside", "agent"):
        for take in takes():
            stacks = profile(jvm, mode, 200 * take.scale, interval=0.002)
            stacks = stacks.holding("DeepRecursion.spin")
            take.needs(stacks.total(), 50)
            for stack in stacks:
                if depth < 2048:
                    assert stack[:depth + 2] == (
                        "DeepRecursion.main", *["DeepRecursion.descend"] * depth,
                        "DeepRecursion.spin")
                else:
                    assert (stack[0], stack[128]) == ("DeepRecursion.main", "[frames left out]")
                    assert 2000 <= stack.count("DeepRecursion.descend") < 2048


def test_java_that_calls_jni_that_calls_java_is_one_stack_in_order(jdk, start):
    jvm = start(jdk.java("JniRoundTrip"))
    for mode in ("outside", "agent"):
        for take in takes():
            stacks = profile(jvm, mode, 1500 * take.scale)
            assert_rooted(stacks, "JniRoundTrip.main")
            inside = stacks.holding("Java_JniRoundTrip_spinOutside")
            take.needs(inside.total(), 100)
        assert inside.share("JniRoundTrip.main", "JniRoundTrip.goOut", "Java_JniRoundTrip_goOut",
                            "call_back", "call_stub", "JniRoundTrip.comeBack",
                            "JniRoundTrip.spinOutside", "Java_JniRoundTrip_spinOutside") >= 0.995


@both_modes
@pytest.mark.parametrize("version", [21, 25])
@pytest.mark.parametrize("mounts", ["long", "short"])
def test_a_remounted_virtual_thread_is_whole_or_marked(version, start, mode, mounts):
    """Its frames in the heap can be read only until it yields, which a short mount does at once."""
    steps = 50_000_000 if mounts == "long" else 100_000
    jvm = start(harness.find_jdk(version).java(
        "-Djdk.virtualThreadScheduler.parallelism=1", "Remounted", steps))
    for take in takes():
        stacks = profile(jvm, mode, 1000 * take.scale, all_threads=True, interval=0.001)
        working = stacks.holding("Remounted.work(Left|Right)")
        whole = working.where(lambda stack: not stack[0].startswith("[incomplete: "))
        take.needs(working.total(), 100)
        for stack in working:
            side, depth = ("Left", 150) if "Remounted.workLeft" in stack else ("Right", 100)
            chain = ("Remounted.takeTurns", f"Remounted.{side.lower()}",
                     *["Remounted.descend"] * depth, f"Remounted.work{side}")
            found = stack[:stack.index(chain[-1]) + 1]
            if stack in whole:
                assert found[-len(chain):] == chain
            else:
                assert found[1:][-len(chain):] == chain[-len(found[1:]):]
        assert_share(working, lambda stack: stack in whole
                     or stack[0] == "[incomplete: frozen frames]", 0.95)
    if mounts == "long":
        assert whole.total() >= 0.3 * working.total()


COLLECTORS = [
    (8, "-XX:+UseParallelGC"), (8, "-XX:+UseConcMarkSweepGC"), (8, "-XX:-UseCompressedOops"),
    (8, "-XX:+UseG1GC"), (11, "-XX:+UseG1GC"), (11, "-XX:+UnlockExperimentalVMOptions -XX:+UseZGC"),
    (17, "-XX:+UseSerialGC"), (17, "-XX:+UseZGC"), (17, "-XX:+UseShenandoahGC"),
    (21, "-XX:+UseZGC"), (21, "-XX:+UseZGC -XX:+ZGenerational"), (25, "-XX:+UseZGC"),
    (25, "-XX:+UseShenandoahGC"), (25, "-XX:+UseG1GC -XX:+UseCompactObjectHeaders"),
]


@pytest.mark.parametrize("version, flags", COLLECTORS)
def test_stacks_and_whole_thread_names_with_every_collector(version, start, flags):
    for take in takes():
        jvm = start(harness.find_jdk(version).java("-Xmx64m", *flags.split(), "LongNames"))
        with recorder.recording(jvm, "--java", "outside", "-i", "250us"):
            # Samples from before the walker's first look are marked if a class was ever unloaded.
            agent_harness.use_cpu(jvm, 0.1)
            begin = recorder.now()
            agent_harness.use_cpu(jvm, 0.5 * take.scale)
            jvm.send()
            jvm.expect("renamed")
            agent_harness.use_cpu(jvm, 0.5 * take.scale)
        jvm.kill()
        assert_rooted_or_marked(harness.collapsed("--thread", "*name*"), "java/lang/Thread.run")
        threads = harness.collapsed("-t", "--from", begin)
        for name in ("a name far longer than the kernel keeps",
                     "renamed from another thread, round 1", "größer als fünfzehn Bytes 🔥"):
            stacks = harness.Stacks({stack[1:]: count for stack, count in threads.items()
                                     if stack[0].startswith(f"[{name} tid=")})
            if take.needs(stacks.total(), 20, f"samples of '{name}'"):
                assert_rooted(stacks, "java/lang/Thread.run", least=0.98)
    assert_rooted(harness.collapsed("--from", begin, "--thread", "*name*", "--thread", "größer*"),
                  "java/lang/Thread.run")


def test_a_jvm_that_is_not_hotspot_gets_one_message_and_keeps_its_other_frames(start):
    shutil.copy(harness.WORKLOADS / "libroundtrip.so", "libjvm.so")
    program = start([recorder.KNOWN_CALLS, "spin", 600],
                    env={**os.environ, "LD_PRELOAD": os.path.abspath("libjvm.so")})
    for take in takes():
        said = harness.asprof("record", "-p", program.pid, "-d", take.scale, "-i", "1ms").stderr
        if take.needs(harness.collapsed().total(), 100):
            assert said.count("does not export HotSpot's structure tables") == 1
        assert program.alive()
    assert harness.collapsed().share("_start", "main", r"outer_\w+", "inner_spin") > 0.9
