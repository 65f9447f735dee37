"""What we decode of a call's arguments and results is what strace decodes, in the same run."""

import os
import platform
import re
import signal
import socket
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from attaching import background
from harness import CALLBOARD, run, workload
from servers import await_port, free_port, nginx, redis, upstream
from strace_values import Comparison, parse
from tracing import split_lines

# strace labels clone's arguments, and has a form of its own for the others.
UNCOMPARED = {"clone", "rt_sigreturn", "sigreturn", "restart_syscall", "set_thread_area"}


@contextmanager
def both_tracers(folder, *command):
    """Runs a command under strace, and that under us."""
    words = [CALLBOARD, "trace", "-s", "32", "-o", folder / "ours", "--",
             "strace", "-ff", "-yy", "-s", "32", "-o", folder / "strace", *command]
    with open(folder / "output", "w") as out, \
            background(list(map(str, words)), cwd=folder, stdout=out, stderr=out,
                       start_new_session=True) as tracer:
        try:
            yield tracer
            assert tracer.wait(120) == 0, (folder / "output").read_text()
        except BaseException:
            os.killpg(tracer.pid, signal.SIGKILL)
            raise


def paired_calls(folder):
    """(name, ours, strace's) for each call; a side is its arguments and then its result."""
    threads = {}
    for line in (folder / "ours").read_text().splitlines():
        if not line.endswith("<unfinished ...>"):
            tid, call = re.fullmatch(r" *[\d.]+ .*?/(\d+) (?:<... resumed> )?(.*?)"
                                     r"(?: <(?:at least )?[\d.]+>)?", line).groups()
            threads.setdefault(tid, []).append(call)
    for path in folder.glob("strace.*"):
        theirs = split_lines(path.read_text().splitlines())
        if not theirs:
            continue
        # We also see what strace's child does before its exec.
        ours = split_lines(threads[path.suffix[1:]])[-len(theirs):]
        assert len(ours) == len(theirs)
        for (name, *our_parts), (their_name, *their_parts) in zip(ours, theirs):
            # socketcall's accept, send and recv become the calls that the kernel makes of them.
            assert name in (their_name, their_name + "4", their_name + "to", their_name + "from")
            yield name, our_parts, their_parts


def found_by_call(result):
    """What poll and select have found."""
    return "".join(re.findall(r"^\d+ \(((?:\[\{|in |out |left ).*)\)$", result))


def compare(folder):
    """Returns how many values in memory were equal, and the calls that have a bare pointer."""
    differences, pointers, calls, equal = [], Counter(), 0, 0
    for name, ours, theirs in paired_calls(folder):
        calls += 1
        if name in UNCOMPARED or "unfinished" in theirs[0]:
            continue
        comparison = Comparison()
        for our_text, their_text in (ours[0], theirs[0]), map(found_by_call, (ours[1], theirs[1])):
            for pair in zip(parse(our_text), parse(their_text)):
                comparison.values(*pair)
        differences += [(name, *pair) for pair in comparison.differences]
        pointers[name] += comparison.has_pointer
        equal += comparison.equal
    assert not differences, "\n".join(sorted(set(map(str, differences))))
    pointers = +pointers
    print(f"{equal} equal values; {pointers.total()} of {calls} calls have a pointer: {pointers}")
    return equal, pointers, calls


def assert_as_strace(folder):
    equal, pointers, calls = compare(folder)
    assert equal > 100 and pointers.total() <= 0.02 * calls, pointers


@pytest.mark.needs("strace")
@pytest.mark.parametrize("bits", [pytest.param(64, marks=pytest.mark.core), 32])
def test_each_kind_of_structure(tmp_path, bits):
    if bits == 32 and platform.machine() != "x86_64":
        pytest.skip("needs a compiler for 32-bit programs")
    flags = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"] if bits == 32 else []
    with both_tracers(tmp_path, workload("structures.c", *flags, name=f"structures{bits}")):
        pass
    equal, pointers, _ = compare(tmp_path)
    # On i386 strace also follows the pointer to a new thread's TLS.
    assert equal > 250 and set(pointers) <= ({"clone3"} if bits == 32 else set())
    ours = (tmp_path / "ours").read_text()
    assert re.search(r"sendmsg\(.*SCM_RIGHTS, cmsg_data=\[3</.*/file>, 0<", ours)
    assert re.search(r"bind\(\d+<netlink:ROUTE:\[\d+\]>, \{netlink:0\}", ours)


@pytest.mark.needs("strace", "curl", "git", "ssh-keygen")
@pytest.mark.parametrize("command", [
    ["curl", "-s", "--noproxy", "*", "http://{server}/orders"],
    ["sh", "-ec", "git init -q repository; cd repository; echo a >a; git add a; "
                  "git -c user.name=a -c user.email=a@example.com commit -qm a; git status"],
    ["tar", "-czf", "headers.tgz", "-C", "/usr/include/linux", "netfilter"],
    ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"],
    ["/usr/bin/python3", "-I", "-B", "-c",
     "import asyncio, subprocess; asyncio.run(asyncio.sleep(0.01)); subprocess.run('true')"],
], ids=["curl", "git", "tar", "ssh-keygen", "python3"])
def test_commands(tmp_path, command):
    with upstream(0) as server, both_tracers(tmp_path, *(word.replace("{server}", server)
                                                         for word in command)):
        pass
    assert_as_strace(tmp_path)


@pytest.mark.needs("strace")
@pytest.mark.parametrize("server, request_bytes", [
    (nginx, b"GET /index.html HTTP/1.1\r\nHost: a\r\n\r\n"),
    (redis, b"SET key value\r\n"),
], ids=["nginx", "redis"])
def test_servers(tmp_path, server, request_bytes):
    port = free_port()
    with both_tracers(tmp_path, *server(tmp_path, port)) as tracer:
        await_port(port, tracer)
        for _ in range(5):
            with socket.create_connection(("127.0.0.1", port)) as client:
                client.sendall(request_bytes)
                assert client.recv(4096)
        first = min(Path(tmp_path).glob("strace.*"), key=lambda path: "execve(" not in
                    path.read_text()[:7])
        run("kill", first.suffix[1:])
    assert_as_strace(tmp_path)
