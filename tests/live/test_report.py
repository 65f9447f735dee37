"""The report's accounting, views and filters, on workloads whose answers are known."""

import json
import os
import re
import shutil

import pytest

from harness import (BUILD, ROOT, WORKLOADS, call_counts, callboard, record, report, run,
                     stacks_of, workload)

STATES = ("user_ns", "kernel_ns", "blocked_in_call_ns", "runnable_ns", "blocked_outside_ns")
VIEWS = ("syscall", "stack", "file", "process", "thread", "container")


def text(data, *flags):
    return callboard("report", "-i", data, *flags).stdout


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    """A recording of the workload, and its own times by function."""
    data = tmp_path_factory.mktemp("phases") / "perf.data"
    lines = record(data, workload("timed_phases.c")).stdout.splitlines()
    return data, {name: int(ns) for name, ns in map(str.split, lines)}


def time_in(result, function, key="wall_ns"):
    return sum(row[key] for row in result["stacks"] + result["other_stacks"]
               if function in row["frames"])


def test_wall_time_by_function_agrees_with_the_programs_own_clock(phases):
    data, own_ns = phases
    result = report(data)
    assert len(own_ns) == 5
    for function, ns in own_ns.items():
        assert time_in(result, function) == pytest.approx(ns, rel=0.1), function


def test_each_phase_is_in_its_own_state(phases):
    result = report(phases[0])
    # On a busy machine any phase may also wait for a CPU.
    states = [state for state in STATES if state != "runnable_ns"]
    for function, state in (("compute", "user_ns"), ("nap", "blocked_in_call_ns"),
                            ("read_random", "kernel_ns"), ("wait_on_pipe", "blocked_in_call_ns")):
        assert max(states, key=lambda key: time_in(result, function, key)) == state, function
    assert time_in(result, "compete", "runnable_ns") > 0.3 * time_in(result, "compete")
    assert 0 < result["samples"]["in_syscall"] < result["samples"]["total"]


def test_a_threads_states_add_up_to_its_lifetime(phases):
    threads = report(phases[0], "--by", "thread")["threads"]
    assert len(threads) == 3
    for thread in threads:
        assert sum(thread[state] for state in STATES) == thread["end_ns"] - thread["start_ns"]


def test_lines_and_inlined_functions(phases):
    source = (WORKLOADS / "timed_phases.c").read_text().splitlines()
    line = next(number for number, code in enumerate(source, 1) if "sleeps here" in code)
    assert f"nap > inlined_sleep (timed_phases.c:{line})" in text(phases[0])
    assert "inlined_sleep (inlined)" in text(phases[0], "--by", "stack")

    result = report(phases[0])
    row, = [row for row in result["stacks"] if "nap" in row["frames"]]
    assert "inlined_sleep" not in row["frames"]
    frame = result["frame_table"][row["frame_ids"][row["frames"].index("nap")]]
    assert [at["function"] for at in frame["locations"]] == ["inlined_sleep", "nap"]
    assert frame["locations"][0]["line"] == line


def test_the_overview_begins_with_loss_and_fits_the_screen(phases):
    lines = text(phases[0]).splitlines()
    assert re.search(r"calls  0 lost  stacks [\d.]+% whole", " ".join(lines[:2]))
    assert max(map(len, lines[1:])) <= 100


def test_files_have_their_bytes(data, tmp_path):
    copy = tmp_path / "copy"
    record(data, "dd", "if=/dev/zero", f"of={copy}", "bs=1000", "count=77", "status=none")
    files = {row["name"]: row for row in report(data)["files"]}
    assert files["/dev/zero"]["bytes_read"] == files[str(copy)]["bytes_written"] == 77000
    assert re.search(rf"75\.2 KB .* {copy}$", text(data, "--by", "File"), re.M)


def test_filters_apply_when_reading(phases):
    data = phases[0]
    everything = call_counts(report(data))
    assert call_counts(report(data, "-e", "read")) == {"read": everything["read"]}
    slow = report(data, "--slower-than", "250ms")
    assert call_counts(slow)["clock_nanosleep"] == 2
    assert slow["time"]["user_ns"] == 0
    errors = {row["name"]: row["errors"] for row in report(data)["syscalls"] if row["errors"]}
    assert errors and call_counts(report(data, "--failed")) == errors


def test_waits_in_calls_that_were_not_recorded_keep_their_syscall(data):
    record(data, "sleep", "0.2", flags=["-e", "openat"])
    result = report(data)
    assert set(call_counts(result)) == {"openat"}
    assert sum(row["blocked_in_call_ns"] for row in result["other_stacks"]
               if row["syscall"] == "clock_nanosleep") > 0.1e9
    assert "recorded with -e openat" in text(data)


def test_the_report_is_the_same_after_the_binary_is_deleted(data, tmp_path):
    program = shutil.copy(workload("two_versions.c"), tmp_path / "doomed")
    record(data, program)
    outputs = (("--json",), (), ("--by", "stack"))
    before = [text(data, *flags) for flags in outputs]
    os.unlink(program)
    assert [text(data, *flags) for flags in outputs] == before
    assert "poll_parent" in stacks_of(json.loads(before[0]), "getppid")[0]["frames"]


def test_hostile_names_stay_text(data, tmp_path):
    name = os.fsdecode(b"a\x1b[2J\n\xff\xc2\x9b")
    program = shutil.copy(shutil.which("sh"), tmp_path / name)
    record(data, program, "-c", 'for i in 1 2 3 4 5 6 7 8; do test -e "$0.x"; done; exit 0')
    outputs = [text(data, "--top", "all"), text(data, "--json", "--by", "process"),
               callboard("diff", data, data).stdout]
    outputs += [text(data, "--top", "all", "--by", view) for view in VIEWS]
    for output in outputs:
        assert output.replace("\n", "").isprintable()
    assert r"a\x1b[2J\n\xff\xc2\x9b.x" in outputs[0]
    assert json.loads(outputs[1])["processes"][0]["comm"] == "a\x1b[2J\n\\xff\x9b"


def test_a_summary_is_reported_with_its_limits(data):
    record(data, workload("two_versions.c"), flags=["--summary"])
    result = report(data)
    assert call_counts(result)["getppid"] == 1000
    assert "poll_parent" in stacks_of(result, "getppid")[0]["frames"]
    assert "note: a summary" in text(data)
    assert "without --summary" in callboard("report", "-i", data, "--failed", status=1).stderr


def test_diff_matches_stacks_across_builds(tmp_path):
    old, new = tmp_path / "old.data", tmp_path / "new.data"
    record(old, workload("two_versions.c"))
    record(new, workload("two_versions.c", "-DWORSE", "-O1", name="two_versions_worse"))
    stacks = json.loads(callboard("diff", old, new, "--json").stdout)["stacks"]

    def row(syscall, function):
        found, = [row for row in stacks if row["name"] == syscall and function in row["frames"]]
        return found["old"]["calls"], found["new"]["calls"], found["changes"]

    assert row("getuid", "steady")[:2] == (500, 500)
    assert row("getppid", "poll_parent")[:2] == (1000, 3000)
    assert "more_frequent" in row("getppid", "poll_parent")[2]
    assert row("clock_nanosleep", "back_off") == (1, 1, ["slower"])
    assert [row["changes"] for row in stacks
            if row["is_syscall"] and "look_for_plugin" in row["frames"]] == [["new"]]
    assert re.search(r"clock_nanosleep +slower\n +main > back_off",
                     callboard("diff", old, new).stdout)
    assert re.search(r"clock_nanosleep +faster", callboard("diff", new, old).stdout)
    assert callboard("diff", old, old).stdout.count("no change") == 2


def test_the_librarys_example_runs(phases, tmp_path):
    page = (ROOT / "docs" / "library.md").read_text()
    source = re.search(r"```c\n(.*?)```", page, re.S)[1]
    libraries = re.findall(r" (-l\w+|-pthread)", re.search(r"```sh\n(.*?)```", page, re.S)[1])
    assert len(source.splitlines()) <= 30
    (tmp_path / "slowest.c").write_text(source)
    run("gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-I", ROOT / "include", "slowest.c",
        BUILD / "libcallboard.a", *libraries, "-o", "slowest", cwd=tmp_path)
    output = run(tmp_path / "slowest", phases[0]).stdout
    assert re.search(r"^timed_phases: clock_nanosleep, \d+ ms\n(  .*\n)*  nap\n", output, re.M)
    assert re.search(r"^timed_phases: a sample inside read$", output, re.M)
    assert "No such file" in run(tmp_path / "slowest", tmp_path / "absent", status=1).stderr


def test_loss_comes_first_with_its_cure(data):
    # The command stops its recorder for the length of the storm.
    storm = "kill -STOP $PPID; dd if=/dev/zero of=/dev/null bs=1 count=50000; kill -CONT $PPID"
    record(data, "sh", "-c", storm, flags=["--buffer-size", "1M"])
    lost = report(data)["lost"]["syscalls"]
    heading = text(data).split("\n\n")[0]
    assert lost > 0 and f"lost: {lost:,} calls are missing" in heading
    assert "--buffer-size" in heading


def test_a_pipeline_is_explained_by_its_slowest_stage(data):
    record(data, "sh", "-c", "(sleep 0.5; echo done) | cat")
    paragraphs = text(data).split("\n\n")
    assert "clock_nanosleep" in paragraphs[1]
    assert re.search(r"read +pipe:.*\n.*cat: ", paragraphs[2])
    assert paragraphs[2].startswith("Waiting for work")


def test_io_uring_gets_a_note(data, phases):
    set_up = "import ctypes; print(ctypes.CDLL(None).syscall(425, 4, (ctypes.c_char * 120)()))"
    if int(record(data, "/usr/bin/python3", "-c", set_up).stdout) < 0:
        pytest.skip("io_uring is turned off here")
    assert "uses io_uring" in text(data)
    assert "uses io_uring" not in text(phases[0])
