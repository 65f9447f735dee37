"""Signals to callboard and its command, the terminal, and ending while something is stuck."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from attaching import background, bpf_objects, recording
from containers import wait_until
from harness import CALLBOARD, call_counts, report, run, workload

# Takes signals for half a second from the first, and prints how many came.
COUNTER = """
import os, signal, sys
number = int(sys.argv[1])
if sys.argv[2] == "own group":
    os.setpgid(0, 0)
signal.pthread_sigmask(signal.SIG_BLOCK, [number])
print(flush=True)
count = 0
while signal.sigtimedwait([number], 0.5 if count else 30):
    count += 1
print(count)
"""


def start(*words, **options):
    return background([str(word) for word in (CALLBOARD, *words)], start_new_session=True,
                      **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options})


def as_timeout_does(pid, number):
    os.kill(pid, number)
    os.killpg(pid, number)


@pytest.mark.parametrize("number, send, group", [
    (signal.SIGTERM, os.kill, ""),
    pytest.param(signal.SIGTERM, os.killpg, "", marks=pytest.mark.core),
    (signal.SIGTERM, as_timeout_does, ""), (signal.SIGINT, os.killpg, "own group"),
    (signal.SIGHUP, os.killpg, ""), (signal.SIGQUIT, os.killpg, ""), (signal.SIGUSR1, os.kill, ""),
])
def test_the_command_gets_a_signal_once(data, number, send, group):
    with start("record", "-o", data, sys.executable, "-c", COUNTER, int(number), group) as recorder:
        recorder.stdout.readline()
        send(recorder.pid, number)
        assert recorder.stdout.read() == b"1\n" and recorder.wait(60) == 0
    assert "rt_sigtimedwait" in call_counts(report(data))


def test_sigusr2_leaves_a_plain_recorder_running(data):
    with start("record", "-o", data, "sh", "-c", "echo; read line; exit 3",
               stderr=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGUSR2)
        assert b"--last or --rotate" in recorder.stderr.readline()
        recorder.communicate(b"\n", timeout=60)
    assert recorder.returncode == 3 and "exit_group" in call_counts(report(data))


def test_an_interactive_command_keeps_its_terminal_after_ctrl_c(data):
    terminal, line = pty.openpty()

    def expect(text):
        seen = b""
        while text not in seen:
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096)

    with background(["setsid", "--ctty", CALLBOARD, "record", "-o", data, sys.executable, "-I"],
                    stdin=line, stdout=line, stderr=line, env={"TERM": "dumb"}) as recorder:
        expect(b">>> ")
        for _ in range(2):
            time.sleep(0.3)
            os.write(terminal, b"\3")
            expect(b"KeyboardInterrupt")
        wait_until(data.exists, "the recording")
        time.sleep(1.5)
        assert recorder.poll() is None
        os.write(terminal, b"print(6 * 7); exit(5)\n")
        expect(b"42")
        assert recorder.wait(60) == 5
    os.close(terminal)
    os.close(line)


def hooks_of(pid):
    """The ids of the links by which a recorder's programs are on tracepoints."""
    return {int(id_) for kind, id_ in bpf_objects(pid) if kind == "link"} & tracepoint_links()


def tracepoint_links():
    listing = run(shutil.which("bpftool") or "/usr/sbin/bpftool", "-j", "link", status=None).stdout
    return {link["id"] for link in json.loads(listing) if "tp_name" in link}


@contextmanager
def stalled(*words):
    """A recorder of a chatty process that writes into a pipe that nobody reads, and its hooks."""
    with background([workload("ping_pong.c")], stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as app:
        app.stdout.readline()
        with start(*words, "-p", app.pid, stderr=subprocess.PIPE) as recorder:
            yield recorder, wait_until(lambda: hooks_of(recorder.pid), "the hooks")


@pytest.mark.parametrize("words", [("record", "-o", "-"), ("trace",)], ids=["record", "trace"])
def test_hooks_go_on_time_and_a_second_signal_exits_when_the_reader_has_stalled(words):
    with stalled(*words, "--duration", "2s") as (recorder, hooks):
        wait_until(lambda: not hooks & tracepoint_links(), "the hooks to go", seconds=10)
        recorder.send_signal(signal.SIGINT)
        time.sleep(0.2)
        recorder.terminate()
        assert recorder.wait(10) != 0


def test_one_signal_detaches_the_hooks_when_the_reader_has_stalled():
    with stalled("trace") as (recorder, hooks):
        time.sleep(0.5)
        recorder.terminate()
        wait_until(lambda: not hooks & tracepoint_links(), "the hooks to go", seconds=10)


def test_only_one_thread_holds_the_hooks(data):
    """So a thread that is stuck in a file system cannot keep them after SIGKILL."""
    with background(["sleep", "100"]) as app, recording(data, "-p", app.pid) as recorder:
        hooks = hooks_of(recorder.pid)
        shared_table = run("sh", "-c", f"cat /proc/{recorder.pid}/fdinfo/*", status=None).stdout
        assert hooks and "prog_id" in shared_table and "tp_name" not in shared_table
