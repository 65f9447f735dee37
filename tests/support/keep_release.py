"""Keeps recordings of a release, and what it read in them, for tests/files/test_release.py.

Usage, as root: keep_release.py CHECKOUT FOLDER, after `make installable` in the release's checkout.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness import WORKLOADS, run

MODES = {
    "plain": "",
    "compressed": "-z",
    "pipe": "",
    "summary": "--summary",
    "last": "-z --last 200ms",
    "filtered": "-e openat,getppid --failed",
}
WORK = "early 3\nnap 400\nlate 2\nfail 1\nnap 20\ncrash 0\n"
CALL_KEYS = "tid", "comm", "syscall", "args", "start_ns", "duration_ns", "ret", "stack"
STACK_KEYS = "syscall", "frames", "complete", "calls", "errors", "total_ns"


def contents(program, data):
    """A recording's calls and stacks as `program` reads them: a line of JSON for each."""
    result = json.loads(run(program, "report", "--json", "-i", data).stdout)
    stacks = sorted(json.dumps([row[key] for key in STACK_KEYS]) for row in result["stacks"])
    lines = "" if result["is_summary"] else run(program, "trace", "--json", "-i", data).stdout
    calls = [json.dumps([call.get(key) for key in CALL_KEYS])
             for call in map(json.loads, lines.splitlines())]
    return [json.dumps([result["duration_ns"], result["samples"]]), *stacks, *calls]


def record(stage, mode):
    """Namespaces keep this machine's name and paths out of the file."""
    output = "- >perf.data" if mode == "pipe" else "perf.data"
    run("unshare", "-m", "-u", "sh", "-c",
        f'hostname example && mount --bind "$0" /opt && cd /opt && '
        f"HOME=/opt ./callboard record {MODES[mode]} -o {output} -- ./eras", stage, input=WORK)
    kernel = os.uname().release.encode()
    return (stage / "perf.data").read_bytes().replace(kernel, b"6.1.0".ljust(len(kernel), b"\0"))


def main(checkout, folder):
    program = checkout / "build" / "callboard"
    shutil.copytree(checkout / "include", folder / "include")
    symbols = run("nm", "-D", "--defined-only", "--just-symbols",
                  *(checkout / "build" / "lib").glob("libcallboard.so.*")).stdout.split()
    (folder / "symbols.txt").write_text("".join(f"{name}\n" for name in symbols if "@" in name))
    with tempfile.TemporaryDirectory() as name:
        stage = Path(name)
        run("strip", "--strip-debug", program, "-o", stage / "callboard")
        run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-static", "-pthread", "-fno-ipa-icf",
            "-fno-optimize-sibling-calls", f"-fdebug-prefix-map={WORKLOADS}=/opt", "eras.c",
            "-o", stage / "eras", cwd=WORKLOADS)
        for mode in MODES:
            data = folder / f"{mode}.data"
            data.write_bytes(record(stage, mode))
            data.with_suffix(".txt").write_text("\n".join(contents(program, data)) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
