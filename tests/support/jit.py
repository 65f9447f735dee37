"""Runs the Java and JavaScript workloads, and compares our stacks with the runtimes' own."""

import functools
import os
import platform
import re
import shutil
from typing import NamedTuple

import pytest

from conda import conda_program
from harness import BUILD, WORKLOADS, callboard, run

JIT = WORKLOADS / "jit"
CLASSES = BUILD / "workloads" / "classes"
UNKNOWN = "<unknown>"
# For rows of scripts/conda-packages.txt. CALLBOARD_JDKS=21 and CALLBOARD_NODES=22 try others.
JDKS = ["system", *os.environ.get("CALLBOARD_JDKS", "25").split()]
NODES = ["system", *os.environ.get("CALLBOARD_NODES", "24").split()]


def installed(program):
    if platform.machine() != "x86_64":
        pytest.skip("Java's and JavaScript's frames are read on x86-64 only")
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


@functools.cache
def compile_classes():
    newest = max(source.stat().st_mtime for source in JIT.glob("*.java"))
    if not (CLASSES / "Traces.class").exists() or \
            (CLASSES / "Traces.class").stat().st_mtime < newest:
        run(installed("javac"), "--release", "17", "-encoding", "UTF-8", "-d", CLASSES,
            *JIT.glob("*.java"))


def java(version, *words):
    """The command line for a JDK: Debian's for "system", or else conda-forge's."""
    compile_classes()
    program = installed("java") if version == "system" else conda_program(f"jdk{version}", "java")
    return [str(word) for word in (program, "-cp", CLASSES, *words)]


def node(version, *words):
    system = installed("node")
    program = system if version == "system" else conda_program(f"node{version}", "node")
    return [str(word) for word in (program, *words)]


class Frame(NamedTuple):
    function: str
    file: str
    line: int


def source_frames(text):
    """The frames of Java or JavaScript in one stack of `trace -k`."""
    found = re.findall(rf"^ > ({UNKNOWN}$|.* at (?:node:\S*?|\S*\.(?:java|c?js)))(?::(\d+))?$",
                       text, re.M)
    return [Frame(*name.partition(" at ")[::2], int(line or 0)) for name, line in found]


def probes(output, *files, has_all=True):
    """For each probe, our frames from it outwards, and those that the runtime reported."""
    told = [[Frame(name, file, int(line)) for name, file, line in
             (frame.split("|") for frame in line.split("\t")[:-1]) if file]
            for line in output.splitlines() if "|" in line]
    text = "".join(callboard("trace", "-i", data, "-k", "-e", "access").stdout for data in files)
    pairs = []
    for number, stack in re.findall(r'"/probe/(\d+)".*\n((?: > .*\n)*)', text):
        ours = source_frames(stack)
        while ours and ours[0].function.startswith(("java.io.", "existsSync")):
            del ours[0]
        pairs.append((ours, told[int(number)]))
    assert pairs
    assert not has_all or {tuple(theirs) for _, theirs in pairs} == set(map(tuple, told))
    return pairs


def assert_nothing_wrong(pairs):
    """Frames and lines may be missing, but those that we show are the runtime's, in its order."""
    for ours, theirs in pairs:
        rest = iter(theirs)
        for frame in ours:
            assert frame.function == UNKNOWN or any(
                frame in (other, other._replace(line=0)) for other in rest), (ours, theirs)


def assert_exact(take_probes, share=1):
    """No run may have a wrong frame. Names are read from the process after the call, so a recorder
    that is held up finds some gone: one run in three must have that share of exact stacks."""
    for _ in range(3):
        pairs = take_probes()
        assert_nothing_wrong(pairs)
        inexact = [(ours, theirs) for ours, theirs in pairs if ours != theirs]
        if len(inexact) <= (1 - share) * len(pairs):
            return
    pytest.fail(f"{len(inexact)} of {len(pairs)} stacks differ, such as {inexact[0]}")
