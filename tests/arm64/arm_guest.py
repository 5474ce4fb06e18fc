"""An emulated arm64 machine that runs shell scripts. What they leave is judged on this machine, by
this machine's build of the program."""

import io
import os
import re
import select
import subprocess
import tarfile
import tempfile
from pathlib import Path

import harness

FILES = Path(os.environ.get("ARM64_GUEST", harness.BUILD / "arm64-guest"))
BUILD = harness.BUILD / "arm64"
JDKS = [int(version) for version in os.environ.get("ARM64_JDKS", "11 17 21 25").split()]
KERNELS = os.environ.get("ARM64_KERNELS", "6.12").split()
DISK = FILES / f"disk-{'-'.join(map(str, JDKS))}.img"
# The first is the faster. The second signs return addresses and checks branch targets.
PLAIN_CPU = "cortex-a72"
SIGNING_CPU = "max,pauth-impdef=on,sve=off"
KERNEL_FAULTS = "WARNING:|BUG:|Oops|Internal error|Unable to handle"


def java(version):
    """The start of a command line that runs a workload's class."""
    access = " --enable-native-access=ALL-UNNAMED" if version >= 24 else ""
    return (f"/usr/lib/jvm/java-{version}-openjdk-arm64/bin/java -cp /workloads "
            f"-Djava.library.path=/workloads{access}")


class Guest:
    """With `counted`, it has one CPU, whose clock counts instructions. Then time does not depend on
    this machine's load, and an interrupt can come at any instruction: otherwise QEMU takes one only
    behind a branch."""

    def __init__(self, kernel=KERNELS[0], cpu=PLAIN_CPU, counted=False):
        self.scratch = tempfile.TemporaryDirectory(prefix="asprof-guest.")
        scratch = Path(self.scratch.name)
        self.console = scratch / "console"
        archives = BUILD / "initramfs.cpio", FILES / kernel / "modules.cpio"
        (scratch / "initramfs").write_bytes(b"".join(map(Path.read_bytes, archives)))
        self.machine = subprocess.Popen([
            harness.need_program("qemu-system-aarch64"), "-M", "virt", "-cpu", cpu, "-m", "2048",
            "-accel", "tcg,thread=single", *(["-icount", "shift=1"] if counted else ["-smp", "2"]),
            "-nic", "none", "-display", "none", "-monitor", "none", "-no-reboot",
            "-serial", f"file:{self.console}", "-chardev", "stdio,id=port,signal=off",
            "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=port",
            "-drive", f"file={DISK},if=none,id=disk,format=raw,readonly=on",
            "-device", "virtio-blk-pci,drive=disk",
            "-kernel", FILES / kernel / "image", "-initrd", scratch / "initramfs",
            "-append", "console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests nokaslr "
                       "nowatchdog init_on_alloc=0"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.is_ready = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.machine.kill()
        self.machine.communicate()
        self.scratch.cleanup()

    def _read(self, size, timeout):
        data = b""
        while len(data) < size:
            is_ready = select.select([self.machine.stdout], [], [], timeout)[0]
            more = os.read(self.machine.stdout.fileno(), size - len(data)) if is_ready else b""
            if not more:
                self.machine.kill()
                raise AssertionError(f"the guest is silent:\n{self.console.read_text()[-4000:]}")
            data += more
        return data

    def _read_line(self, timeout):
        line = b""
        while not line.endswith(b"\n"):
            line += self._read(1, timeout)
        return line

    def run(self, script, *files, status=0, timeout=900):
        """Runs `script` with `sh -e`, in a new folder that holds `files`, and returns its output.
        The files that it leaves there come to the current folder."""
        self.is_ready = self.is_ready or self._read_line(timeout) == b"ready\n"
        Path("script").write_text(". /workloads/steps.sh\n" + script)
        request = io.BytesIO()
        with tarfile.open(fileobj=request, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for file in "script", *files:
                archive.add(file, Path(file).name)
        self.machine.stdin.write(b"%d\n%b" % (request.tell(), request.getvalue()))
        self.machine.stdin.flush()
        answer = self._read(int(self._read_line(timeout)), timeout)
        with tarfile.open(fileobj=io.BytesIO(answer)) as archive:
            archive.extractall(members=[member for member in archive if member.isfile()])
        output = Path("output").read_text(errors="replace")
        assert status is None or int(Path("status").read_text()) == status, output
        log = Path("kernel.log").read_text()
        assert not re.search(KERNEL_FAULTS, log), log
        return output
