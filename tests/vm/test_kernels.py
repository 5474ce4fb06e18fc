"""Judges what init.sh recorded on each kernel under QEMU."""

import os
import re
import shutil
import tarfile

import pytest

import harness

VM = harness.BUILD / "vm"
KERNELS = os.environ.get("VM_KERNELS", "6.1 6.12").split()
SPIN = ("_start", "main", "outer_(heavy|light)", "inner_spin")
both_samplers = pytest.mark.parametrize("sampler", ["bpf", "perf"])


class Guest:
    """What the scenarios left, by their names."""

    def __init__(self, folder):
        self.folder = folder

    def output(self, name, status=0):
        text = (self.folder / f"{name}.out").read_text()
        assert int((self.folder / f"{name}.status").read_text()) == status, text
        return text

    def recording(self, name):
        self.output(name)
        return self.folder / f"{name}.data"

    def stacks(self, name, *options):
        return harness.collapsed(self.recording(name), *options)

    def info(self, name):
        return harness.info(self.recording(name))

    def sampler(self, name):
        return {each["name"]: each["value"] for each in self.info(name)["properties"]}["sampler"]


@pytest.fixture(scope="module")
def machines():
    """The kernels run side by side."""
    started = {}
    for kernel in KERNELS:
        folder = VM / f"results-{kernel}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        started[kernel] = harness.Process([
            harness.need_program("qemu-system-x86_64"), "-accel", "tcg", "-smp", 2, "-m", 1024,
            "-nic", "none", "-display", "none", "-no-reboot",
            "-serial", f"file:{folder}/console.txt", "-serial", f"file:{folder}/results.tgz",
            "-kernel", VM / f"vmlinuz-{kernel}", "-initrd", VM / "initramfs.cpio",
            "-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"])
    yield started
    for machine in started.values():
        machine.kill()


@pytest.fixture(scope="module", params=KERNELS)
def guest(request, machines):
    folder, machine = VM / f"results-{request.param}", machines[request.param]
    assert machine.wait(timeout=900) == 0, machine.output
    assert (folder / "results.tgz").stat().st_size, (folder / "console.txt").read_text()
    with tarfile.open(folder / "results.tgz") as results:
        results.extractall(folder)
    return Guest(folder)


def test_check_finds_the_hidden_addresses_and_nothing_else(guest):
    [hidden] = re.findall("^(?:limited|FAILS) .*", guest.output("check"), re.MULTILINE)
    assert re.match("limited +kernel names .*kptr_restrict is 2", hidden)


def test_the_kernel_comes_to_no_harm(guest):
    assert not re.search("WARNING:|BUG:|Oops|segfault", (guest.folder / "dmesg.out").read_text())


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


def test_wall_shows_threads_that_sleep_and_that_run(guest):
    wall = guest.stacks("host-bpf", "-e", "wall", "-t")
    assert wall.holding(r"\[dozer .*").share("Quarrel.doze", r".*_\[k\]") > 0.5
    assert wall.holding(r"\[main .*", "Quarrel.compute")
    assert wall.holding(r"\[kthreadd .*", r"kthreadd_\[k\]")


def test_parks_and_exceptions_are_recorded(guest):
    assert guest.stacks("events", "-e", "lock").holding("Quarrel.queue", ".*ReentrantLock.*")
    assert guest.stacks("events", "-e", "exceptions").holding("Quarrel.fail",
                                                              "java.lang.IllegalStateException")


def test_the_agent_answers_the_samplers_signal(guest):
    assert guest.info("events")["java_stacks"]["agreed"] > 0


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
