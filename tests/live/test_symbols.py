"""Where names and lines come from: the file that ran, its debug file, a server, or nowhere."""

import contextlib
import http.server
import lzma
import os
import re
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from attaching import background, recording
from frames import calls_through, line_of, locations_of, perf_calls_through, perf_chains
from harness import CALLBOARD, WORKLOADS, record, report, run, stacks_of

SOURCE = "three_calls.c"
OURS = ["getppid", "inner", "outer", "main"]
CALLS = 50
NOBODY = 65534


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps the build-id cache and debuginfod's away from the user's own."""
    for name in ("SUDO_UID", "DEBUGINFOD_URLS", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


def build(path, *flags):
    run("gcc", "-O2", "-g", "-fno-optimize-sibling-calls", "-fno-ipa-sra", *flags,
        WORKLOADS / SOURCE, "-o", path)
    return path


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def split(program, debug, *flags):
    """Moves a program's symbols and DWARF into `debug`."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", *flags, program, debug)
    run("strip", program)
    return debug


def assert_named_with_lines(data):
    result = report(data)
    assert calls_through(result, "getppid", OURS) == CALLS
    assert [("inlined", SOURCE, line_of(SOURCE, "call in inlined")),
            ("inner", SOURCE, line_of(SOURCE, "call in inner"))] in locations_of(result, "inner")


def assert_unnamed(data):
    assert calls_through(report(data), "getppid",
                         ["getppid", *[r"program\+0x[0-9a-f]+"] * 3]) == CALLS


def test_a_stripped_program_gets_offsets_and_not_the_nearest_export(data, tmp_path):
    program = build(tmp_path / "program", "-rdynamic")
    start, size = (int(field, 16) for field in re.search(
        r"(\w+) (\w+) t inner$", run("nm", "-S", program).stdout, re.M).groups())
    run("strip", program)
    record(data, program)
    (row,) = stacks_of(report(data), "getppid")
    name, offset = row["frames"][1].split("+")
    assert name == "program" and start < int(offset, 16) < start + size
    assert row["frames"][3] == "main"


def test_libc_has_public_names_and_lines_from_its_debug_package(data, tmp_path):
    record(data, build(tmp_path / "program"), "wait", input="\n")
    result = report(data)
    assert [row["frames"][0] for row in stacks_of(result, "write")] == ["write"]
    assert calls_through(result, "write", ["main", "__libc_start_call_main"]) == 1
    assert {nest[-1][1] for nest in locations_of(result, "write")} == {"write.c"}


@pytest.mark.parametrize("folder, compression, has_id", [
    (".", "none", True), (".debug", "zlib", True), (".", "zstd", True), (".", "zlib", False)])
def test_debug_link(folder, compression, has_id, data, tmp_path):
    program = build(tmp_path / "program", "-Wl,--build-id" + ("" if has_id else "=none"))
    debug = split(program, tmp_path / folder / "program.debug",
                  f"--compress-debug-sections={compression}")
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    record(data, program)
    assert_named_with_lines(data)


@pytest.mark.parametrize("kind", ["other build id", "other checksum", "fifo", "huge"])
def test_a_wrong_debug_file_is_not_used(kind, data, tmp_path):
    flag = "-Wl,--build-id" + ("" if kind == "other build id" else "=none")
    program = build(tmp_path / "program", flag)
    debug = split(program, tmp_path / "program.debug")
    run("objcopy", f"--add-gnu-debuglink={debug}", program)
    split(build(tmp_path / "other", flag, "-DINNER=impostor"), debug)
    if kind == "fifo":
        debug.unlink()
        os.mkfifo(debug)
    if kind == "huge":
        os.truncate(debug, 1 << 40)
    record(data, program)
    debug.unlink()
    assert_unnamed(data)


def test_debug_file_by_build_id(data, tmp_path):
    program = build(tmp_path / "program")
    name = build_id(program)
    split(program, tmp_path / "debug" / ".build-id" / name[:2] / f"{name[2:]}.debug")
    run("unshare", "-m", "sh", "-c", 'mount --bind "$0" /usr/lib/debug && exec "$@"',
        tmp_path / "debug", CALLBOARD, "record", "-o", data, "--", program)
    assert_named_with_lines(data)


def test_symbols_packed_as_fedora_does(data, tmp_path):
    program = build(tmp_path / "program", "-rdynamic")
    mini = split(program, tmp_path / "mini")
    run("objcopy", "-S", "--keep-symbol=inner", "--keep-symbol=outer", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    run("objcopy", f"--add-section=.gnu_debugdata={mini}", program)
    record(data, program)
    assert calls_through(report(data), "getppid", OURS) == CALLS


@pytest.mark.needs("dwz")
def test_dwarf_that_dwz_moved_to_a_shared_file(data, tmp_path):
    programs = [build(tmp_path / name, "-gdwarf-4") for name in ("program", "twin")]
    run("dwz", "-m", tmp_path / "shared.debug", *programs)
    assert b"inlined\0" not in programs[0].read_bytes()
    record(data, programs[0])
    assert_named_with_lines(data)


def test_dwarf_too_large_to_copy(data, tmp_path):
    program = build(tmp_path / "program")
    strings = tmp_path / "strings"
    run("objcopy", f"--dump-section=.debug_str={strings}", program)
    os.truncate(strings, 40 << 20)
    run("objcopy", f"--update-section=.debug_str={strings}", program)
    record(data, program)
    program.unlink()
    strings.unlink()
    assert_named_with_lines(data)


@contextlib.contextmanager
def debuginfod(monkeypatch, files):
    """Serves `files` by URL path on loopback. None stands for a request that gets no answer."""
    done = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path not in files:
                return self.send_error(404)
            if files[self.path] is None:
                return done.wait()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(files[self.path].read_bytes())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "0")
        try:
            yield
        finally:
            done.set()
            server.shutdown()


@pytest.mark.parametrize("answer", ["right", "wrong", "never"])
def test_debuginfod(answer, data, tmp_path, monkeypatch):
    if "libdebuginfod.so.1" not in run("/sbin/ldconfig", "-p").stdout:
        pytest.skip("libdebuginfod1 is not installed")
    program = build(tmp_path / "program")
    answers = {"right": split(program, tmp_path / "elsewhere"), "never": None,
               "wrong": build(tmp_path / "other", "-DINNER=impostor")}
    with debuginfod(monkeypatch, {f"/buildid/{build_id(program)}/debuginfo": answers[answer]}):
        record(data, program, timeout=60)
    (assert_named_with_lines if answer == "right" else assert_unnamed)(data)


def record_after(change, program, data, **options):
    """Attaches to the waiting program after `change` has been made to its file."""
    with background([program, "wait"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as traced:
        traced.stdout.readline()
        change()
        with recording(data, "-p", traced.pid, ends_itself=True, **options):
            traced.communicate(b"\n")


@pytest.mark.parametrize("has_id", [True, False], ids=["build id", "no build id"])
@pytest.mark.parametrize("change", ["deleted", "replaced"])
def test_the_file_that_ran_gives_the_names(change, has_id, data, tmp_path):
    flag = "-Wl,--build-id" + ("" if has_id else "=none")
    program = build(tmp_path / "program", flag)
    other = build(tmp_path / "other", flag, "-DINNER=impostor")
    record_after(program.unlink if change == "deleted" else lambda: other.rename(program),
                 program, data)
    assert_named_with_lines(data)
    if has_id:
        assert perf_calls_through(data, OURS[1:]) == CALLS


def test_a_deleted_program_is_reached_without_cap_sys_admin(data, tmp_path):
    program = build(tmp_path / "program")
    record_after(program.unlink, program, data,
                 prefix=["setpriv", "--bounding-set=-all,+bpf,+perfmon,+sys_ptrace"])
    assert_named_with_lines(data)


@pytest.mark.parametrize("owner", [NOBODY, 0], ids=["theirs", "root's"])
def test_the_cache_is_written_with_the_rights_of_the_user_behind_sudo(owner, data, tmp_path):
    program = build(tmp_path / "program")
    name, original = build_id(program), program.read_bytes()
    home = Path(tempfile.mkdtemp(dir="/tmp"))
    try:
        os.chown(home, owner, owner)
        record_after(program.unlink, program, data, env={
            **os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY), "SUDO_HOME": home})
        saved = [path for path in home.rglob("*") if path.is_file()]
        assert saved == [home / ".debug/.build-id" / name[:2] / name[2:] / "elf"] * bool(owner)
        assert all(path.read_bytes() == original for path in saved)
        assert all(path.stat().st_uid == NOBODY for path in home.rglob("*"))
    finally:
        shutil.rmtree(home)


def test_kernel_frames_stay_addresses_where_kallsyms_hides_them(data, tmp_path):
    hidden = tmp_path / "kallsyms"
    hidden.write_text("0000000000000000 T _text\n0000000000000000 T schedule\n")
    run("unshare", "-m", "sh", "-c", 'mount --bind "$0" /proc/kallsyms && exec "$@"', hidden,
        CALLBOARD, "record", "-o", data, "--", "sleep", "0.05")
    kernel = [frame for frame in report(data)["frame_table"] if frame["is_kernel"]]
    assert {(frame["module"], len(frame["locations"])) for frame in kernel} == {
        ("[kernel.kallsyms]", 0)}


def test_kernel_frames_are_named_and_none_is_the_tracers(data):
    record(data, "sleep", "0.05")
    switches = perf_chains(data, "sched_switch")
    assert {frames[0][1] for frames in switches} == {"__schedule"}
    ours = {int(frame["offset"], 16): frame["locations"][0]["function"]
            for frame in report(data)["frame_table"] if frame["is_kernel"] and frame["locations"]}
    (sleeping, *_) = [frames for frames in switches if "do_nanosleep" in str(frames)]
    assert [ours[int(address, 16)] for address, _ in sleeping[:3]] == [
        name for _, name in sleeping[:3]]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("place", ["where it was built", "beside the program", "nowhere", "stale"])
def test_split_dwarf(compiler, place, data, tmp_path):
    def compile_in(folder, *flags):
        folder.mkdir()
        run(compiler, "-O2", "-gdwarf-5", "-gsplit-dwarf", "-fno-optimize-sibling-calls", "-c",
            *["-fno-ipa-sra"] * (compiler == "gcc"), *flags, WORKLOADS / SOURCE, "-o", "unit.o",
            cwd=folder)
        return folder / "unit.dwo"

    split_file = compile_in(tmp_path / "build")
    run(compiler, tmp_path / "build" / "unit.o", "-o", tmp_path / "program")
    if place == "stale":
        compile_in(tmp_path / "later", "-Dinlined=impostor").rename(split_file)
    elif place != "where it was built":
        split_file.rename(tmp_path / ("unit.dwo" if place == "beside the program" else "hidden"))
    record(data, tmp_path / "program")
    if place in ("nowhere", "stale"):
        assert [("outer", SOURCE, line_of(SOURCE, "INNER() + 1"))] in locations_of(
            report(data), "outer")
        assert all(len(nest) == 1 for nest in locations_of(report(data), "inner"))
    else:
        assert_named_with_lines(data)


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_large_dwarf_of_another_user(compression, data, tmp_path):
    program = build(tmp_path / "program")
    strings = tmp_path / "strings"
    run("objcopy", f"--dump-section=.debug_str={strings}", program)
    os.truncate(strings, 70 << 20)
    run("objcopy", f"--update-section=.debug_str={strings}", program)
    run("objcopy", f"--compress-debug-sections={compression}", program)
    os.chown(program, NOBODY, NOBODY)
    record(data, program)
    program.unlink()
    strings.unlink()
    assert_named_with_lines(data)


def test_a_debuginfod_timeout_is_not_remembered(data, tmp_path, monkeypatch):
    if "libdebuginfod.so.1" not in run("/sbin/ldconfig", "-p").stdout:
        pytest.skip("libdebuginfod1 is not installed")
    program = build(tmp_path / "program")
    url, debug = f"/buildid/{build_id(program)}/debuginfo", split(program, tmp_path / "elsewhere")
    for answer in None, debug:
        with debuginfod(monkeypatch, {url: answer}):
            record(data, program, timeout=60)
    assert_named_with_lines(data)
