"""What calls are on, the bytes that they move, and the flags -s, -P, -tt and -c."""

import datetime
import json
import os
import platform
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from attaching import background, recording
from containers import wait_until
from harness import call_counts, callboard, record, report, run, workload
from tracing import named, read_calls, trace

PYTHON = ["/usr/bin/python3", "-I", "-S", "-c"]


def moved_bytes(data):
    return {re.sub(r".*/|:.*", "", row["name"]): (row["bytes_read"], row["bytes_written"])
            for row in report(data)["files"]}


def test_every_call_that_moves_bytes_counts_them_on_each_side(tmp_path, data):
    record(data, workload("moved_bytes.c"), cwd=tmp_path)
    moved = moved_bytes(data)
    assert {name: moved[name] for name in "source sent copied spliced first second".split()} == {
        "source": (7000, 0), "sent": (0, 1000), "copied": (0, 2000), "spliced": (0, 4000),
        "first": (4000 + 2 * 30, 4000 + 30), "second": (30, 30)}
    assert moved["unix"] == (20 * 50, 20 * 50)


@pytest.mark.parametrize("name", ["poll", "futex", "clock_nanosleep"])
@pytest.mark.parametrize("attaches", [False, True])
def test_a_resumed_call_is_known_for_what_it_resumes(data, name, attaches):
    script = {"poll": "import select; p = select.poll(); p.register(0); print(); p.poll(99000)",
              "futex": "import ctypes; c = ctypes.CDLL(None); print();"
                       "c.syscall(%d, bytes(8), 0, 0, (ctypes.c_long * 2)(99))"
                       % (202 if platform.machine() == "x86_64" else 98),
              "clock_nanosleep": "import ctypes; c = ctypes.CDLL(None); print(); c.sleep(99)"}[name]
    name = "ppoll" if name == "poll" and platform.machine() != "x86_64" else name

    def await_state(letter):
        wait_until(lambda: f") {letter} " in Path(f"/proc/{process.pid}/stat").read_text(), letter)

    def stop_and_continue():
        process.stdout.readline()
        await_state("S")
        process.send_signal(signal.SIGSTOP)
        await_state("T")
        process.send_signal(signal.SIGCONT)
        await_state("S")

    with background([*PYTHON[:-1], "-uc", f"input(); {script}"], stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, bufsize=0) as process:
        if attaches:
            process.stdin.write(b"\n")
            stop_and_continue()
        with recording(data, "-p", process.pid, "-e", name):
            if not attaches:
                process.stdin.write(b"\n")
                stop_and_continue()
    last = read_calls(data)[-1]
    assert (last["syscall"], last["unfinished"]) == (name, True)
    if name != "ppoll":  # which is restarted under its own name
        assert last["via"] == "restart_syscall"
        assert read_calls(data, "-e", "restart_syscall") == [last]
        assert last not in read_calls(data, "-e", "!restart_syscall")
    assert "restart_syscall" not in call_counts(report(data))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only i386 has socketcall")
def test_socketcall_is_known_for_the_call_inside(tmp_path):
    program = workload("structures.c", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu",
                       name="structures32")
    [call] = trace(tmp_path, program, flags=["-e", "connect"])
    assert (call["syscall"], call["via"]) == ("connect", "socketcall")
    assert "{127.0.0.1:" in call["args_text"]


@pytest.mark.parametrize("flags", [(), ("-e", "write")])
def test_a_file_has_its_path_at_the_call(tmp_path, flags):
    script = ("import os; os.makedirs('a/b'); fd = os.open('a/b/f', os.O_CREAT | os.O_WRONLY)\n"
              "os.write(fd, b'1'); os.rename('a', 'c')\n"
              "os.write(os.open('c/b/f', os.O_WRONLY), b'2'); os.rename('c/b', 'd')\n"
              "os.write(fd, b'3'); os.unlink('d/f'); os.write(fd, b'4')")
    writes = named(trace(tmp_path, *PYTHON, script, flags=flags), "write")
    assert [call["fd_name"] for call in writes] == [
        f"{tmp_path}/{path}" for path in ("a/b/f", "c/b/f", "d/f", "d/f (deleted)")]


def test_a_socket_has_its_kind_and_addresses_in_every_state(tmp_path):
    script = """
import fcntl, os, struct
from socket import *
def show(s): os.fstat(s.fileno())
fcntl.ioctl(socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))
s = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE); show(s); s.bind((77, 0)); show(s)
s = socket(AF_INET6, SOCK_DGRAM); s.setsockopt(0, 15, 1); s.bind(('fe80::1', 9, 0, 1)); show(s)
s = socket(AF_INET6, SOCK_DGRAM); s.bind(('::', 8))
for peer in '::1', '::ffff:127.0.0.2': s.connect((peer, 7)); show(s)
show(socket(AF_INET, SOCK_RAW, IPPROTO_TCP)); show(socket(AF_PACKET, SOCK_RAW))
listener = create_server(('127.0.0.1', 80)); show(listener)
client = create_connection(('127.0.0.1', 80), source_address=('127.0.0.1', 81))
server = listener.accept()[0]; show(client); show(server)
client.setsockopt(SOL_SOCKET, SO_LINGER, struct.pack('ii', 1, 0)); client.close(); show(server)
door, guest = socket(AF_UNIX, SOCK_DGRAM), socket(AF_UNIX, SOCK_DGRAM); show(door)
door.bind('\\0door'); guest.bind('guest'); show(guest); guest.connect('\\0door'); show(guest)
"""
    calls = trace(tmp_path, "unshare", "-n", *PYTHON, script)
    names = [re.sub(r"\[\d+\]", "[N]", call["fd_name"]) for call in calls
             if "fstat" in call["syscall"] and re.match(r"(?!/|pipe)", call.get("fd_name", "/"))]
    assert names == [
        "netlink:ROUTE:[N]", "netlink:ROUTE:77", "udp:[fe80::1%1]:9", "udp:[::1]:8->[::1]:7",
        "udp:[::1]:8->[::ffff:127.0.0.2]:7", "raw:0.0.0.0:6", "packet:[N]", "tcp:127.0.0.1:80",
        "tcp:127.0.0.1:81->127.0.0.1:80", *["tcp:127.0.0.1:80->127.0.0.1:81"] * 2,
        "unix:[N]", "unix:guest", "unix:guest->unix:@door"]
    assert "{[fe80::1%1]:9}" in named(calls, "bind")[1]["args_text"]


@pytest.mark.parametrize("family, backlog", [("tcp", 5), ("tcp", 0), ("unix", 5)])
@pytest.mark.parametrize("side, key", [(0, "peers"), (1, "requests")])
def test_a_socket_from_before_we_attached_knows_who_connected(tmp_path, data, family, backlog,
                                                              side, key):
    with socket.socket(socket.AF_UNIX if family == "unix" else socket.AF_INET) as listener:
        listener.bind(f"\0{tmp_path.name}{os.getpid()}" if family == "unix" else ("127.0.0.1", 0))
        listener.listen(backlog)
        client = socket.socket(listener.family)
        client.connect(listener.getsockname())
        ends = [client, listener.accept()[0]]
    # Each side starts with what the other would do, so only the socket can tell them apart.
    echo = ("import os\nos.read(1, 1)\nwhile True: os.write(0, b'x'); os.read(0, 1)" if side else
            "import os\nos.read(1, 1)\nwhile True: os.read(0, 1); os.write(0, b'x')")
    reader, writer = os.pipe()
    with ends[0], ends[1], background([*PYTHON, echo], stdin=ends[side], stdout=reader) as process:
        with recording(data, "-p", process.pid):
            os.write(writer, b"x")
            for _ in range(3):
                ends[1 - side].send(b"x")
                ends[1 - side].recv(1)
    os.close(reader)
    os.close(writer)
    result = report(data)
    assert {name for name in ("peers", "requests") if result[name]} == {key}


MARKED = """
import os, socket, sys
marker = b'\\x1b[31m\\x00\\x9b<b>' + b'MARK' + b'ER-4711'
reader, writer = os.pipe(); os.write(writer, marker); os.read(reader, 99)
os.writev(writer, [marker]); os.readv(reader, [bytearray(99)])
a, b = socket.socketpair(); a.sendmsg([marker]); b.recvmsg(99); a.send(marker); b.recv(99)
try: a.setsockopt(282, 1, marker)
except OSError: pass
"""


@pytest.mark.core
def test_contents_are_recorded_only_with_s(tmp_path, data):
    record(data, *PYTHON, MARKED)
    assert b"MARKER" not in data.read_bytes() and report(data)["content_bytes"] == 0
    assert "MARKER" not in callboard("trace", "--", *PYTHON, MARKED).stdout

    record(data, *PYTHON, MARKED, flags=["-s", "17"])
    assert b"MARKER-" in data.read_bytes() and b"MARKER-4" not in data.read_bytes()
    assert callboard("trace", "-i", data).stdout.count(r'"\x1b[31m\x00\x9b<b>MARKER-"...') == 8
    assert report(data)["content_bytes"] == 17
    assert "contents of buffers" in callboard("report", "-i", data).stdout
    callboard("report", "-i", data, "--html", tmp_path / "page.html")
    assert b"<b>MARK" not in (tmp_path / "page.html").read_bytes()
    for command in (["trace"], ["trace", "--json"], ["report"], ["report", "--json"], ["dump"],
                    ["export", "--format", "trace-event", "-o", "-"]):
        text = callboard(*command, "-i", data, text=False).stdout.decode()
        assert not re.search("[\x00\x1b\x9b]", text), command


def test_the_largest_s_fits_any_call(tmp_path):
    script = ("import os; fd = os.open('/dev/null', os.O_WRONLY); os.write(fd, b'a' * 99999);"
              "os.writev(fd, [b'b' * 40000] * 100)")
    calls = trace(tmp_path, *PYTHON, script, flags=["-s", "32K", "-e", "write,writev"])
    assert [call["ret"] for call in calls] == [99999, 4000000]
    assert f'"{"a" * 32768}"...' in calls[0]["args_text"]
    assert f'"{"b" * 32768}"..., iov_len=40000}}, {{iov_base=0x' in calls[1]["args_text"]
    assert "32768" in callboard("trace", "-s", "32769", "true", status=2).stderr
    assert "--summary" in callboard("record", "-s", "9", "--summary", "true", status=2).stderr


def test_p_keeps_the_calls_beneath_a_path(tmp_path, data):
    for name in "in", "out", "inner":
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("in")
    (tmp_path / "out/alias").symlink_to("../in/file")
    script = ("import os; fd = os.open('in/file', os.O_CREAT | os.O_RDWR); os.write(fd, b'x')\n"
              "os.access('./out/../in/absent', 0); os.access('inner', 0); os.access('out', 0)\n"
              "os.fsync(os.open('out/alias', 0)); os.rename('in/file', 'out/file')\n"
              "os.fsync(fd); os.unlink('out/file')")
    flags = ["-P", "in"]

    def names(calls):
        return [re.sub(r"^f(?=access)|at2?$", "", call["syscall"]) for call in calls]

    def read(*more):
        lines = callboard("trace", "--json", "-i", data, *more, cwd=tmp_path).stdout.splitlines()
        return names(map(json.loads, lines))

    expected = ["open", "write", "access", "open", "fsync", "rename"]
    assert names(trace(tmp_path, *PYTHON, script, flags=flags)) == expected
    record(data, *PYTHON, script, flags=flags, cwd=tmp_path)
    assert read() == expected
    record(data, *PYTHON, script, cwd=tmp_path)
    for spelling in "in", "./in/", tmp_path / "in", f"{tmp_path}/out/../in//", "link":
        assert read("-P", spelling) == expected
    counts = json.loads(callboard("report", "--json", "-i", data, *flags, cwd=tmp_path).stdout)
    assert sum(call_counts(counts).values()) == len(expected)


def test_p_finds_a_path_in_an_untouched_page(tmp_path):
    (tmp_path / "page").write_bytes(b"never/touched\0")
    [call] = trace(tmp_path, workload("odd_calls.c"), "untouched", "page", flags=["-P", "never"])
    assert call["path"] == "never/touched" and call["stack_complete"]


def test_tt_shows_the_local_time_of_day(data):
    zone = {**os.environ, "TZ": "XXX-5:30"}
    before = time.time()
    live = callboard("trace", "-tt", "-e", "execve", "--", "true", env=zone).stdout
    record(data, "true")
    after = time.time()
    for text in live, callboard("trace", "-i", data, "-tt", env=zone).stdout:
        shown = datetime.time.fromisoformat(text[:15])
        seconds = shown.hour * 3600 + shown.minute * 60 + shown.second + shown.microsecond / 1e6
        assert (seconds - 5.5 * 3600 - before) % 86400 < after - before


@pytest.mark.needs("strace")
def test_c_counts_as_strace_does(tmp_path, data):
    def counts(table):
        rows = re.findall(r"(?m)^ *[\d.]+ +[\d.]+ +\d+ +(\d+) +(\d*) +(\w+)$", table)
        return {name: (calls, errors) for calls, errors, name in rows
                if name not in ("exit_group", "total")}

    command = ["cat", "/absent", "/dev/null"]
    theirs = counts(run("strace", "-c", *command, status=1).stderr)
    record(data, *command, status=1)
    assert len(theirs) > 10
    assert counts(callboard("trace", "-c", "--", *command, status=1).stdout) == theirs
    assert counts(callboard("trace", "-c", "-i", data).stdout) == theirs


def test_e_takes_a_glob(tmp_path):
    calls = trace(tmp_path, "true", flags=["-e", "OPEN*"])
    assert {call["syscall"] for call in calls} == {"openat"}
    assert "no syscall matches" in callboard("trace", "-e", "opne*", "true", status=2).stderr
