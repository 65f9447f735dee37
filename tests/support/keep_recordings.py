"""Makes the recordings in tests/files/recordings, so that their tests need no root.

Usage, as root: keep_recordings.py. Run it on a quiet machine, and only when a workload changes.
"""

import os
import random
import shutil
import tempfile
from pathlib import Path

from exports import KEPT, ODD_FUNCTION, ODD_NAME
from harness import CALLBOARD, run, workload

RECORDINGS = {
    "odd_names": ["--", "./odd_names", ODD_NAME],
    "odd_names_summary": ["--summary", "--", "./odd_names", "missing"],
    "pipeline": ["--", "sh", "-c", "tar c words | gzip | wc"],
}


def record(stage, words):
    """Namespaces keep this machine's name and paths out of the file."""
    run("unshare", "-m", "-u", "sh", "-c",
        'hostname example && mount --bind "$0" /opt && cd /opt && exec ./callboard record -z "$@"',
        stage, *words, env={"PATH": "/usr/bin:/bin", "HOME": "/opt"})
    kernel = os.uname().release.encode()
    return (stage / "perf.data").read_bytes().replace(kernel, b"6.1.0".ljust(len(kernel), b"\0"))


def main():
    KEPT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        stage = Path(name)
        shutil.copy(CALLBOARD, stage / "callboard")
        run("objcopy", "--strip-debug", f"--redefine-sym=odd_function={ODD_FUNCTION}",
            workload("odd_names.c"), stage / "odd_names")
        (stage / "words").write_bytes(bytes(random.Random(1).choices(b"abc ", k=2_000_000)))
        for name, words in RECORDINGS.items():
            (KEPT / f"{name}.data").write_bytes(record(stage, words))


if __name__ == "__main__":
    main()
