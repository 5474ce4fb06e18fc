"""Judges what host.sh recorded on each kernel under QEMU."""

import os
import re

import pytest

import guests

KERNELS = os.environ.get("VM_KERNELS", "5.10 6.1 6.12").split()
SPIN = ("_start", "main", "outer_(heavy|light)", "inner_spin")
both_samplers = pytest.mark.parametrize("sampler", ["bpf", "perf"])


@pytest.fixture(scope="module")
def machines():
    # With autogroups, being nice would yield nothing to a collector in another session.
    with guests.booted(KERNELS, "host", "noautogroup") as started:
        yield started


@pytest.fixture(scope="module", params=KERNELS)
def guest(request, machines):
    return machines[request.param].finished()


def test_check_finds_the_hidden_addresses_and_nothing_else(guest):
    [hidden] = re.findall("^(?:limited|FAILS) .*", guest.output("check"), re.MULTILINE)
    assert re.match("limited +kernel names .*kptr_restrict is 2", hidden)


def test_only_an_old_kernel_gets_the_basic_build(guest):
    """Debian's kernels have no helpers from later ones."""
    text = guest.output("check")
    version = tuple(map(int, re.search(r"Linux (\d+)\.(\d+)", text).groups()))
    assert bool(re.search("BPF .*basic build.*bpf_get_attach_cookie", text)) == (version < (5, 15))
    assert bool(re.search("wall .*basic build.*bpf_copy_from_user", text)) == (version < (5, 18))


def test_the_kernel_comes_to_no_harm(guest):
    assert not guest.kernel_faults()


@both_samplers
def test_the_whole_host_has_java_native_code_and_kernel_threads(guest, sampler):
    name = f"host-{sampler}"
    assert guest.sampler(name) == sampler
    assert guest.stacks(name, "-p", "Quarrel", "--thread", "main").share("Quarrel.main") > 0.8
    assert guest.stacks(name, "-p", "known_calls").share(*SPIN) > 0.8
    workers = guest.stacks(name).holding(r"\[kworker/u?\d+:\d+H? pid=.*")
    assert workers.share(r"kthread_\[k\]", r"worker_thread_\[k\]") > 0.8
    assert workers.share(r"\[incomplete.*") == 0


@both_samplers
def test_idle_time_does_not_appear(guest, sampler):
    stacks = guest.stacks(f"hotplug-{sampler}")
    without_pid = stacks.where(lambda stack: not re.search(r" pid=[1-9]", stack[0]))
    assert without_pid == stacks.holding(r"\[unknown\]", r"\[lost\]")
    assert stacks.holding(r".*_\[k\]")
    assert not stacks.holding(r"(do_idle|default_idle|cpu_startup_entry)_\[k\]")


@both_samplers
def test_a_cpu_that_was_offline_is_sampled_once_it_is_back(guest, sampler):
    assert guest.stacks(f"hotplug-{sampler}").holding(*SPIN)


@both_samplers
def test_a_cpu_that_left_and_returned_unseen_is_sampled_again(guest, sampler):
    assert guest.stacks(f"hotplug-{sampler}").holding("main", "make_syscalls")


@both_samplers
def test_the_time_that_a_returning_cpu_goes_unsampled_is_told(guest, sampler):
    notes = str(guest.info(f"hotplug-{sampler}")["properties"])
    assert "a CPU that came online is not sampled" in notes
    assert "first two seconds are not sampled" in notes
    assert "came online" not in str(guest.info(f"host-{sampler}")["properties"])


def test_wall_shows_threads_that_sleep_and_that_run(guest):
    wall = guest.stacks("host-bpf", "-e", "wall", "-t")
    assert wall.holding(r"\[dozer .*").share("Quarrel.doze", r".*_\[k\]") > 0.5
    assert wall.holding(r"\[main .*", "Quarrel.compute")
    assert wall.holding(r"\[kthreadd .*", r"kthreadd_\[k\]")


def test_parks_and_exceptions_are_recorded(guest):
    assert guest.stacks("events", "-e", "lock").holding("Quarrel.queue", ".*ReentrantLock.*")
    assert guest.stacks("events", "-e", "exceptions").holding("Quarrel.fail",
                                                              "java.lang.IllegalStateException")


def test_stalls_names_a_holder_on_a_kernel_that_needs_a_kprobe(guest):
    assert guest.stacks("events", "-e", "stalls").holding(
        "Quarrel.queue", r"\[stall: lock]", r"\[blamed: main]", "Quarrel.main")


def test_the_agent_answers_the_samplers_signal(guest):
    assert guest.info("events")["java_stacks"]["agreed"] > 0


def test_the_guard_knows_version_2_limits_and_reads_filters_and_handlers(guest):
    assert "pids.max is" in guest.output("few-threads", 1)
    assert "memory.max is" in guest.output("little-memory", 1)
    assert "methods and stubs" in guest.output("attach")
    assert (guest.folder / "confined.out").read_text() == "ready\n"


def test_the_end_of_another_parents_child_is_told(guest):
    assert re.search(r"sleep \(pid \d+\) was killed by SIGSYS", guest.output("death"))


def test_a_cgroup_holds_its_own_processes_only(guest):
    assert guest.sampler("cgroup") == "bpf"
    processes = guest.info("cgroup")["processes"]
    assert [(each["name"], each["cgroup"]) for each in processes] == [("known_calls", "/service")]


def test_hidden_kernel_addresses_are_explained_and_not_given_away(guest):
    assert "kptr_restrict" in guest.output("hidden")
    stacks = guest.stacks("hidden")
    assert stacks.share(r".*_\[k\]") > 0.3
    assert not stacks.holding(".*ffff.*")


@pytest.mark.parametrize("name, sampler", [("hidden", "bpf"), ("user", "perf")])
def test_throttling_is_reported(guest, name, sampler):
    assert guest.sampler(name) == sampler
    assert "throttle" in guest.output(name)
    assert "throttle" not in guest.output("cgroup")


def test_a_user_records_only_where_the_kernel_allows_it(guest):
    assert re.search(r"FAILS +perf events .*paranoid is 3", guest.output("check-forbidden", 1))
    assert guest.stacks("user").holding(*SPIN)


def test_under_yama_a_users_wall_has_stacks_for_a_command_and_counts_other_processes(guest):
    assert "kernel.yama.ptrace_scope is 1" in guest.output("user-wall")
    assert "kernel.perf_event_paranoid forbids" in guest.output("user-wall")
    assert guest.stacks("user-wall", "--state", "sleeping").share(".*not traceable.*") == 1
    assert "may not be traced" not in guest.output("user-command")
    assert guest.stacks("user-command", "--state", "sleeping").share("busybox.*") > 0.5
    assert guest.stacks("user-command", "-p", "known_calls").total() > 10


def test_lockdown_is_named_and_plain_perf_events_stand_in(guest):
    for name in ("check-locked", "locked"):
        assert "lockdown mode is confidentiality" in guest.output(name)
        assert not re.search("needs Linux|current kernel", guest.output(name))
    assert guest.sampler("locked") == "perf"
    assert guest.stacks("locked").holding(*SPIN)
