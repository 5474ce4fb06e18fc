"""What a process may still take, against what the kernel then lets it take."""

import os
import shlex
from pathlib import Path

import pytest

import harness
import limits
from agent_harness import wait_until
from recorder import as_user

MB = 1 << 20
DRIVER = harness.BUILD / "headroom-driver"
TAKER = harness.WORKLOADS / "taker"


def as_new_user():
    """A user without other processes."""
    return as_user(2_000_000_000 + os.getpid())


def by_descriptor(program, runner):
    """Runs the program even as a user who may not enter its folder."""
    return ["sh", "-c", 'exec "$@" 9<"$0"', program, *runner, "/proc/self/fd/9"]


def headroom(process, resource, wanted, runner=()):
    """What is left, and the reason if that is too little."""
    output = harness.run([*by_descriptor(DRIVER, runner), process.pid, resource, wanted]).stdout
    left, reason = output.splitlines()
    return int(left), reason


def take(process, what, most=10_000_000):
    process.send(f"{what} {most}")
    return int(process.expect(r"took (\d+)")[1])


def in_container(group, *, mounts=True):
    """Runs a command in a cgroup namespace whose root is `group`, with no other cgroup mounted."""
    kind = f"cgroup -o {group.controller}" if group.version == 1 else "cgroup2"
    Path("odd place").mkdir(exist_ok=True)
    mount = f"mount -t {kind} none 'odd place'" if mounts else "true"
    return group.command(["unshare", "--cgroup", "--mount", "sh", "-c",
                          f'umount -a -l -t cgroup,cgroup2 && {mount} && exec "$@"', "-"])


@pytest.fixture
def pids():
    with limits.cgroup("pids") as group:
        yield group


@pytest.fixture
def memory():
    with limits.cgroup("memory") as group:
        yield group


def test_a_cgroups_threads_are_counted_to_the_last(pids, start):
    pids.set_limit(31)
    taker = start(pids.command([TAKER]))
    take(taker, "threads", 29)
    assert headroom(taker, "threads", 1) == (1, "")
    assert headroom(taker, "threads", 10) == (
        1, "the JVM's cgroup allows 1 more thread (pids.max is 31), and 10 must be free")
    assert take(taker, "threads") == 1


@pytest.mark.parametrize("is_contained", [False, True])
def test_an_ancestors_limit_counts_what_its_other_children_hold(pids, start, is_contained):
    own, other = pids.child(), pids.child()
    taker = start([*in_container(own), TAKER] if is_contained else own.command([TAKER]))
    take(start(other.command([TAKER])), "threads", 9)
    pids.set_limit(20)
    own.set_limit(15)
    left, reason = headroom(taker, "threads", 12)
    assert f"{pids.folder.name} above the JVM's allows 9 more threads (pids.max is 20)" in reason
    assert left == take(taker, "threads")


def test_a_collector_in_the_container_reads_its_limit_and_tries_the_hidden_ones(pids, start):
    container = pids.child()
    taker = start(container.command([TAKER]))
    container.set_limit(20)
    inside = in_container(container)
    assert headroom(taker, "threads", 18, inside) == (18, "")
    assert "allows 18 more threads (pids.max is 20)" in headroom(taker, "threads", 19, inside)[1]
    pids.set_limit(12)
    assert headroom(taker, "threads", 10, inside) == (10, "")
    assert "container may start fewer than the 11" in headroom(taker, "threads", 11, inside)[1]
    assert pids.usage() == 1


def test_a_collector_in_another_container_uses_the_targets_mount_or_says_why_not(pids, start):
    own, sidecar = pids.child(), in_container(pids.child())
    mounted = start([*in_container(own), TAKER])
    unmounted = start([*in_container(own, mounts=False), TAKER])
    own.set_limit(7)
    assert "allows 5 more threads (pids.max is 7)" in headroom(mounted, "threads", 6, sidecar)[1]
    left, reason = headroom(unmounted, "threads", 1, sidecar)
    assert left == 0 and "no mount shows it" in reason


def test_a_collector_in_a_cgroup_namespace_finds_its_way_in_a_mount_from_outside(pids, start):
    pod, _, agents = pids.child(), pids.child(), pids.child()
    own = pod.child()
    taker = start([*in_container(own, mounts=False), TAKER])
    pod.set_limit(5)
    Path("outer").mkdir()
    script = (f"mount --bind {shlex.quote(str(pids.folder))} outer && "
              'umount -l -R /sys/fs/cgroup && exec unshare --cgroup "$@"')
    for group in (agents.child(), pod.child()):
        runner = group.command(["unshare", "--mount", "sh", "-c", script, "-"])
        reason = headroom(taker, "threads", 5, runner)[1]
        assert f"the cgroup /{pod.folder.name} above the JVM's allows" in reason


@pytest.mark.parametrize("namespace", [[], ["unshare", "--user", "--map-root-user"]],
                         ids=["host", "user-namespace"])
@pytest.mark.parametrize("asker", [[], as_new_user()], ids=["root", "same-user"])
def test_a_users_threads_in_all_its_processes_count_against_its_limit(root, start, asker,
                                                                      namespace):
    taker = start(by_descriptor(TAKER, [*as_new_user(), *namespace, "prlimit", "--nproc=30"]))
    take(start(by_descriptor(TAKER, as_new_user())), "threads", 9)
    # Those outside a user namespace count only against the limit that it was made with.
    free = 29 if namespace else 19
    certain = free - 1 if asker and not namespace else free
    assert headroom(taker, "threads", certain, asker) == (certain, "")
    assert headroom(taker, "threads", free + 1, asker)[1] == (
        f"the JVM's user may start fewer than the {free + 1} threads that must be free "
        "(RLIMIT_NPROC is 30)")
    assert take(taker, "threads") == free


def test_roots_threads_have_no_limit(root, start):
    taker = start(["prlimit", "--nproc=1", TAKER])
    assert headroom(taker, "threads", 10)[1] == ""
    assert take(taker, "threads", 10) == 10


@pytest.mark.parametrize("what", ["memory", "shared-memory"])
def test_memory_in_use_is_not_free(memory, start, what):
    memory.set_limit(64 * MB)
    taker = start(memory.child().command([TAKER]))
    take(taker, what, 40)
    left, reason = headroom(taker, "memory", 30 * MB)
    assert 20 * MB < left < 24 * MB
    assert f"more memory ({memory.limit_file} is 64 MB), and 30 MB must be free" in reason
    assert take(taker, "memory", left // MB - 1) == left // MB - 1


def test_file_cache_is_free_once_it_is_written(memory, start):
    if harness.run(["stat", "-f", "-c", "%T", "."]).stdout == "tmpfs\n":
        pytest.skip("the tests' folder is in memory")
    memory.set_limit(64 * MB)
    taker = start(memory.command([TAKER]))
    take(taker, "cache", 40)
    harness.run(["sync", "cached"])
    assert memory.usage() > 40 * MB
    wait_until(lambda: not headroom(taker, "memory", 55 * MB)[1], "the cache counts as free")
    assert take(taker, "memory", 55) == 55


def test_a_version_1_memory_limit_above_the_collectors_container_counts(memory, start):
    if memory.version != 1:
        pytest.skip("version 2 does not show it")
    memory.set_limit(64 * MB)
    container = memory.child()
    taker = start(container.command([TAKER]))
    reason = headroom(taker, "memory", 64 * MB, in_container(container))[1]
    assert reason.startswith("a cgroup above the JVM's allows") and "is 64 MB" in reason


@pytest.mark.parametrize("option, resource, unit, name", [
    (f"--as={100 * MB}", "address-space", MB, "RLIMIT_AS is 100 MB"),
    (f"--data={50 * MB}", "address-space", MB, "RLIMIT_DATA is 50 MB"),
    ("--nofile=40:", "descriptors", 1, "RLIMIT_NOFILE is 40"),
])
def test_a_resource_limit_leaves_what_the_kernel_grants(start, option, resource, unit, name):
    taker = start(["prlimit", option, TAKER])
    left, reason = headroom(taker, resource, 1000 * unit)
    assert name in reason
    assert headroom(taker, resource, left) == (left, "")
    assert take(taker, resource) == left // unit


def test_descriptors_above_a_lowered_limit_take_none_of_it(start):
    taker = start(["bash", "-c", 'exec 100<&0 101<&0 prlimit --nofile=10 "$0"', TAKER])
    assert headroom(taker, "descriptors", 1)[0] == take(taker, "descriptors") > 0


def test_each_mapping_takes_one_of_the_hosts_limit(start):
    taker = start([TAKER])
    before, reason = headroom(taker, "mappings", 1 << 32)
    assert f"vm.max_map_count is {int(Path('/proc/sys/vm/max_map_count').read_text())})" in reason
    take(taker, "mappings", 1000)
    assert headroom(taker, "mappings", 1) == (before - 1000, "")


@pytest.mark.parametrize("resource", ["mappings", "descriptors"])
def test_what_cannot_be_read_is_not_enough(root, start, resource):
    left, reason = headroom(start([TAKER]), resource, 1, as_new_user())
    assert left == 0 and reason.endswith("cannot be read (Permission denied); run as root")


@pytest.mark.parametrize("resource",
                         ["threads", "memory", "address-space", "mappings", "descriptors"])
def test_a_user_can_check_a_process_of_its_own_until_it_ends(root, start, resource):
    taker = start(by_descriptor(TAKER, as_new_user()))
    assert headroom(taker, resource, 10, as_new_user())[1] == ""
    taker.popen.kill()
    os.waitid(os.P_PID, taker.pid, os.WEXITED | os.WNOWAIT)
    assert headroom(taker, resource, 10) == (
        0, "the JVM's limits cannot be read, as it has ended")
