"""`make install`, the Debian package, and the unit that they carry."""

import fcntl
import os
import re
import shlex
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

import harness
from agent_harness import agent_copies, is_serving, java_process, wait_until
from harness import BUILD, NEW_PID_NAMESPACE, ROOT, collapsed, need_program, run
from namespace import container_script
from recorder import AS_NOBODY

VERSION = re.search(r'"(.*)"', (ROOT / "symbolizer/base/version.h").read_text())[1]
AGENT = "lib/asprof-sys/libasprof-agent.so"
UNIT = "lib/systemd/system/asprof-sys.service"


def make(*arguments):
    """Runs make on the program under test, which it may not build anew."""
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    return run(["make", "-C", ROOT, f"BUILD={BUILD}", "--old-file=all", *arguments],
               env=environment)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def outside():
    """A folder that every user can read, outside the checkout and /tmp, which the tests hide."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        for path in harness.WORKLOADS.glob("Split*.class"):
            shutil.copy(path, name)
        yield Path(name)


@pytest.fixture(scope="module")
def deb(outside):
    need_program("dpkg-shlibdeps")
    # Each worker of pytest makes it, in the same place.
    with open(BUILD / "deb.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        make("deb")
        return Path(shutil.copy(BUILD / f"asprof-sys_{VERSION}_amd64.deb", outside))


@pytest.fixture(scope="module")
def unpacked(outside, deb):
    run(["dpkg-deb", "--raw-extract", deb, outside / "unpacked"])
    return outside / "unpacked/usr"


@pytest.fixture(scope="module")
def installed(outside):
    make("install", f"PREFIX={outside}/installed")
    return outside / "installed"


def without_checkout(*command):
    hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", hide, "-", BUILD, ROOT, *command]


@pytest.mark.parametrize("way", ["attach", "agentpath"])
@pytest.mark.parametrize("source", ["unpacked", "installed"])
def test_it_profiles_a_jvm_with_its_agent_and_no_checkout(root, request, start, any_jdk, outside,
                                                          source, way):
    prefix = request.getfixturevalue(source)
    flags = [f"-agentpath:{prefix / AGENT}", "-XX:+DisableAttachMechanism"]
    jvm = start([any_jdk.tool("java"), *(flags if way == "agentpath" else []), "-cp", outside,
                 "Split", 120])
    collector = start(without_checkout(prefix / "bin/asprof-sys", "record", "-p", jvm.pid, "-i",
                                       "1ms", "--java", "agent", "--no-walker"), ready=None)
    wait_until(lambda: not collector.alive() or Path("asprof.data").exists()
               and harness.info()["java_stacks"]["agent"] >= 100, "the agent has given stacks")
    collector.popen.send_signal(signal.SIGINT)
    assert collector.wait() == 0, collector.output
    assert java_process()["java"] == "agent" and agent_copies(jvm.pid) == 1
    assert collapsed().holding("Split.main", "Split.heavy", "Split.spin").total() > 30


def test_the_program_the_package_and_the_man_page_have_one_version(deb, installed):
    assert re.fullmatch(r"\d+\.\d+\.\d+", VERSION)
    assert run([installed / "bin/asprof-sys", "--version"]).stdout == f"asprof-sys {VERSION}\n"
    assert run(["dpkg-deb", "--field", deb, "Version"]).stdout == f"{VERSION}\n"
    assert f'sys {VERSION}"' in (installed / "share/man/man1/asprof-sys.1").read_text()


def test_install_stays_under_destdir_and_uninstall_leaves_nothing(tmp_path):
    stage = tmp_path / "a stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/usr")
    assert {name for name in files_under(stage) if "/doc/" not in name} == {
        "etc/default/asprof-sys", "usr/bin/asprof-sys", f"usr/{AGENT}", f"usr/{UNIT}",
        "usr/share/man/man1/asprof-sys.1", "usr/share/bash-completion/completions/asprof-sys",
        "usr/share/zsh/site-functions/_asprof-sys", "usr/share/java/asprof-sys.jar"}
    assert files_under(stage / "usr/share/doc/asprof-sys/docs") == files_under(ROOT / "docs")
    assert "\nExecStart=/usr/bin/asprof-sys " in (stage / "usr" / UNIT).read_text()
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/usr")
    assert not files_under(stage) and not list(stage.rglob("*asprof*"))


def test_edited_settings_are_private_and_outlive_install_and_uninstall(tmp_path):
    settings = tmp_path / "etc/default/asprof-sys"
    make("install", f"PREFIX={tmp_path}")
    assert settings.stat().st_mode & 0o077 == 0
    settings.write_text("ASPROF_KEEP=2g\n")
    make("install", f"PREFIX={tmp_path}")
    assert f"Kept {settings}" in make("uninstall", f"PREFIX={tmp_path}").stdout
    assert settings.read_text() == "ASPROF_KEEP=2g\n"


def test_the_package_declares_what_it_needs_and_enables_nothing(deb, unpacked):
    control = (unpacked / "../DEBIAN/control").read_text()
    symbols = run(["readelf", "-W", "--dyn-syms", unpacked / "bin/asprof-sys"]).stdout
    newest = max(map(int, re.findall(r"@GLIBC_2\.(\d+)", symbols)))
    assert int(re.search(r"^Depends: libc6 \(>= 2\.(\d+)\)$", control, re.MULTILINE)[1]) >= newest
    assert re.search(r"^Recommends: .*libcurl4\b", control, re.MULTILINE)
    assert (unpacked / "../DEBIAN/conffiles").read_text() == "/etc/default/asprof-sys\n"
    run(["md5sum", "--check", "--quiet", "DEBIAN/md5sums"], cwd=unpacked.parent)
    assert not re.search(r" (enable|start|restart) ", (unpacked / "../DEBIAN/postinst").read_text())
    for line in run(["dpkg-deb", "--contents", deb]).stdout.splitlines():
        assert re.match(r"[-d]rw..-..-. root/root ", line)


def test_the_copyright_file_names_each_library_that_is_linked_in(unpacked):
    docs = unpacked / "share/doc/asprof-sys"
    linked = re.search(r"^LIBRARIES := (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    for library in linked.replace("-l", "lib").split():
        assert re.search(rf"^  (\w+, )?{library}\b", (docs / "copyright").read_text(), re.MULTILINE)
    assert len(files_under(docs / "libraries")) == len(linked.split())


def test_systemd_finds_no_fault_in_the_unit(installed):
    result = run([need_program("systemd-analyze"), "verify", "--man=no", installed / UNIT])
    assert "asprof-sys" not in result.stdout + result.stderr


def unit_setting(prefix, key):
    return " ".join(re.findall(f"^{key}=(.*)", (prefix / UNIT).read_text(), re.MULTILINE))


def test_the_units_command_attaches_and_rotates_within_its_capabilities(root, start, any_jdk,
                                                                        installed):
    """In systemd's place, a script sets the capabilities, a read-only root and a new /tmp."""
    capabilities = unit_setting(installed, "CapabilityBoundingSet").lower().replace("cap_", ",+")
    command = unit_setting(installed, "ExecStart").replace("%H", "host").replace("%%", "%")
    service = f"""
        mount -o remount,bind,ro / && mount -t tmpfs none /tmp &&
        {unit_setting(installed, "Environment")} && ASPROF_LOOP=1s ASPROF_OPTIONS='--java agent' &&
        exec setpriv --no-new-privs --bounding-set=-all{capabilities.replace(" ", "")} {command}"""
    if run([*AS_NOBODY, any_jdk.tool("java"), "-version"], status=None).returncode:
        harness.cannot_run(f"the user nobody cannot run {any_jdk.home}")
    # In the shared /tmp, a JVM of another namespace may have left its socket under the same pid.
    jvm = container_script(any_jdk, "mount -t tmpfs none /tmp", AS_NOBODY)
    host = start([*NEW_PID_NAMESPACE, "sh", "-c", f"""
        unshare --mount sh -ec {shlex.quote(jvm)} &
        mount --bind "$PWD" "$PWD" && cd "$PWD" && read go
        unshare --mount sh -c {shlex.quote(service)} &
        read stop; kill -TERM $!; wait $!"""])
    host.send()

    def has_agent_stacks():
        finished = sorted(Path().glob("host-*.data"))[:-1]
        return finished and harness.info(*finished)["java_stacks"]["agent"] >= 10

    try:
        wait_until(has_agent_stacks, "a finished period has stacks from the agent")
    finally:
        host.send()
        assert host.wait() == 0, host.output
    assert "instead of BPF" not in host.output and "have no names" not in host.output
    periods = list(Path().glob("host-*.data"))
    assert collapsed(*periods).holding("Split.main", "Split.heavy")
    assert harness.info(*periods)["java_stacks"]["agreed"] > 0


def test_the_unit_allows_every_system_call_of_a_recording(root, start, any_jdk, installed, strace):
    groups = run([need_program("systemd-analyze"), "syscall-filter"]).stdout
    members = {name: re.findall(r"^    ([^#\s]+)", body, re.MULTILINE)
               for name, body in re.findall(r"^(@\S+)\n((?:    .*\n)+)", groups, re.MULTILINE)}

    def expand(names):
        return {call for name in names
                for call in (expand(members[name]) if name in members else [name])}

    jvm = start(any_jdk.java("Split", 120))
    tracer = start([strace, "-f", "-c", "-U", "name", "-o", "calls", harness.ASPROF, "record",
                    "-p", jvm.pid, "--java", "agent", "--loop", "1s", "--keep", "1k",
                    "-e", "cpu,wall,alloc,lock,sched:sched_switch"], ready=None)
    wait_until(lambda: is_serving(jvm.pid), "the agent serves")
    earlier = set(Path().glob("*.data"))
    wait_until(lambda: not any(path.exists() for path in earlier), "a file has been deleted")
    jvm.kill()
    assert tracer.wait() == 0, tracer.output
    used = set(re.findall(r"^[a-z]\w+", Path("calls").read_text(), re.M)) - {"syscall", "total"}
    assert {"bpf", "chroot"} <= used
    assert used - expand(unit_setting(installed, "SystemCallFilter").split()) == set()
