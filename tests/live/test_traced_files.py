"""The files of traced programs change, vanish, hang and lie, and neither side comes to harm."""

import contextlib
import os
import resource
import shutil
import struct
import subprocess
import time
import zlib
from pathlib import Path

import pytest

from attaching import background, descriptors_of, recording
from containers import wait_until
from frames import calls_through
from harness import (CALLBOARD, WORKLOADS, need_compiler_for, record, report, run, stacks_of,
                     workload)

pytestmark = pytest.mark.needs("gcc", "unshare")

OURS = ["getppid", "inner", "outer", "main"]
CALLS = 50
NOBODY = 65534


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def build(path, *flags):
    run("gcc", "-O2", "-g", "-fno-optimize-sibling-calls", "-fno-ipa-sra", *flags,
        WORKLOADS / "three_calls.c", "-o", path)
    return path


def record_in_own_mounts(data, script, **options):
    return run("unshare", "-m", CALLBOARD, "record", "-o", data, "--", "sh", "-ec", script,
               **options)


# The program waits for its line, so that a busy machine cannot make us miss its file.
SLOWLY = "(sleep 0.2; echo) |"


@pytest.mark.parametrize("prefix", ["", "unshare -m"], ids=["our namespace", "its own"])
@pytest.mark.parametrize("start", ["mount/program", "chroot mount /program"])
def test_a_mount_is_free_once_its_program_has_ended(prefix, start, data, tmp_path):
    build(tmp_path / "program", "-static")
    (tmp_path / "mount").mkdir()
    record_in_own_mounts(data, f"""{prefix} sh -ec '
        mount -t tmpfs none mount; cp program mount; {SLOWLY} {start} wait; umount mount'""",
                         cwd=tmp_path)
    assert calls_through(report(data), "getppid", OURS) == CALLS


def test_an_old_programs_mount_is_free_too(data, tmp_path):
    (tmp_path / "mount").mkdir()
    record_in_own_mounts(data, "mount --bind /usr/bin mount; mount/sleep 0.2; umount mount",
                         cwd=tmp_path)
    assert all(row["complete"] for row in stacks_of(report(data), "clock_nanosleep"))


@pytest.mark.parametrize("style", ["none", "sha1"])
def test_each_run_of_an_overwritten_program_has_its_own_names(style, data, tmp_path):
    for name in "first", "other":
        build(tmp_path / name, f"-DINNER={name}", f"-Wl,--build-id={style}")
    record(data, "sh", "-ec", f"""for name in first other first; do
        cp $name program; {SLOWLY} ./program wait; done""", cwd=tmp_path)
    result = report(data)
    assert calls_through(result, "getppid", ["getppid", "first", "outer"]) == 2 * CALLS
    assert calls_through(result, "getppid", ["getppid", "other", "outer"]) == CALLS


def test_a_program_that_was_overwritten_before_we_looked_gets_no_names(data, tmp_path):
    for name in "first", "other":
        build(tmp_path / name, f"-DINNER={name}", "-Wl,--build-id=none")
    record(data, "sh", "-ec", """kill -STOP $PPID; sleep 0.1
        cp first program; ./program; cp other program; ./program; kill -CONT $PPID""", cwd=tmp_path)
    result = report(data)
    assert calls_through(result, "getppid", ["first"], None) == 0
    assert calls_through(result, "getppid", ["other"], None) <= CALLS
    assert result["lost"]["binaries"] >= 1


@contextlib.contextmanager
def fuse_mount(folder, program, uid):
    """Yields the words that run a command where `folder`/mount/program is on FUSE."""
    if not (Path("/usr/include/fuse3").exists() and Path("/dev/fuse").exists()):
        pytest.skip("FUSE is not available: install libfuse3-dev")
    server = workload("fuse_server.c", "-D_FILE_OFFSET_BITS=64", "-lfuse3")
    (folder / "mount").mkdir()
    with background(["unshare", "-m", server, folder / "mount", program, str(uid), folder / "hang"],
                    stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield ["nsenter", "-m", "-t", str(process.pid), f"--wdns={folder}"]


@pytest.mark.parametrize("uid", [0, NOBODY])
def test_a_program_on_a_users_fuse_mount(uid, data, tmp_path):
    tmp_path.chmod(0o755)
    with fuse_mount(tmp_path, build(tmp_path / "program"), uid) as inside:
        record(data, *inside, "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups",
               "sh", "-c", f"{SLOWLY} mount/program wait")
    result = report(data)
    assert calls_through(result, "getppid", OURS) == CALLS and not result["lost"]["binaries"]


def workers_of(pid):
    tasks = Path(f"/proc/{pid}/task")
    return [int(child) for path in tasks.glob("*/children") for child in path.read_text().split()]


@contextlib.contextmanager
def program_on_hung_mount(folder):
    with fuse_mount(folder, shutil.which("cat"), 0) as inside, \
            background([*inside, "mount/program"], stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE, bufsize=0) as program:
        program.stdin.write(b"\n")
        program.stdout.readline()
        (folder / "hang").touch()
        try:
            yield program
        finally:
            (folder / "hang").unlink()


def test_a_hung_mount_does_not_keep_the_recorder(data, tmp_path):
    with program_on_hung_mount(tmp_path) as program:
        run(CALLBOARD, "record", "-o", data, "-p", program.pid, "--duration", "200ms", timeout=20)
    result = report(data)
    assert result["lost"]["binaries"] == 1
    assert [row["frames"][0] for row in stacks_of(result, "read")] == ["read"]


def test_nothing_that_is_stuck_on_a_hung_mount_keeps_the_programs_loaded(data, tmp_path):
    with program_on_hung_mount(tmp_path) as program, background(
            [CALLBOARD, "record", "-o", data, "-p", str(program.pid)]) as recorder:
        wait_until(lambda: workers_of(recorder.pid), "a worker to ask the mount")
        time.sleep(0.3)
        workers = workers_of(recorder.pid)
        recorder.kill()
        recorder.wait(10)
        held = [name for pid in workers for name in descriptors_of(pid)]
        assert held and not any("bpf" in name or "perf" in name for name in held)


def test_dwarf_is_parsed_without_privileges(data, tmp_path):
    with background([build(tmp_path / "program"), "wait"], stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        with recording(data, "-p", program.pid) as recorder:
            def confined():
                texts = [Path(f"/proc/{pid}/status").read_text()
                         for pid in workers_of(recorder.pid)]
                return sum(f"Uid:\t{NOBODY}" in text and "CapPrm:\t" + "0" * 16 in text
                           for text in texts)

            wait_until(lambda: confined() == 2, "a worker for unwind tables and one for lines")


def peak_of_recording(data, program):
    """The most memory, in MB, that the recorder or any worker of it took."""
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))

    with subprocess.Popen([CALLBOARD, "record", "-o", data, "--", program],
                          preexec_fn=limit) as recorder:
        _, status, usage = os.wait4(recorder.pid, 0)
    assert status == 0
    return usage.ru_maxrss >> 10


@pytest.mark.parametrize("flags", [["-gz=none"], ["-gz=zlib"], ["-gz=zlib", "-m32"]], ids=" ".join)
def test_debug_frame(flags, data, tmp_path):
    need_compiler_for(flags)
    record(data, build(tmp_path / "program", "-fno-asynchronous-unwind-tables", *flags))
    assert calls_through(report(data), "getppid", OURS) == CALLS


def test_a_debug_frame_that_unpacks_to_a_gigabyte_is_refused(data, tmp_path):
    program = build(tmp_path / "program", "-fno-asynchronous-unwind-tables", "-gz=zlib")
    packer = zlib.compressobj()
    first, again = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
                    for _ in range(2))
    checksum = (1 << 30) % 65521 << 16 | 1
    bomb = (struct.pack("<IIQQ", 1, 0, 1 << 30, 8) + first + again * 1023 + b"\x03\x00" +
            struct.pack(">I", checksum))
    point_section_at_end(program, b".debug_frame", bomb, flags=0x800)
    assert peak_of_recording(data, program) < 250
    assert calls_through(report(data), "getppid", ["getppid", "inner"], None) == CALLS


def point_section_at_end(program, name, contents, flags):
    """Gives a section of a 64-bit file new contents and flags."""
    image = bytearray(program.read_bytes())
    (table,), (count, names_index) = (struct.unpack_from("<Q", image, 40),
                                      struct.unpack_from("<HH", image, 60))
    (names,) = struct.unpack_from("<Q", image, table + 64 * names_index + 24)
    image += bytes(-len(image) % 8)
    (header,) = [at for at in range(table, table + 64 * count, 64) if image.startswith(
        name + b"\0", names + struct.unpack_from("<I", image, at)[0])]
    struct.pack_into("<QQQQ", image, header + 8, flags, 0, len(image), len(contents))
    program.write_bytes(image + contents)


def test_an_unwind_entry_that_asks_for_gigabytes_is_abandoned(data, tmp_path):
    """libdw makes room for every register up to the highest that an entry names."""
    header = tmp_path / "greedy.h"
    header.write_text('#include <unistd.h>\n'
                      '#define getppid() ({ asm(".cfi_undefined 100000000"); getppid(); })\n')
    assert peak_of_recording(data, build(tmp_path / "program", "-include", header)) < 500
    assert calls_through(report(data), "getppid", ["getppid", "inner"], None) == CALLS
