"""Calls that other tracers miss, misname or pair wrongly."""

import json
import os
import platform
import subprocess
from pathlib import Path

import pytest

from attaching import background, recording
from containers import wait_until
from harness import call_counts, callboard, record, report
from tracing import named, odd_calls, read_calls, trace


def test_a_path_in_an_untouched_page(tmp_path):
    (tmp_path / "page").write_bytes(b"never/touched\0")
    [call] = named(trace(tmp_path, odd_calls(), "untouched", "page"), "mkdirat")
    assert (call["path"], call["errno"]) == ("never/touched", "ENOENT")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="an x86 instruction")
def test_int_0x80_has_its_i386_name(tmp_path):
    calls = trace(tmp_path, odd_calls(), "int80")
    assert len(named(calls, "getppid")) == 1 and not named(calls, "semget")


def test_each_handled_signal_has_its_sigreturn(tmp_path):
    returns = named(trace(tmp_path, odd_calls(), "signals"), "rt_sigreturn")
    assert [call["ret"] for call in returns] == [0] * 100


@pytest.mark.parametrize("flags", [(), ("--failed",), ("-e", "mkdirat")])
def test_a_call_refused_by_seccomp(tmp_path, flags):
    [call] = named(trace(tmp_path, odd_calls(), "refused", flags=flags), "mkdirat")
    assert (call["path"], call["errno"]) == ("refused", "EXDEV")


def test_exit_group_is_counted(data):
    record(data, "sh", "-c", "/bin/true; exit 3", status=3)
    assert call_counts(report(data))["exit_group"] == 2
    exits = named(read_calls(data), "exit_group")
    assert [(call["args"][0], call["ret"]) for call in exits] == [(0, None), (3, None)]


@pytest.mark.parametrize("flags", [(), ("-e", "write")])
def test_a_descriptor_means_the_file_of_that_call(tmp_path, flags):
    writes = named(trace(tmp_path, odd_calls(), "descriptors", flags=flags), "write")
    files = ["first", "second", "first", "second", "second", "third"]
    assert [(call["ret"], call["fd_name"]) for call in writes] == [
        (length, str(tmp_path / name)) for length, name in enumerate(files, 1)]


def test_buffers_stay_out_of_the_recording(tmp_path, data):
    record(data, odd_calls(), "descriptors", cwd=tmp_path)
    assert b"second" in data.read_bytes() and b"secret" not in data.read_bytes()


def test_a_descriptor_from_before_we_attached(tmp_path, data):
    log = tmp_path / "log"
    with log.open("w") as out, \
            background(["cat"], stdin=subprocess.PIPE, stdout=out) as cat:
        with recording(data, "-p", cat.pid):
            os.write(cat.stdin.fileno(), b"hello")
            wait_until(log.read_text, "cat to write")
        pipe = os.readlink(f"/proc/{cat.pid}/fd/0")
    calls = read_calls(data)
    assert [call["fd_name"] for call in named(calls, "write")] == [str(log)]
    assert [call["fd_name"] for call in named(calls, "read") if call["ret"] == 5] == [pipe]


@pytest.mark.core
def test_sockets_have_their_addresses(tmp_path, data):
    port = int(record(data, odd_calls(), "sockets", cwd=tmp_path).stdout)
    calls = read_calls(data)
    inet, local = named(calls, "connect")
    assert f"{{127.0.0.1:{port}}}" in inet["args_text"] and "{unix:door}" in local["args_text"]
    sent, sent_locally = [call["fd_name"] for call in named(calls, "write") if call["ret"] == 1]
    got, got_locally = [call["fd_name"] for call in named(calls, "read") if call["ret"] == 1]
    client, server = sent.removeprefix("tcp:").split("->")
    assert (server, got) == (f"127.0.0.1:{port}", f"tcp:{server}->{client}")
    assert sent_locally == got_locally == "unix:door"


def test_an_odd_path_stays_text(tmp_path, data):
    name = b'a\n\x1b[31m<script>;"\xff\xc2\x9b'
    record(data, odd_calls(), "named", os.fsdecode(name), cwd=tmp_path)
    lines = callboard("trace", "-k", "-i", data, text=False).stdout
    assert rb'"a\n\x1b[31m<script>;\"\xff\xc2\x9b"' in lines
    assert rb'/a\n\x1b[31m\x3cscript\x3e;"\xff\xc2\x9b>' in lines
    assert 'a\n\x1b[31m<script>;"\\xff\x9b' in [call.get("path") for call in read_calls(data)]
    for command in (["trace", "-k"], ["trace", "--json"], ["report"], ["report", "--by", "file"],
                    ["report", "--by", "thread"], ["report", "--by", "process"],
                    ["report", "--json"], ["dump"], ["export", "--format", "folded", "-o", "-"]):
        text = callboard(*command, "-i", data, text=False).stdout.decode()
        assert text and "\x1b" not in text and "\x9b" not in text, command
        assert "a\n\\" not in text, command
    json.loads(callboard("export", "--format", "trace-event", "-i", data, "-o", "-").stdout)
    callboard("report", "-i", data, "--html", tmp_path / "page.html")
    assert b"<script>;" not in (tmp_path / "page.html").read_bytes()


@pytest.mark.core
def test_attaching_to_a_deadlock_shows_each_thread(data):
    with background([odd_calls(), "deadlock"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        tasks = list(Path(f"/proc/{process.pid}/task").iterdir())
        wait_until(lambda: all(") S " in (task / "stat").read_text() for task in tasks),
                   "the threads to block")
        with recording(data, "-p", process.pid):
            pass
    calls = read_calls(data)
    assert sorted(call["tid"] for call in calls) == sorted(int(task.name) for task in tasks)
    for call in calls:
        assert call["syscall"] == "futex" and call["unfinished"] and call["started_earlier"]
        assert call["stack_complete"]
        assert ("deadlock" if call["tid"] == process.pid else "lock_both") in call["stack"]


def test_io_uring_gets_a_note(data):
    record(data, odd_calls(), "uring")
    assert "not shown" in callboard("trace", "-i", data).stdout
    assert "not shown" in callboard("trace", "--json", "-i", data).stderr
    assert "not shown" in callboard("report", "-i", data).stdout
    record(data, "true")
    assert "io_uring" not in callboard("trace", "-i", data).stdout
