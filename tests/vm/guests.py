"""Boots kernels under QEMU, and reads what init.sh recorded there."""

import contextlib
import re
import shutil
import tarfile

import harness

VM = harness.BUILD / "vm"


class Guest:
    """A machine, and what its scenarios left, by their names."""

    def __init__(self, kernel, scenarios, options):
        self.folder = folder = VM / f"results-{scenarios}-{kernel}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        # With a thread for each CPU, QEMU 7.2 can run a stale translation of code that the kernel
        # has patched, and the guest panics with "Oops: int3".
        self.machine = harness.Process([
            harness.need_program("qemu-system-x86_64"), "-accel", "tcg,thread=single",
            "-smp", 2, "-m", 1024, "-nic", "none", "-display", "none", "-no-reboot",
            "-serial", f"file:{folder}/console.txt", "-serial", f"file:{folder}/results.tgz",
            "-kernel", VM / f"vmlinuz-{kernel}", "-initrd", VM / "initramfs.cpio",
            "-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests "
                       f"scenarios={scenarios} {options}"])

    def finished(self):
        assert self.machine.wait(timeout=900) == 0, self.machine.output
        archive = self.folder / "results.tgz"
        assert archive.stat().st_size, (self.folder / "console.txt").read_text()
        with tarfile.open(archive) as results:
            results.extractall(self.folder)
        return self

    def kernel_faults(self):
        faults = "WARNING:|BUG:|Oops|segfault|general protection|detected stall|private stack"
        return re.findall(f".*(?:{faults}).*", (self.folder / "dmesg.out").read_text())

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


@contextlib.contextmanager
def booted(kernels, scenarios, options=""):
    """The guests, by their kernels. They run side by side."""
    with contextlib.ExitStack() as stack:
        guests = {}
        for kernel in kernels:
            guests[kernel] = Guest(kernel, scenarios, options)
            stack.callback(guests[kernel].machine.kill)
        yield guests
