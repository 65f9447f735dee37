"""Release 0.1's recordings, and programs that were built against its library, keep working."""

import os
from collections import defaultdict

import pytest

from foreign import brofiler_example
from harness import BUILD, CALLBOARD, ROOT, WORKLOADS, callboard, run
from keep_release import MODES, contents

RELEASE = ROOT / "tests" / "files" / "release_0.1"
SONAME = "libcallboard.so.0"


@pytest.mark.parametrize("mode", MODES)
def test_a_recording_gives_the_same_calls_and_stacks(mode):
    data = RELEASE / f"{mode}.data"
    assert contents(CALLBOARD, data) == data.with_suffix(".txt").read_text().splitlines()
    assert not callboard("dump", data).stderr


def link_stand_in(folder):
    """A library with the release's name, symbols and versions: all that a linker takes from one."""
    versions = defaultdict(str)
    with (folder / "empty.c").open("w") as source:
        for symbol in (RELEASE / "symbols.txt").read_text().split():
            name, version = symbol.split("@@")
            source.write(f"void {name}(void) {{}}\n")
            versions[version] += f"{name}; "
    (folder / "versions").write_text("".join(f"{version} {{ {names} }};"
                                             for version, names in versions.items()))
    run("gcc", "-shared", "empty.c", f"-Wl,-soname,{SONAME},--version-script=versions",
        "-o", "libcallboard.so", cwd=folder)


@pytest.fixture(scope="module")
def old_program(tmp_path_factory):
    """Builds a workload against the release, and runs it with today's library."""
    old, new = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("new")
    library = BUILD / "lib" / f"libcallboard.so.{callboard('--version').stdout.split()[1]}"
    (new / SONAME).symlink_to(library)
    link_stand_in(old)
    assert set((RELEASE / "symbols.txt").read_text().replace("@@", "@").split()) <= set(
        run("nm", "-D", "--just-symbols", library).stdout.replace("@@", "@").split())
    run("gcc", "-I", RELEASE / "include", WORKLOADS / "library_calls.c", "-L", old, "-lcallboard",
        "-Wl,-z,now", "-o", old / "program")
    return lambda *words: run(old / "program", *words,
                              env={**os.environ, "LD_LIBRARY_PATH": str(new)}).stdout.splitlines()


def test_an_old_program_reads_a_recording(old_program):
    lines = old_program("read", RELEASE / "plain.data")
    assert (lines.count("getppid 0 early"), lines.count("getppid 0 late")) == (3, 2)
    assert any(line.startswith("openat 20 ") for line in lines)


def test_an_old_program_reads_a_format_that_came_later(old_program, data):
    data.write_bytes(brofiler_example())
    assert "unknown 0 WinMain" in old_program("read", data)


@pytest.mark.skipif(os.geteuid() != 0, reason="loading BPF programs needs root")
def test_an_old_program_traces(old_program):
    lines = old_program("trace", "sh", "-c", "test -e /dev/null/inside; kill -0 $$")
    assert [line.split()[:2] for line in lines if line.startswith("kill ")] == [["kill", "0"]]
    assert any(line.split()[1] == "20" for line in lines)
