"""Judges what node/kubernetes.sh recorded under a real kubelet."""

import re
import shutil

import pytest

import guests
import harness
import pyroscope

NODE = harness.BUILD / "kubernetes"
# A static pod has its node's name behind its own.
CART, OWN = "shop/cart-node-1/app", "asprof-sys/asprof-sys-node-1/asprof-sys"


class Node(guests.Guest):
    """It boots from a disk, since runc cannot change the root of an initramfs."""

    def __init__(self):
        self.folder = folder = NODE / "results"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        self.machine = harness.Process([
            harness.need_program("qemu-system-x86_64"), "-accel", "tcg", "-m", 2048,
            "-nic", "none", "-display", "none", "-no-reboot", "-kernel", NODE / "vmlinuz",
            "-serial", f"file:{folder}/console.txt", "-serial", f"file:{folder}/results.tgz",
            "-drive", f"file={NODE}/disk.img,format=raw,if=none,id=root,snapshot=on",
            "-device", "nvme,drive=root,serial=root",
            "-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests "
                       "root=/dev/nvme0n1 rootwait rw init=/init scenarios=kubernetes"])

    def periods(self):
        self.output("recorded")
        return sorted(self.folder.glob("node-1-*.data"))

    def cgroup(self):
        return self.output("cgroup").strip().removeprefix("0::")


@pytest.fixture(scope="module")
def node():
    started = Node()
    try:
        started.machine.wait(timeout=3600)
        yield started.finished()
    finally:
        started.machine.kill()


def check_stacks(stacks):
    at_work = stacks.holding(r"Split\.\w+")
    assert at_work.total() >= 20
    for stack in at_work:
        assert re.match(r"(\[Split pid=\d+\];)?Split\.main(;|$)", ";".join(stack))


def test_a_kernel_that_forbids_perf_events_is_explained(node):
    assert "kernel.perf_event_paranoid is above 2; set it to 2" in node.output("refused")


def test_the_jvm_has_whole_stacks_under_its_pods_name(node):
    stacks = harness.collapsed(*node.periods(), "--pod", CART)
    check_stacks(stacks)
    assert stacks.holding("Split.main", "Split.heavy")
    assert stacks == harness.collapsed(*node.periods(), "--cgroup", node.cgroup())
    [jvm] = (each for each in harness.info(*node.periods())["processes"] if each["name"] == "Split")
    assert (jvm["pid"], jvm["pod"], jvm["host"]) == (int(node.output("java")), CART, "node-1")
    assert jvm["java_stacks"]["incomplete"] <= 0.02 * jvm["java_stacks"]["walker"]


def test_the_nodes_own_programs_and_the_kernel_have_names(node):
    stacks = harness.collapsed(*node.periods(), "-p", "containerd")
    assert stacks.holding(r"runtime\..*")
    assert stacks.holding(r"do_syscall_64_\[k\]")
    pods = {(each["name"], each.get("pod")) for each in harness.info(*node.periods())["processes"]}
    assert {("kubelet", None), ("asprof-sys", OWN)} <= pods


def test_the_pod_rotates_and_ends_its_last_file_when_it_is_deleted(node):
    said = node.output("deleted")
    assert len(node.periods()) >= 2 and re.search(r"Recorded \d+ samples", said)
    assert not re.search("no permission|instead of BPF|no names|no walker", said)
    assert harness.asprof("info", node.periods()[-1]).stderr == ""
    assert not node.kernel_faults() and "DENIED" not in (node.folder / "dmesg.out").read_text()


def test_commands_in_the_pod_list_record_and_report_by_name(node):
    [_, row] = node.output("list").splitlines()
    _, name, _, user, container, cgroup, pod = row.split()
    assert (name, user, cgroup, pod) == ("Split", "1000", node.cgroup(), CART)
    assert cgroup.split("/")[-1].startswith(container)
    check_stacks(node.stacks("pod"))
    assert {each.get("pod") for each in node.info("pod")["processes"]} == {CART}


def test_pushes_have_the_pods_names_as_labels(node, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    pushes = [pyroscope.parse(f"?{query.read_text().strip()}", None,
                              query.with_suffix(".body").read_bytes())
              for query in (node.folder / "pushes").glob("*.query")]
    jvm = [push for push in pushes if push.service == "Split"]
    assert {"/".join(push.labels[key] for key in ("namespace", "pod", "container_name"))
            for push in jvm} == {CART}
    assert {push.labels["host"] for push in pushes} == {"node-1"}
    assert any("Split.heavy" in push.pprof("-top") for push in jvm)
