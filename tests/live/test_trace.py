"""The trace command: its lines, its filters and its ends."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest

from attaching import background
from containers import wait_until
from harness import CALLBOARD, callboard, record
from tracing import named, odd_calls, read_calls, trace


def test_lines_and_exits():
    script = "cat /missing; sh -c 'kill -TERM $$'; exit 7"
    lines = callboard("trace", "--", "sh", "-c", script, status=7).stdout
    assert re.search(r'(?m)^ +\d+\.\d{6} cat/\d+ openat\(AT_FDCWD<[^>]+>, "/missing", O_RDONLY\) = '
                     r"-1 ENOENT \(No such file or directory\) <\d+\.\d{6}>$", lines)
    assert '["cat", "/missing"]' in lines and "\x1b" not in lines
    assert re.findall(r"\+\+\+ (.*) \+\+\+", lines) == [
        "exited with 1", "killed by SIGTERM", "exited with 7"]


@pytest.mark.core
def test_stacks_and_json_keys(tmp_path):
    command = [odd_calls(), "storm", "1"]
    lines = callboard("trace", "-k", "-e", "getppid", "--", *command).stdout
    assert re.search(r"getppid\(\) = \d+ <.*\n > .*getppid.*\n > storm at .*odd_calls.c:\d+\n"
                     r" > main at ", lines)
    [call] = trace(tmp_path, *command, flags=["-e", "getppid"])
    assert set(call) == {"pid", "tid", "comm", "syscall", "args", "args_text", "start_ns",
                         "duration_ns", "ret", "stack", "stack_complete"}
    assert call["stack"][1:3] == ["storm", "main"] and call["stack_complete"]
    assert call["comm"] == "odd_calls" and len(call["args"]) == 6


@pytest.mark.parametrize("flags, keeps", [
    (["-e", "openat,close"], lambda call: call["syscall"] in ("openat", "close")),
    (["-e", "trace=!mmap,read"], lambda call: call["syscall"] not in ("mmap", "read")),
    (["-e", "%MEMORY,!mmap", "-e", "execve"],
     lambda call: call["syscall"] in ("brk", "mprotect", "munmap", "execve")),
    (["--failed"], lambda call: "errno" in call),
    (["--failed", "-e", "openat"], lambda call: "errno" in call and call["syscall"] == "openat"),
])
def test_filters_agree_in_the_kernel_and_when_reading(tmp_path, data, flags, keeps):
    def essence(calls):
        return [(call["syscall"], call.get("path"), call.get("errno"), call["stack"][:3])
                for call in calls]

    command = ["cat", "/missing", "/dev/null"]
    record(data, *command, status=1, cwd=tmp_path)
    everything = read_calls(data)
    expected = essence(filter(keeps, everything))
    assert 0 < len(expected) < len(everything)
    assert essence(read_calls(data, *flags)) == expected
    assert essence(trace(tmp_path, *command, flags=flags, status=1)) == expected


def test_slower_than_agrees_in_the_kernel_and_when_reading(tmp_path, data):
    flags = ["--slower-than", "200ms"]
    record(data, "sleep", "0.25")
    for calls in read_calls(data, *flags), trace(tmp_path, "sleep", "0.25", flags=flags):
        assert all(call["duration_ns"] >= 200e6 for call in calls)
        [call] = named(calls, "clock_nanosleep")
        assert "{0.250000000}" in call["args_text"] and call["stack_complete"]


def test_a_blocked_call_is_shown_before_it_ends(tmp_path):
    lines = tmp_path / "lines"
    lines.touch()
    with background([CALLBOARD, "trace", "-o", lines, "--", "cat"],
                    stdin=subprocess.PIPE) as tracer:
        wait_until(lambda: re.search(r"read\(0<pipe.* <unfinished \.\.\.>\n", lines.read_text()),
                   "the unfinished line")
        tracer.stdin.close()
        assert tracer.wait(60) == 0
    assert re.search(r"<\.\.\. resumed> read\(0<pipe.* = 0 <", lines.read_text())


def test_loss_is_shown_in_place(tmp_path):
    lines = tmp_path / "lines"
    lines.touch()
    script = f"read go; {odd_calls()} storm 100000; echo done; read go; exit 0"
    with background([CALLBOARD, "trace", "-o", lines, "--buffer-size", "1M", "-e", "getppid,read",
                     "--", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL, bufsize=0) as tracer:
        wait_until(lambda: "read(0<" in lines.read_text(), "the shell to wait")
        tracer.send_signal(signal.SIGSTOP)
        tracer.stdin.write(b"\n")
        tracer.stdout.readline()
        tracer.send_signal(signal.SIGCONT)
        tracer.stdin.close()
        assert tracer.wait(60) == 0
    text = lines.read_text()
    lost = sum(int(count.replace(",", ""))
               for count in re.findall(r"--- lost: ([\d,]+) calls are missing", text))
    # The shell's own few calls may be among either.
    assert lost > 0 and 100000 <= lost + text.count(" getppid(") <= 100010


def test_a_reader_that_goes_away_ends_it_quietly(tmp_path):
    script = f"read go; {odd_calls()} storm 20000; touch survived; exit 5"
    with background([CALLBOARD, "trace", "--", "sh", "-c", script], cwd=tmp_path,
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE) as tracer:
        assert b"execve" in tracer.stdout.readline()
        tracer.stdout.close()
        tracer.stdin.close()
        assert (tracer.stderr.read(), tracer.wait(60)) == (b"", 5)
    assert (tmp_path / "survived").exists()


def test_reading_a_file_ends_well(data):
    record(data, "true")
    reader, writer = os.pipe()
    os.close(reader)
    assert callboard("trace", "-i", data, stdout=writer).stderr == ""
    os.close(writer)
    assert "No space" in callboard("trace", "-i", data, "-o", "/dev/full", status=1).stderr
    assert "overwrite" in callboard("trace", "-i", data, "-o", data, status=2).stderr
    assert "openat" in callboard("trace", "-i", data, "-e", "opnat", status=2).stderr


@pytest.mark.parametrize("no_color, is_coloured", [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, is_coloured):
    ours, theirs = pty.openpty()
    callboard("trace", "-e", "execve", "--", "true", stdout=theirs,
              env={**os.environ, "NO_COLOR": no_color})
    assert (b"\x1b[" in os.read(ours, 4096)) == is_coloured
    os.close(ours)
    os.close(theirs)


def test_an_opens_descriptor_is_the_one_that_it_returns():
    lines = callboard("trace", "--json", "-e", "openat", "--", "cat", "/dev/null", "/absent",
                      status=1).stdout.splitlines()
    names = {call["path"]: call.get("fd_name") for call in map(json.loads, lines)}
    assert (names["/dev/null"], names["/absent"]) == ("/dev/null", None)
