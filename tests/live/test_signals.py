"""Signals as events, and deaths by them: crashes, the OOM killer and other processes."""

import json
import os
import re
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from attaching import background, recording
from containers import V2_TREE, remove_cgroup
from harness import WORKLOADS, callboard, record, report, run, workload
from servers import free_port
from tracing import read_calls
from waking import first_screen

FAULTING_LINE = next(number for number, line in
                     enumerate((WORKLOADS / "signals.c").read_text().splitlines(), 1)
                     if "the faulting line" in line)
MODES = [[], ["-e", "none"], ["--summary"], ["--last", "10s"], ["--sampled"]]


def program():
    return workload("signals.c")


def deaths(data):
    return [row for row in report(data)["signals"] if row["action"] == "fatal"]


@pytest.mark.parametrize("flags", [pytest.param([], marks=pytest.mark.core), *MODES[1:]],
                         ids="".join)
def test_a_crash_has_its_address_stack_and_line(data, flags):
    done = record(data, program(), "crash", flags=flags, status=128 + signal.SIGSEGV)
    cause = "SIGSEGV (SEGV_MAPERR) at address 0x48"
    assert f"was killed by {cause}" in done.stderr
    assert re.search(rf"killed: signals .* by {re.escape(cause)}\n"
                     rf" +in crash_in_thread > store_order \(signals.c:{FAULTING_LINE}\)",
                     first_screen(data))
    [death] = deaths(data)
    assert (death["signal"], death["code"], death["address"]) == ("SIGSEGV", "SEGV_MAPERR", "0x48")
    assert death["frames"][:2] == ["store_order", "crash_in_thread"] and death["complete"]
    assert death["tid"] != death["pid"] and "sender" not in death


def test_a_plain_trace_shows_a_crashs_stack():
    lines = callboard("trace", "--", program(), "crash", status=128 + signal.SIGSEGV).stdout
    assert re.search(r"--- SIGSEGV \{si_signo=SIGSEGV, si_code=SEGV_MAPERR, si_addr=0x48\} ---\n"
                     rf" > store_order at .*signals.c:{FAULTING_LINE}\n", lines)
    assert lines.count(" --- ") == 1


def test_an_abort_is_the_programs_own_doing(data):
    record(data, program(), "abort", status=128 + signal.SIGABRT)
    assert re.search(r"by SIGABRT, which it raised itself\n +in .*give_up", first_screen(data))


@pytest.fixture
def small_cgroup():
    """The file to join a cgroup that lies below one with 32 MB of memory."""
    v1 = Path("/sys/fs/cgroup/memory")
    top = (v1 if v1.is_dir() else Path(V2_TREE)) / f"callboard-{uuid.uuid4().hex}"
    (top / "leaf").mkdir(parents=True)
    try:
        limit = top / ("memory.limit_in_bytes" if v1.is_dir() else "memory.max")
        if not limit.exists():
            pytest.skip("the memory controller is off")
        limit.write_text(str(32 << 20))
        if (swap := top / ("memory.swappiness" if v1.is_dir() else "memory.swap.max")).exists():
            swap.write_text("0")
        yield top / "leaf" / "cgroup.procs"
    finally:
        remove_cgroup(top)


def test_an_oom_kill_is_called_that(data, small_cgroup):
    done = record(data, "sh", "-c", f"echo $$ >{small_cgroup}; exec {program()} hoard",
                  status=128 + signal.SIGKILL)
    cause = "the OOM killer (out of memory at its cgroup's limit of 32.0 MB)"
    assert f"was killed by {cause}" in done.stderr
    assert re.search(rf"by {re.escape(cause)}\n +in .*hoard", first_screen(data))
    assert f"+++ killed by SIGKILL from {cause} +++" in callboard("trace", "-i", data).stdout
    [death] = deaths(data)
    assert death["out_of_memory"] and death["memory_limit_bytes"] == 32 << 20


@pytest.mark.parametrize("flags", MODES, ids="".join)
def test_a_sender_in_the_scope_has_its_stack(data, flags):
    record(data, program(), "supervise", flags=flags)
    [death] = deaths(data)
    assert (death["signal"], death["code"], death["tid"]) == ("SIGTERM", "SI_USER", death["pid"])
    assert "await_death" in death["frames"]
    assert death["sender"]["frames"][1:3] == ["stop_worker", "supervise"]
    assert re.search(rf"by SIGTERM from pid {death['sender']['pid']} \(signals\)\n.*\n"
                     r" +sent from .*stop_worker", first_screen(data))


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGSEGV"])
def test_a_sender_outside_has_only_its_pid(tmp_path, data, name):
    killer = tmp_path / "stranger"
    killer.symlink_to("/bin/sh")
    with background([program(), "wait"], stdout=subprocess.PIPE, cwd=tmp_path) as victim:
        victim.stdout.readline()
        with recording(data, "-p", victim.pid, ends_itself=True):
            sender = int(run(killer, "-c", f"echo $$; kill -{name[3:]} {victim.pid}").stdout)
            victim.wait()
    [death] = deaths(data)
    assert (death["signal"], death["sender"]) == (name, {"pid": sender})
    assert f"by {name} from pid {sender}\n" in first_screen(data)
    assert b"stranger" not in data.read_bytes()


def test_each_handled_signal_has_the_stack_that_it_interrupted(data):
    count = int(record(data, program(), "spin").stdout)
    rows = report(data)["signals"]
    assert {(row["signal"], row["code"], row["action"]) for row in rows} == {
        ("SIGALRM", "SI_KERNEL", "handled")}
    assert sum(row["count"] for row in rows) == count >= 20
    assert all("spin" in row["frames"] and "sender" not in row for row in rows)
    assert re.search(f"{count} +SIGALRM +SI_KERNEL +handled",
                     callboard("report", "-i", data).stdout)
    assert "SIGALRM {" not in callboard("trace", "-i", data, "-e", "signal=!alrm").stdout
    assert "no signal" in callboard("trace", "-i", data, "-e", "signal=ALARM", status=2).stderr


def test_an_exit_is_no_signal(data):
    assert "killed" not in record(data, program(), "leave").stderr
    assert report(data)["signals"] == []


def test_json_has_signals_only_when_asked(data):
    record(data, program(), "supervise")
    calls = read_calls(data)
    assert all("syscall" in line for line in calls)
    events = [line for line in read_calls(data, "--events") if "syscall" not in line]
    assert [(line["signal"], line["action"]) for line in events] == [("SIGTERM", "fatal"),
                                                                     ("SIGCHLD", "ignored")]
    assert "stop_worker" in events[0]["sender"]["stack"] and "await_death" in events[0]["stack"]


@pytest.mark.needs("strace")
def test_signals_read_as_straces_do(tmp_path):
    script = ("import os, signal, time\n"
              "for number in 10, 14, 35: signal.signal(number, lambda *_: None)\n"
              "os.kill(os.getpid(), 10); signal.raise_signal(35)\n"
              "signal.setitimer(0, 0.01); time.sleep(0.1)\n"
              "os.system('exit 3'); os.system('kill $$')\n"
              "reader, writer = os.pipe(); os.close(reader)\n"
              "try: os.write(writer, b'x')\n"
              "except OSError: pass")
    ours = callboard("trace", "-e", "none", "--", "strace", "-e", "none", "-o", tmp_path / "theirs",
                     "/usr/bin/python3", "-c", script).stdout
    theirs = re.findall(r"--- .* ---", re.sub(r" /\*.*?\*/", "", (tmp_path / "theirs").read_text()))
    assert len(theirs) == 6 and re.findall(r"python3/\d+ (--- .* ---)", ours) == theirs


@pytest.mark.needs("curl")
def test_a_refused_connection_is_on_the_first_screen(data):
    address = f"127.0.0.1:{free_port()}"
    record(data, "curl", "-s", address, status=7, env={"PATH": os.environ["PATH"]})
    assert re.search(f"connect on {address}: ECONNREFUSED", first_screen(data))
    [call] = [call for call in read_calls(data) if "socket_error" in call]
    assert call["socket_error"] == "ECONNREFUSED" and call["fd_name"].endswith(f"->{address}")
    assert "SO_ERROR, [ECONNREFUSED]" in json.dumps(call)
