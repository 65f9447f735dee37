"""Stacks that other tracers get wrong, read through our report and through perf."""

import collections
import itertools
import json
import os
import re
import shutil

import pytest

from frames import calls_through, holds, perf_stacks
from harness import callboard, record, report, run, stacks_of, workload

pytestmark = pytest.mark.needs("gcc", "perf")

CALLS = 300  # of a case that repeats
ANY = ".*"
CHAIN = [f"f{n}" for n in range(10, 0, -1)] + ["main"]


def stacks():
    return workload("stacks.c")


def plugin(name, frame_bytes):
    return workload("plugin.c", "-shared", "-fPIC", f"-DNAME={name}",
                    f"-DFRAME_BYTES={frame_bytes}", name=f"lib{name}.so")


def both_see(data, names, count, syscall="getppid"):
    """Both readers have these consecutive frames in so many stacks that reach the entry point."""
    result = report(data)
    assert not any(result["lost"].values())
    assert calls_through(result, syscall, names) == count
    assert count == sum(calls for stack, calls in perf_stacks(data).items() if stack[-1] == "_start"
                        and holds(stack, names) and re.search(f"{syscall}|^syscall", stack[0]))


def traced(data, syscall="getppid"):
    lines = callboard("trace", "-i", data, "--json", "-k", "-e", syscall).stdout.splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.core
@pytest.mark.parametrize("mode", ["kernel", "user"])
def test_a_chain_of_ten_functions(data, mode):
    record(data, stacks(), "chain", flags=["--unwind", mode])
    both_see(data, CHAIN, CALLS)


def test_unwind_none_takes_no_user_stacks(data):
    record(data, stacks(), "chain", flags=["--unwind", "none"])
    assert [(row["frames"], row["calls"]) for row in stacks_of(report(data), "getppid")] == [
        ([], CALLS)]


def test_a_recursion_of_300_frames(data):
    record(data, stacks(), "deep", 300)
    both_see(data, [".*getppid", *["recurse"] * 300, "deep", "main"], CALLS)


def test_a_stack_past_the_limit_is_marked(data):
    record(data, stacks(), "deep", 600)
    (row,) = stacks_of(report(data), "getppid")
    assert (row["complete"], row["calls"], row["frames"][1:]) == (False, CALLS, ["recurse"] * 511)


def test_a_fresh_library_is_whole_the_first_time(data):
    record(data, stacks(), "library", plugin("first", 24))
    both_see(data, ["first_inner", "enter", "load", "library", "main"], 2)


def test_a_librarys_constructor(data):
    record(data, stacks(), "library", plugin("first", 24))
    both_see(data, ["on_load"], 1, "getpgrp")
    assert calls_through(report(data), "getpgrp", ["load", "library", "main"]) == 1


def test_a_constructor_before_main_ends_in_the_loader(data):
    record(data, "env", f"LD_PRELOAD={plugin('first', 24)}", "true")
    (row,) = stacks_of(report(data), "getpgrp")
    assert row["complete"] and row["frames"][1] == "on_load"


@pytest.mark.core
def test_a_library_that_takes_anothers_address(data):
    record(data, stacks(), "libraries", plugin("first", 24), plugin("other", 88))
    for name in ("first_inner", "other_inner"):
        both_see(data, [name, "enter", "load", "libraries", "main"], 2 * CALLS)
    assert [call["stack"][1] for call in traced(data)] == (
        ["first_inner"] * 2 + ["other_inner"] * 2) * CALLS


def test_65536_distinct_stacks(data):
    record(data, stacks(), "tree", flags=["--buffer-size", "256M"])
    expected = collections.Counter(itertools.product(["zero", "one"], repeat=16))
    rows = stacks_of(report(data), "getppid")
    assert all(row["complete"] and row["calls"] == 1 and row["frames"][17] == "tree"
               for row in rows)
    assert collections.Counter(tuple(row["frames"][1:17]) for row in rows) == expected
    assert collections.Counter({stack[1:17]: calls for stack, calls in perf_stacks(data).items()
                                if "tree" in stack}) == expected


def test_huge_frames_are_whole_from_the_first_call(data):
    record(data, stacks(), "bulky")
    names = [f"big{n}{letter}" for n in range(5, 0, -1) for letter in "dcba"] + ["main"]
    calls = traced(data)
    assert len(calls) == CALLS and calls[0]["stack_complete"]
    assert all(call["stack_complete"] for call in calls[CALLS // 2:])
    for call in calls:
        shown = call["stack"][1:22]
        assert shown == names[:len(shown)] and call["stack_complete"] == (shown == names)
    assert sum(count for stack, count in perf_stacks(data).items() if holds(stack, names)) == sum(
        call["stack_complete"] for call in calls)


@pytest.mark.core
def test_a_signal_handler(data):
    record(data, stacks(), "signalled")
    both_see(data, ["handler", ANY, ".*kill", "signalled", "main"], CALLS)
    assert calls_through(report(data), "rt_sigreturn", ["kill", "signalled", "main"]) == CALLS


def test_a_signal_that_interrupts_user_code(data):
    record(data, stacks(), "preempted")
    calls = traced(data)
    assert len(calls) == CALLS
    assert all(call["stack_complete"] and call["stack"][1] == "handler"
               and holds(call["stack"], ["interrupted", "preempted", "main"]) for call in calls)


def test_a_handler_on_an_alternate_stack_is_whole_once_learnt(data):
    record(data, stacks(), "signalled", "alternate")
    names = ["handler", ANY, ".*kill", "signalled", "main"]
    calls = traced(data)
    assert all(call["stack_complete"] for call in calls[CALLS // 2:])
    whole = [call for call in calls if call["stack_complete"]]
    assert all(holds(call["stack"], names) for call in whole)
    assert sum(n for stack, n in perf_stacks(data).items() if holds(stack, names)) >= len(whole)


def test_vfork(data):
    record(data, stacks(), "vforks")
    both_see(data, ["vforks", "main"], CALLS, "vfork")
    both_see(data, ["probe", "vforks", "main"], CALLS)


@pytest.mark.parametrize("case, calls", [("sized_late", CALLS), ("aligned", CALLS),
                                         ("aligned_and_sized", 2 * CALLS)])
def test_frames_of_varying_size_and_alignment(data, case, calls):
    record(data, stacks(), case)
    both_see(data, ["probe", "use", case, "main"], calls)


def test_a_call_from_a_lazy_binding(data, tmp_path):
    """With LD_DEBUG, ld.so writes a line from inside each binding."""
    record(data, "env", "LD_DEBUG=bindings", "LD_BIND_NOT=1", f"LD_DEBUG_OUTPUT={tmp_path}/log",
           workload("stacks.c", "-Wl,-z,lazy", name="stacks-lazy"), "chain")
    names = ["_dl_runtime_resolve.*", *CHAIN]
    assert calls_through(report(data), "writev", names) >= CALLS
    assert calls_through(report(data), "writev", names[:1], complete=False) == 0
    assert sum(n for stack, n in perf_stacks(data).items() if holds(stack, names)) >= CALLS


def test_depths_that_share_pc_and_sp(data):
    record(data, stacks(), "depths")
    assert [call["stack"].count("share") for call in traced(data)] == [1, 2, 3, 4, 5, 6] * CALLS
    script = run("perf", "script", "-i", data, "-F", "trace").stdout
    marks = re.findall(r"NR \d+ \(([1-6]), (7[0-9a-f]{8,}),", script)
    assert len(marks) >= 6 * CALLS and len({room for _, room in marks[-6:]}) == 1
    for depth in range(1, 7):
        both_see(data, ["syscall", *["share"] * depth, "depths", "main"], CALLS)


@pytest.mark.parametrize("command", [["env", "{}", "chain"], ["{}", "thread_exec"]])
def test_an_exec_is_paired_and_then_has_the_new_programs_stacks(data, command):
    record(data, *(word.format(stacks()) for word in command))
    both_see(data, CHAIN, CALLS)
    execs = traced(data, "execve")
    assert [call["ret"] for call in execs] == [0, 0]
    # The first is made by the recorder's own code.
    assert not execs[0]["stack"] and execs[1]["stack_complete"]
    assert ("exec_chain" in execs[1]["stack"]) == (command[1] == "thread_exec")


def test_a_stripped_binary_has_offsets_and_no_neighbours_names(data, tmp_path):
    stripped = tmp_path / "stripped"
    run("strip", "-o", stripped, workload("stacks.c", "-Wl,--export-dynamic-symbol=f5",
                                          name="stacks-exporting"))
    record(data, stripped, "chain")
    (row,) = stacks_of(report(data), "getppid")
    assert row["complete"] and row["frames"][6] == "f5"
    offsets = [re.fullmatch(r"stripped\+(0x[0-9a-f]+)", frame)[1]
               for frame in row["frames"][1:12] if frame != "f5"]
    named = run("addr2line", "-f", "-e", workload("stacks.c", name="stacks-exporting"),
                *(hex(int(offset, 16) - 1) for offset in offsets)).stdout.split()[::2]
    assert named == [name for name in CHAIN if name != "f5"]


SQL = "create table t(n);" + "insert into t values (random());" * 300 + "select max(n) > 0 from t;"
PROGRAMS = {
    "python3": ["/usr/bin/python3", "-c", "import argparse, asyncio, json, sqlite3, ssl"],
    "sqlite3": ["sqlite3", "test.db", "pragma synchronous = off;" + SQL],
    "gcc": ["gcc", "-O2", "hello.c"],
    "shell loop": ["sh", "-c", "i=0; while [ $i -lt 300 ]; do /bin/true; i=$((i + 1)); done"],
}


@pytest.mark.needs("sqlite3")
@pytest.mark.parametrize("name", PROGRAMS)
def test_real_programs_reach_their_entry_points(data, tmp_path, name):
    """perf judges on its own: the last frame is in an entry point, or in the loader's."""
    (tmp_path / "hello.c").write_text('#include <stdio.h>\nint main(void) { puts("hello"); }\n')
    record(data, *PROGRAMS[name], cwd=tmp_path)
    rows = report(data)["stacks"]
    calls = sum(row["calls"] for row in rows)
    assert calls > 500 and sum(row["calls"] for row in rows if row["complete"]) >= 0.99 * calls
    roots = re.compile(r"_start|_dl_start_user|__libc_start_main.*|.*clone3?")
    assert sum(count for stack, count in perf_stacks(data).items()
               if any(map(roots.fullmatch, stack[-2:]))) >= 0.99 * calls


@pytest.mark.core
def test_timer_samples_have_kernel_and_user_stacks_and_know_their_call(data):
    record(data, shutil.which("dd"), "if=/dev/urandom", f"of={os.devnull}", "bs=1M", "count=150")
    samples = report(data)["samples"]
    assert samples["total"] >= 20 and samples["in_syscall"] >= 0.8 * samples["total"]
    script = run("perf", "script", "-i", data, "--no-inline", "-F", "event,ip,sym").stdout
    reading = [text for text in script.split("\n\n") if "cpu-clock" in text and "vfs_read" in text]
    assert len(reading) >= 0.7 * samples["total"]
    # The loader reads too, before libc has started.
    for text in reading:
        assert "__libc_start_main" in text or "_dl_start" in text, (text, report(data)["lost"])


@pytest.mark.parametrize("flags", [[], ["-e", "getppid"]], ids=" ".join)
def test_code_that_mremap_has_moved(data, flags):
    files = [workload("moved_code.c", "-shared", "-fPIC", f"-DNAME={name}", f"-Wl,-e,{name}",
                      name=f"moved_{name}") for name in ("first", "other")]
    record(data, workload("moved_code.c"), *files, flags=flags)
    assert [(call["stack"][1:4], call["stack_complete"]) for call in traced(data)] == [
        ([name, "enter", "main"], True) for name in ["first"] * 20 + ["other"] * 40]


def test_the_kernel_learns_code_that_was_copied_to_anonymous_memory(data):
    done = record(data, workload("one_off.c"), "remapped", "again",
                  env={**os.environ, "CALLBOARD_DEBUG": "1"})
    assert calls_through(report(data), "getpgrp", ["remapped", "main"]) == 1000
    assert int(re.search(r"memo_hits\D+(\d+)", done.stderr)[1]) > 1000
