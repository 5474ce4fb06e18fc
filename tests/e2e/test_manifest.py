"""The DaemonSet's command line with its rights, in namespaces that stand in for the pod's."""

import shutil
from pathlib import Path

import pytest

import harness
import manifest
from agent_harness import wait_until
from harness import collapsed, info
from namespace import container_script, words
from recorder import AS_NOBODY
from test_hosts import cgroup, in_cgroup, spin  # noqa: F401

pytest_plugins = ["namespace"]

[CONTAINER] = manifest.pod()["spec"]["containers"]


@pytest.fixture(autouse=True)
def allowing_kernel():
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("with this kernel.perf_event_paranoid the pod needs more than its manifest's")


def pod_script(*options, without=None, further=()):
    names = {*CONTAINER["securityContext"]["capabilities"]["add"], *further} - {without}
    arguments = [each.replace("$(ASPROF_HOST)", "node-1") for each in CONTAINER["args"]]
    command = words("setpriv", "--no-new-privs", ",+".join(["--bounding-set=-all", *names]).lower(),
                    harness.ASPROF, *arguments, *options)
    return words("env", "ASPROF_HOST=node-1", "unshare", "--cgroup", "--mount", "sh", "-ec",
                 'mount --bind "$PWD" "$PWD"; cd "$PWD"; mount -o remount,bind,ro /; '
                 f"exec {command}")


def test_it_records_other_users_programs_and_rotates(cgroup, host, any_jdk):  # noqa: F811
    folder, name = cgroup
    jvm = host.start(in_cgroup(folder / "shop/app", words(
        "unshare", "--mount", "sh", "-ec",
        container_script(any_jdk, "mount -t tmpfs none /tmp", AS_NOBODY))))
    # Only the mapping leads to this library.
    library = shutil.copy(harness.run(["gcc", "-print-file-name=libc.so.6"]).stdout.strip(), ".")
    native = host.start(f"LD_LIBRARY_PATH=$PWD exec {spin(600)}")
    Path(library).unlink()
    collector = int(host.run(
        f"({in_cgroup(folder / 'own/pod', pod_script('--loop=1s'))}) >said 2>&1 & echo $!"))

    def finished():
        return sorted(Path().glob("node-1-*.data"))[:-1]

    wait_until(lambda: finished() and info(*finished())["java_stacks"]["walker"] >= 10 and
               native in [each["pid"] for each in info(*finished())["processes"]],
               "finished periods have both")
    host.run(f"kill {collector}; wait {collector}")
    assert "asprof-sys:" not in Path("said").read_text()
    assert collapsed(*finished(), "--cgroup", f"{name}/shop/app").holding("Split.main")
    assert collapsed(*finished(), "-p", native).share("__libc_start_main.*", "main") > 0.9
    assert {(each["host"], each["cgroup"]) for each in info(*finished())["processes"]
            if each["pid"] == jvm} == {("node-1", f"{name}/shop/app")}


def test_a_missing_capability_is_named(host, any_jdk):
    host.start(words("unshare", "--mount", "sh", "-ec",
                     container_script(any_jdk, "mount -t tmpfs none /tmp", AS_NOBODY)))
    for name in "PERFMON", "SYS_PTRACE", "DAC_READ_SEARCH":
        said = Path(name)
        collector = int(host.run(f": >{said}; {pod_script(without=name)} >{said} 2>&1 & echo $!"))
        wait_until(lambda: f"CAP_{name}" in said.read_text(), f"it asks for {name}")
        host.run(f"kill {collector}; wait {collector}", status=None)


def test_the_guides_further_capabilities_load_the_agent(host, any_jdk):
    host.start(words("unshare", "--mount", "--net", "sh", "-ec",
                     container_script(any_jdk, "mount -t tmpfs none /tmp", AS_NOBODY)))
    script = pod_script("--java=agent", further=["SYS_CHROOT", "SETUID", "SETGID"])
    host.run(f"{script} >said 2>&1 &")
    wait_until(lambda: any(info(path)["java_stacks"]["agent"] for path in Path().glob("*.data")
                           if path.stat().st_size), "the agent gives stacks")
