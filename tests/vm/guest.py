"""Boots one of Debian's kernels in QEMU, without KVM, and runs a shell script there."""

import platform
import tarfile
from dataclasses import dataclass

from containers import require
from harness import run
from roots import make_root, unpacked

# The script works in /out, which comes back as a tar archive on a disk. NVMe is the one driver
# that Debian's cloud kernels have built in.
INIT = """#!/bin/sh
export PATH=/bin:/opt HOME=/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /out
cd /out
sh /script
tar -cf /dev/nvme0n1 . && sync
poweroff -f
"""

MACHINES = {
    "amd64": ["qemu-system-x86_64", "-cpu", "Nehalem"],
    # The implementation-defined signing algorithm is many times faster to emulate.
    "arm64": ["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off"],
}
CONSOLES = {"amd64": "ttyS0", "arm64": "ttyAMA0"}


@dataclass
class Guest:
    kernel: str  # a metapackage
    architecture: str = "amd64"
    options: str = ""  # for the kernel's command line
    cpus: int = 4
    absent_cpus: int = 0  # that could be plugged in
    timeout: int = 900  # seconds

    def boot(self, folder, script, files):
        """Runs `script` with `files` ({path inside: file}). Returns what it left in /out."""
        require(MACHINES[self.architecture][0], "busybox", "cpio", "apt-get")
        assert platform.machine() == "x86_64", "the guests are built on x86-64"
        busybox = unpacked(self.architecture, "busybox-static") / "bin" / "busybox"
        root = make_root(folder / "root", files, busybox)
        (root / "script").write_text(script)
        (root / "init").write_text(INIT)
        (root / "init").chmod(0o755)
        run("sh", "-c", "find . | cpio --quiet -o -H newc >../initramfs && rm -r ../root", cwd=root)
        disk = folder / "disk"
        run("truncate", "--size=1G", disk)

        kernel, = unpacked(self.architecture, self.kernel).glob("boot/vmlinuz-*")
        # On several threads, QEMU can run a breakpoint that the kernel has since patched away.
        console = run(
            *MACHINES[self.architecture], "-accel", "tcg,thread=single", "-m", "1536",
            "-smp", f"{self.cpus},maxcpus={self.cpus + self.absent_cpus}",
            "-nic", "none", "-nographic", "-no-reboot", "-kernel", kernel,
            "-initrd", folder / "initramfs",
            "-drive", f"file={disk},format=raw,if=none,id=out,cache=unsafe",
            "-device", "nvme,drive=out,serial=out",
            "-append", f"console={CONSOLES[self.architecture]} quiet panic=-1 mitigations=off "
                       f"cryptomgr.notests no_timer_check {self.options}",
            timeout=self.timeout).stdout
        out = folder / "out"
        with tarfile.open(disk) as archive:
            archive.extractall(out)
        disk.unlink()
        (folder / "initramfs").unlink()
        assert out.exists(), f"the guest left no results:\n{console[-4000:]}"
        (out / "console").write_text(console, errors="surrogateescape")
        return out
