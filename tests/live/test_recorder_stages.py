"""The recorder's own work: the kernel's fast path, its threads, and a capture's replay."""

import re
import signal
import subprocess
import time

import pytest

from harness import CALLBOARD, callboard, record, report, run, workload
from replaying import debugging, figures, replay


@pytest.mark.core
@pytest.mark.parametrize("stacks", [1, 64])
def test_the_memo_serves_a_loop(data, stacks):
    """A short run comes first, so that no count depends on how soon the rules are taught."""
    calls = 300_000
    script = f'"$0" 1000 {stacks}; sleep 1; "$0" {calls} {stacks}'
    work = figures(record(data, "sh", "-c", script, workload("loop.c"), env=debugging()).stderr)
    assert work["memo_hits"] + work["walks"] >= calls
    assert work["memo_hits"] > 0.9 * calls
    assert 0 < work["rule_misses"] <= work["stack_copies"] < 0.1 * calls


def calls_and_stacks(data):
    """A replay has no process to read the vDSO from, and counts that as a binary that was gone."""
    return callboard("trace", "-k", "-i", data).stdout.replace(
        "--- lost: 1 binaries were gone before they could be read: their frames are offsets ---\n",
        "")


@pytest.mark.parametrize("program", ["replay-asan", "replay-tsan"])
def test_a_capture_replays_to_the_same_calls_and_stacks(data, tmp_path, program):
    record(data, "sh", "-c", "ls /usr | sort | wc -l; env true",
           env=debugging(CALLBOARD_CAPTURE=str(tmp_path / "capture")))
    replay("plain", tmp_path / "again.data", "capture", tmp_path / "capture", program)
    assert len(calls_and_stacks(data)) > 10_000
    assert calls_and_stacks(tmp_path / "again.data") == calls_and_stacks(data)


def test_the_collector_opens_no_file(data, tmp_path):
    log = tmp_path / "strace.log"
    run("strace", "-f", "-Y", "-b", "execve", "-e", "trace=%file", "-o", log, CALLBOARD, "record",
        "-o", data, "--", "sh", "-c", "ls / | wc -l")
    threads = set(re.findall(r"^\d+<(cb-[a-z]+)> +[a-z]", log.read_text(), flags=re.M))
    assert "cb-tracker" in threads and "cb-collector" not in threads


def test_an_outsiders_mappings_are_not_our_loss(data):
    with subprocess.Popen([CALLBOARD, "record", "-o", data, "--", "sh", "-c", "echo; read line"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        time.sleep(0.3)
        recorder.send_signal(signal.SIGSTOP)
        run(workload("code_churn.c"), 20_000)
        recorder.send_signal(signal.SIGCONT)
        time.sleep(0.3)
        run(workload("code_churn.c"), 10)
        recorder.communicate(b"\n")
    lost = report(data)["lost"]
    assert not any(count for kind, count in lost.items() if "skipped" not in kind), lost


def test_the_scopes_lost_mappings_are_counted(data):
    script = f"kill -STOP $PPID; {workload('code_churn.c')} 20000; kill -CONT $PPID; sleep 0.3; ls"
    record(data, "sh", "-c", script, flags=["-e", "getppid"])
    assert 1000 < report(data)["lost"]["task_events"] <= 20_100


@pytest.mark.parametrize("command, status", [("true", 0), ("/etc", 126)])
def test_a_commands_first_exec_has_no_frame_of_ours(data, command, status):
    done = callboard("trace", "-k", "--", command, status=status)
    assert not re.search(r"run_child|cmd_trace|callboard\+", done.stdout)
    assert status or "execve(" in done.stdout
