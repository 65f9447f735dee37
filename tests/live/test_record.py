"""`record` as a command: counts, exit statuses, signals, refusals and loss."""

import collections
import json
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from frames import calls_through
from attaching import bpf_objects
from harness import CALLBOARD, call_counts, callboard, record, report, run, stacks_of, workload


def start(data, *command, flags=(), **options):
    return subprocess.Popen([str(word) for word in (CALLBOARD, "record", "-o", data, *flags, "--",
                                                    *command)], text=True, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def start_held(data, *command, flags=()):
    """Starts a command that prints its pid and runs when it is sent a line."""
    recorder = start(data, "sh", "-c", 'echo $$; read go; exec "$@"', "sh", *command, flags=flags)
    return recorder, int(recorder.stdout.readline())


@pytest.mark.needs("strace")
@pytest.mark.parametrize("flags", [[], ["--summary"]])
@pytest.mark.parametrize("command", [["find", "/usr/include", "-size", "+1M"],
                                     ["tar", "-cf", "out.tar", "-C", "/usr", "include/linux"]])
def test_counts_equal_straces(data, tmp_path, command, flags):
    run("strace", "-f", "-o", "log", *command, cwd=tmp_path)
    log = (tmp_path / "log").read_text(errors="replace")
    record(data, *command, flags=flags, cwd=tmp_path)
    result = report(data)
    assert not any(result["lost"].values())
    assert call_counts(result) == collections.Counter(re.findall(r"^\d+ +(\w+)\(", log, re.M))
    assert sum(row["errors"] for row in result["syscalls"]) == len(re.findall(r"\) += -1 E", log))


@pytest.mark.core
def test_threads_and_children_are_followed(data):
    record(data, "sh", "-c", '"$0" 1000 1 4 & "$0" 500 1; wait', workload("loop.c"))
    assert calls_through(report(data), "getppid", ["leaf", "link1"]) == 4500


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_the_exit_status_is_the_commands(data, script, status):
    record(data, "sh", "-c", script, status=status)
    assert call_counts(report(data))["execve"] == 1


def test_the_command_has_our_streams_and_nothing_else_of_ours(data):
    # exec, because a shell blocks every signal for a moment while it starts a child.
    probe = ["sh", "-c", "cat; ls /proc/$$/fd; ulimit -n; exec grep -E 'Sig[IB]' /proc/$$/status"]
    assert record(data, *probe, input="hello\n").stdout == run(*probe, input="hello\n").stdout


def test_a_commands_own_flags_need_no_separator(data):
    assert callboard("record", "-o", data, "ls", "-a", "-d", "/").stdout == "/\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("to_group", [False, True])
def test_a_signal_leaves_a_valid_file(data, number, to_group):
    recorder = start(data, "sh", "-c", "echo; exec sleep 100", start_new_session=True)
    recorder.stdout.readline()
    (os.killpg if to_group else os.kill)(recorder.pid, number)
    recorder.communicate(timeout=60)
    assert recorder.returncode == 128 + number
    done = callboard("report", "-i", data, "--json")
    assert done.stderr == "" and call_counts(json.loads(done.stdout))["write"] == 1
    assert "sys_enter" in run("perf", "script", "-i", data).stdout


def test_a_command_that_ignores_the_signal_is_left_running(data):
    recorder = start(data, "sh", "-c", "trap '' TERM; echo; read line; echo alive")
    recorder.stdout.readline()
    recorder.terminate()
    assert recorder.wait(timeout=60) == 128 + signal.SIGTERM
    output, errors = recorder.communicate("\n")
    assert output == "alive\n" and "still running" in errors
    assert "read" in call_counts(report(data))


def refusal(tmp_path, status, *prefix, output="perf.data", command="touch"):
    done = run(*prefix, "record", "-o", output, "--", command, "started", cwd=tmp_path,
               status=status)
    assert not (tmp_path / "started").exists() and not (tmp_path / "perf.data").exists()
    (line,) = done.stderr.splitlines()
    return line


def test_an_unknown_command(tmp_path):
    assert '"tuoch" in PATH' in refusal(tmp_path, 127, CALLBOARD, command="tuoch")


def test_a_file_that_is_no_program(tmp_path):
    assert "execute permission" in refusal(tmp_path, 126, CALLBOARD, command="/etc/passwd")


def test_an_unwritable_output(tmp_path):
    assert "absent/perf.data" in refusal(tmp_path, 125, CALLBOARD, output="absent/perf.data")


def test_a_missing_privilege(tmp_path):
    program = shutil.copy(CALLBOARD, tmp_path)
    tmp_path.chmod(0o777)
    assert "sudo" in refusal(tmp_path, 125, "setpriv", "--reuid=65534", "--clear-groups",
                             f"./{os.path.basename(program)}")


def test_a_shifted_clock(tmp_path):
    assert "time namespace" in refusal(tmp_path, 125, "unshare", "--time", "--monotonic=100",
                                       "--fork", CALLBOARD)


def test_missing_btf(tmp_path):
    assert "CONFIG_DEBUG_INFO_BTF" in refusal(
        tmp_path, 125, "unshare", "-m", "sh", "-c",
        'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh", CALLBOARD)


@pytest.mark.parametrize("flags, cause", [
    ([], "nothing to record"), (["-p", "1", "true"], "one thing to trace"),
    (["--unwind", "dwarf", "true"], "kernel, user or none"), (["--duration", "10", "true"], "unit"),
    (["--buffer-size", "9G", "true"], "4K to 2G"), (["--wait", "true"], "--wait applies"),
    (["-F", "fast", "true"], "-F")])
def test_wrong_usage(tmp_path, flags, cause):
    assert cause in callboard("record", *flags, cwd=tmp_path, status=2).stderr


@pytest.mark.core
@pytest.mark.parametrize("flags", [[], ["--summary"], ["--slower-than", "1ns"]])
def test_kept_and_lost_add_up_after_a_storm_with_the_recorder_stopped(data, flags):
    threads, calls = 4, 50_000
    recorder, pid = start_held(data, workload("loop.c"), calls, 64, threads,
                               flags=["--buffer-size", "64K", "-e", "getppid", *flags])
    recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.write("go\n")
    recorder.stdin.flush()
    assert recorder.stdout.readline().startswith("ns_per_call")
    recorder.send_signal(signal.SIGCONT)
    _, errors = recorder.communicate(timeout=60)
    result = report(data)
    # The shell asks for its parent once.
    assert call_counts(result)["getppid"] + result["lost"]["syscalls"] == threads * calls + 1
    assert result["lost"]["syscalls"] > 0 and "--buffer-size" in errors
    assert "LOST" in run("perf", "report", "-i", data, "--stats").stdout


def test_nothing_of_ours_outlives_sigkill(data):
    bpftool = shutil.which("bpftool") or "/usr/sbin/bpftool"
    recorder, pid = start_held(data, "echo", "alive")
    left = bpf_objects(recorder.pid)
    assert {kind for kind, _ in left} == {"prog", "link", "map"}
    recorder.kill()
    deadline = time.monotonic() + 60
    while left and time.monotonic() < deadline:
        left = {(kind, id_) for kind, id_ in left
                if run(bpftool, kind, "show", "id", id_, status=None).returncode == 0}
    assert not left
    assert recorder.communicate("go\n")[0] == "alive\n"


def test_a_summary_is_exact_and_does_not_grow_with_the_calls(data):
    threads, calls = 2, 640_000
    record(data, workload("loop.c"), calls, 64, threads, flags=["--summary", "-F", "0"])
    result = report(data)
    rows = stacks_of(result, "getppid")
    assert not any(result["lost"].values())
    assert sum(row["calls"] for row in rows) == threads * calls
    whole = [row["calls"] for row in rows if row["complete"]]
    assert len(whole) == threads * 64 and set(whole) == {calls // 64}
    assert data.stat().st_size < threads * calls


@pytest.mark.core
def test_a_summary_times_calls_and_keeps_those_that_never_end(data):
    record(data, "sh", "-c", "sleep 0.2; sleep 0.3; kill -9 $$", flags=["--summary"], status=137)
    rows = {row["name"]: row for row in report(data)["syscalls"]}
    sleeps = rows["clock_nanosleep"]
    assert sleeps["calls"] == 2 and sleeps["max_ns"] >= 0.3e9
    assert sleeps["total_ns"] >= sleeps["max_ns"] + 0.2e9
    assert (rows["exit_group"]["calls"], rows["kill"]["calls"]) == (2, 1)
