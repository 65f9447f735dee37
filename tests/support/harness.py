"""Runs callboard, outside tools and workloads for the tests and the benchmarks."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent.parent
BUILD = Path(os.environ.get("CALLBOARD_BUILD", ROOT / "build"))
CALLBOARD = BUILD / os.environ.get("CALLBOARD_PROGRAM", "callboard")
WORKLOADS = ROOT / "tests" / "workloads"
SHARED = Path(os.environ.get("CALLBOARD_SHARED", ROOT.parent / "shared"))


def run(*command, status=0, **options):
    """Runs a command, captures its text and checks its exit status (None: any)."""
    options.setdefault("timeout", 300)
    if options.setdefault("text", True):
        options.setdefault("errors", "surrogateescape")
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run([str(word) for word in command], stderr=subprocess.PIPE, **options)
    assert status in (None, done.returncode), (
        f"{command} exited with {done.returncode}: {done.stderr[-4000:]}")
    return done


def callboard(*args, **options):
    return run(CALLBOARD, *args, **options)


def record(data, *command, flags=(), **options):
    """Records a command into the file `data`."""
    return callboard("record", "-o", data, *flags, "--", *command, **options)


def report(data, *flags):
    return json.loads(callboard("report", "-i", data, "--json", *flags).stdout)


def call_counts(result):
    """Calls by syscall name, from the result of report()."""
    return {row["name"]: row["calls"] for row in result["syscalls"]}


def stacks_of(result, syscall):
    return [row for row in result["stacks"] if row["syscall"] == syscall]


def need_compiler_for(flags):
    if "-m32" in flags and "/32/" not in run("gcc", "-m32", "-print-file-name=libgcc.a",
                                             status=None).stdout:
        pytest.skip("gcc cannot build 32-bit programs: install gcc-multilib")


def workload(source, *flags, name=None):
    """Builds a file of tests/workloads as distributions do: optimised, without frame pointers."""
    need_compiler_for(flags)
    source = WORKLOADS / source
    binary = BUILD / "workloads" / (name or source.stem)
    if not binary.exists() or binary.stat().st_mtime < source.stat().st_mtime:
        binary.parent.mkdir(parents=True, exist_ok=True)
        # Another pytest may be building or running it too.
        fresh = binary.with_name(f"{binary.name}.{os.getpid()}")
        run("g++" if source.suffix == ".cpp" else "gcc", "-O2", "-g", "-D_GNU_SOURCE", "-Wall",
            "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-fno-ipa-icf", "-pthread",
            source, "-o", fresh, *flags)
        fresh.replace(binary)
    return binary
