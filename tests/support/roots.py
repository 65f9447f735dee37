"""Root file systems for containers and guests, made without an image registry."""

import os
import re
import shutil
from pathlib import Path

from harness import ROOT, run

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "callboard-tests"


def unpacked(architecture, *packages):
    """A folder with the files of Debian packages, which are fetched once and not installed."""
    folder = CACHE / architecture / "+".join(packages)
    if not folder.exists():
        run(ROOT / "scripts" / "unpack-packages", architecture, folder, *packages, timeout=900)
    return folder


def copy_into(root, path, source):
    target = root / str(path).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def make_root(root, programs, busybox=None):
    """Fills a folder with busybox, `programs` ({path inside: file}) and their libraries."""
    for name in "bin dev etc proc run sys tmp".split():
        (root / name).mkdir(parents=True, exist_ok=True)
    root.chmod(0o755)
    (root / "tmp").chmod(0o1777)
    copy_into(root, "bin/busybox", busybox or shutil.which("busybox"))
    for applet in set(run("busybox", "--list").stdout.split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    for path, program in programs.items():
        copy_into(root, path, program)
        for library in re.findall(r"(/\S+) \(0x", run("ldd", program, status=None).stdout):
            copy_into(root, library, library)
    return root
