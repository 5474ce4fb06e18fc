"""Kubernetes names, from folders that are laid out as a node's in a namespace of the test's own."""

import pytest

from agent_harness import wait_until
from harness import BUILD, asprof, collapsed, info, run
from namespace import words
from pyroscope import Server
from test_hosts import cgroup, spin  # noqa: F401

pytest_plugins = ["namespace"]

CONTAINERS = {"shop/cart-7d9f/app": "a1" * 32, "shop/cart-7d9f/log-shipper": "b2" * 32,
              "shop/till-0/app": "c3" * 32, "lab/cart-7d9f/app": "d4" * 32}


class Node:
    def __init__(self, shell, top):
        self.host, self.top = shell, top
        shell.run("mount -t tmpfs none /var/log && mkdir /var/log/containers && "
                  f"mount --bind {words(top)} /sys/fs/cgroup")

    def start(self, name, script):
        namespace, pod, _ = name.split("/")
        folder = f"kubepods-pod{namespace}{pod}.slice/cri-containerd-{CONTAINERS[name]}.scope"
        inner = words(f"/sys/fs/cgroup/{folder}/cgroup.procs")
        (self.top / folder).mkdir(parents=True)
        return self.host.start(f"echo $BASHPID >{inner}; exec {script}")

    def name(self, name):
        namespace, pod, container = name.split("/")
        self.host.run("ln -s /nowhere "
                      f"/var/log/containers/{pod}_{namespace}_{container}-{CONTAINERS[name]}.log")


@pytest.fixture
def node(cgroup, host):  # noqa: F811
    return Node(host, cgroup[0])


def pods():
    return {each["pid"]: each.get("pod") for each in info()["processes"]}


def test_pods_are_named_selected_and_pushed(node, any_jdk, monkeypatch):
    cart, shipper, till, lab = CONTAINERS
    pids = {cart: node.start(cart, words(*any_jdk.java("Split", 600))),
            **{name: node.start(name, spin(600)) for name in (shipper, till, lab)}}
    for name in cart, shipper, lab:
        node.name(name)
    assert node.host.run("asprof-sys list --jvms").split()[-1] == cart
    with node.host.recording():
        wait_until(lambda: pids[till] in pods(), "it is sampled")
        node.name(till)
        wait_until(lambda: all(pods().get(pid) == name for name, pid in pids.items()),
                   "each has its name")
    assert f"pod: {till}" in asprof("info").stdout
    for pattern, names in {"cart-*": [cart, shipper, lab], "shop/*": [cart, shipper, till],
                           "shop/cart-7d9f/log*": [shipper]}.items():
        assert collapsed("--pod", pattern) == collapsed(
            "-p", ",".join(str(pids[name]) for name in names))
    monkeypatch.setenv("no_proxy", "*")
    with Server() as server:
        run([BUILD / "push-driver", server.listen().url, 0, 60_000, ""], input="asprof.data\n")
    assert {"/".join(sent.labels[key] for key in ("namespace", "pod", "container_name"))
            for sent in server.pushes if "pod" in sent.labels} == set(CONTAINERS)


def test_a_program_that_ends_before_its_container_is_named_has_its_pod(node):
    cart = next(iter(CONTAINERS))
    with node.host.recording("-i", "2ms"):
        lasting = node.start(cart, "sh -c " + words(f"{spin(0.1)} >/dev/null; exec {spin(600)}"))
        wait_until(lambda: lasting in pods(), "it is sampled")
        node.name(cart)
        wait_until(lambda: pods()[lasting], "it has its name")
    programs = [each for each in info()["processes"] if each["name"] == "known_calls"]
    assert [each.get("pod") for each in programs] == [cart, cart]


def test_one_pod_is_recorded_with_its_later_containers_and_no_other(node):
    cart, shipper, till, lab = CONTAINERS
    early, _, _ = (node.start(name, spin(600)) for name in (cart, till, lab))
    for name in CONTAINERS:
        node.name(name)
    for pattern, advice in {"cart-*": "matches several pods", "shop/none": "no running pod",
                            "shop/cart-*/app": "recorded whole"}.items():
        assert advice in node.host.run(f"asprof-sys record -d 1 --pod {words(pattern)}", status=1)
    with node.host.recording("--pod", "shop/cart-*"):
        late = node.start(shipper, spin(600))
        wait_until(lambda: pods().get(late) and pods().get(early), "both are sampled")
    assert pods() == {early: cart, late: shipper}
