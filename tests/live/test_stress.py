"""A seeded stress, checked against the workload's own log. STRESS_SECONDS runs it for longer."""

import collections
import itertools
import json
import os
import re
import time

import pytest

from harness import callboard, record, report, workload
from test_stacks import plugin

EXECS = 4
# The frames of each step, innermost first. libc's own are left out on both sides.
STEPS = {"1": ["step_plain"], "2": ["step_sized"], "3": ["step_aligned"],
         "4": ["step_handler", "send_signal"], "5": ["first_relay", "use_library"],
         "6": ["other_relay", "use_library"], "7": ["step_fork"]}
LIBC = re.compile(r"\w*(lseek\w*|raise|pthread_kill\w*|restore_rt|start_thread|clone3?)"
                  r"|libc\.so\.6\+0x\w+")


def frames_of(route):
    steps = ([*STEPS[digit], "descend"] for digit in f"{route:o}")
    return ["descend", *itertools.chain(*steps), "follow_routes"]


def check_once(data, log, seed):
    log.unlink(missing_ok=True)
    record(data, workload("stress.c"), seed, EXECS, log, plugin("first", 24), plugin("other", 88))
    lost = report(data)["lost"]
    assert (lost["syscalls"], lost["exits"]) == (0, 0)
    lines = callboard("trace", "-i", data, "--json", "-k").stdout.splitlines()
    calls = [json.loads(line) for line in lines]

    # dprintf seeks too, but from the current position.
    seeks = [call for call in calls
             if call["syscall"] == "lseek" and call["args"][2] == os.SEEK_SET]
    assert collections.Counter(f"{call['tid']} {call['ret']}" for call in seeks) == (
        collections.Counter(log.read_text().splitlines()))
    for call in seeks:
        assert call["args"][1] == call["ret"] and "memfd:seek" in call["fd_name"], call
        shown = [name for name in call["stack"] if not LIBC.fullmatch(name)]
        expected = frames_of(call["ret"])
        assert shown == (expected if call["stack_complete"] else expected[:len(shown)]), call

    ticks = [call for call in calls if call["syscall"] == "getppid"]
    for call in ticks:
        assert call["stack"][1:2] in ([], ["on_timer"]), call
        assert not call["stack_complete"] or LIBC.fullmatch(call["stack"][-1]) or (
            call["stack"][-1] == "_start"), call
    assert [call["ret"] for call in calls if call["syscall"] == "execve"] == [0] * (EXECS + 1)
    assert sum(call["stack_complete"] for call in seeks) >= 0.99 * len(seeks)
    return len(calls), len(seeks), sum(not call["stack_complete"] for call in calls)


@pytest.mark.core
def test_no_wrong_frame_and_no_wrong_pairing(data, tmp_path):
    deadline = time.monotonic() + float(os.environ.get("STRESS_SECONDS", 0))
    totals = []
    for seed in itertools.count(1, 100):
        totals.append(check_once(data, tmp_path / "log", seed))
        if len(totals) >= 2 and time.monotonic() > deadline:
            break
    calls, routes, incomplete = map(sum, zip(*totals))
    print(f"{len(totals)} seeds, {calls} calls, {routes} routes, {incomplete} incomplete stacks")


def test_samples_inside_a_second_threads_exec_do_not_end_the_process(data, tmp_path):
    """Some of so many land between the thread's change of id and the record of its exec."""
    script = tmp_path / "again.py"
    script.write_text("import _thread, os, sys, time\n"
                      "os.getppid()\n"
                      "if left := int(sys.argv[1]):\n"
                      "    again = [sys.executable, '-S', sys.argv[0], str(left - 1)]\n"
                      "    _thread.start_new_thread(os.execv, (sys.executable, again))\n"
                      "    time.sleep(60)\n")
    record(data, "/usr/bin/python3", "-S", script, 100, flags=["-F", "10000", "-e", "getppid"])
    lines = callboard("trace", "-i", data, "--json").stdout.splitlines()
    assert [json.loads(line)["comm"] for line in lines] == ["python3"] * 101
