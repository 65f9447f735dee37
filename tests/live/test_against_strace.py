"""Names, classes, paths, descriptors and results are strace's."""

import platform
import re
import sysconfig
from itertools import chain

import pytest

from harness import callboard, record, workload
from tracing import read_calls, split_lines, strace

CLASSES = ("%file %desc %network %process %signal %ipc %memory %creds %clock %pure %stat %lstat "
           "%fstat %%stat %statfs %fstatfs %%statfs").split()
# Their results are ids or addresses, which differ from run to run; or strace adds a name.
VARYING = {"brk", "mmap", "mremap", "getpid", "getppid", "gettid", "set_tid_address", "clone",
           "clone3", "vfork", "wait4", "personality"}
# strace also shows what is in their buffers and structures.
WITH_CONTENTS = re.compile(r"p?(read|write)(v|64)?|readlink(at)?|getrandom|getcwd|uname|execve|"
                           r"connect|prctl|.*getxattr|poll")


def essence(name, args, result):
    """What must be equal: paths, descriptors with their names, open's flags, and the result."""
    args, result = (re.sub(r"(pipe|socket|unix):\[\d+\]|/proc/\d+", "ID", text)
                    for text in (args, result))
    args, result = (re.sub(r"O_[A-Z_|]+", lambda flags: "|".join(sorted(flags[0].split("|"))), text)
                    for text in (args, result))
    texts = re.findall(r'(?:\d+|AT_FDCWD)<[^>]*>|"[^"]*"', args)
    if WITH_CONTENTS.fullmatch(name):
        texts = texts[:0 if name in ("getrandom", "getcwd", "uname", "prctl", "poll") else 1]
    if name in ("openat", "close", "lseek", "access", "dup2", "fadvise64"):
        texts = [args]
    if name in VARYING and not result.startswith("-1"):
        result = ""
    return name, tuple(texts), result


def our_threads(data):
    threads = {}
    for line in callboard("trace", "-i", data).stdout.splitlines():
        tid, call = re.fullmatch(r" *[\d.]+ .*?/(\d+) (.*?)(?: <[\d.]+>)?", line).groups()
        threads.setdefault(tid, []).append(call)
    return [split_lines(lines) for lines in threads.values()]


@pytest.mark.needs("strace", "sqlite3")
@pytest.mark.parametrize("command", [
    ["find", "/usr/include/linux", "-name", "*.h", "-size", "+20k"],
    ["tar", "-cf", "/dev/zero", "-C", "/usr/include", "linux"],
    # When Python needs another arena depends on how the earlier ones happen to be aligned.
    ["setarch", "-R", "/usr/bin/python3", "-I", "-B", "-c", "import json, argparse, decimal"],
    ["sqlite3", "", "create table t(x); insert into t values (1); select * from t"],
    ["sh", "-c", "cat /etc/passwd >/dev/null; ls /missing /usr 2>/dev/null; exit 0"],
], ids=lambda command: command[0])
def test_real_programs(tmp_path, data, command):
    record(data, *command, cwd=tmp_path)
    ours, theirs = ([[essence(*call) for call in thread] for thread in threads]
                    for threads in (our_threads(data), strace(tmp_path, *command)))
    if len(theirs) > 1:
        # Where SIGCHLD lands in the shell is a matter of timing.
        ours, theirs = ([[call for call in thread if call[0] not in ("rt_sigreturn", "wait4")]
                         for thread in threads] for threads in (ours, theirs))
    assert sum(map(len, theirs)) > 100
    assert sorted(map(len, ours)) == sorted(map(len, theirs))
    pairs = zip(chain(*sorted(ours, key=len)), chain(*sorted(theirs, key=len)))
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


@pytest.mark.needs("strace")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the workload is x86 code")
@pytest.mark.parametrize("bits", [64, 32])
def test_every_name_and_class(tmp_path, data, bits):
    program = workload("every_call.c", f"-m{bits}", "-nostdlib", "-static", "-fno-stack-protector",
                       f"-I/usr/include/{sysconfig.get_config_var('MULTIARCH')}",
                       name=f"every_call{bits}")

    def straces(*flags):
        [calls] = strace(tmp_path, program, flags=["-e", "raw=all", *flags], status=42)
        return [name for name, _, _ in calls]

    record(data, program, status=42)
    ours = [call["syscall"] for call in read_calls(data)]
    theirs = straces()
    assert len(ours) == len(theirs)
    # An older strace lacks the newest calls.
    pairs = [pair for pair in zip(ours, theirs) if not pair[1].startswith("syscall_")]
    assert len(pairs) > 350 and [pair for pair in pairs if pair[0] != pair[1]] == []
    known = {name for name, _ in pairs} - {"socketcall"}  # strace goes by the call inside
    differences = {}
    for name in CLASSES:
        kept = {call["syscall"] for call in read_calls(data, "-e", name)}
        differences[name] = (kept ^ set(straces("-e", f"trace={name}"))) & known
    assert differences == dict.fromkeys(CLASSES, set())
