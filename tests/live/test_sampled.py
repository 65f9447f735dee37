"""record --sampled: estimates against a workload's own clock, in every scope and output."""

import json
import os
import re
import signal
import time

import pytest

from attaching import Gate, background, bpf_objects, recording, tenant
from containers import entering, wait_until
from harness import callboard, record, report, run, workload

SAMPLED = ["--sampled"]


def wall_s(result, wanted):
    return sum(row["wall_ns"] for row in [*result["stacks"], *result["other_stacks"]]
               if wanted(row)) / 1e9


def under(function):
    return lambda row: function in row["frames"]


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    """A recording of known_phases.c, the seconds that it measured, and its FIFO."""
    folder = tmp_path_factory.mktemp("phases")
    os.mkfifo(folder / "fifo")
    done = record(folder / "data", workload("known_phases.c"), folder / "fifo",
                  flags=[*SAMPLED, "-F", "999"])
    seconds = {name: float(value) for name, value in map(str.split, done.stdout.splitlines())}
    return folder / "data", seconds, str(folder / "fifo")


def test_each_functions_syscalls_and_files_time_is_within_a_tenth(phases):
    data, seconds, fifo = phases
    result = report(data)
    assert len(seconds) == 5 and not any(result["lost"].values())
    for function, expected in seconds.items():
        assert wall_s(result, under(function)) == pytest.approx(expected, rel=0.1), function
    assert wall_s(result, lambda row: row.get("syscall") == "clock_nanosleep" and
                  "main" in row["frames"]) == pytest.approx(
        seconds["short_sleep"] + seconds["long_sleep"], rel=0.1)
    (reads,) = [row for row in result["syscalls"] if row["name"] == "read"]
    assert reads["total_ns"] / 1e9 == pytest.approx(
        seconds["read_zeroes"] + seconds["read_fifo"], rel=0.1)
    files = {row["name"]: row["total_ns"] / 1e9 for row in result["files"]}
    writes_s = wall_s(result, lambda row: row.get("syscall") == "write")
    assert files["/dev/zero"] == pytest.approx(seconds["read_zeroes"], rel=0.1)
    assert files[fifo] - writes_s == pytest.approx(seconds["read_fifo"], rel=0.1)


def test_reports_say_that_it_is_estimated_and_count_nothing(phases):
    result = report(phases[0])
    assert result["is_sampled"] and not any(row["calls"] for row in result["syscalls"])
    for view in "cause", "syscall", "stack", "file", "thread", "process", "lock", "peer", "path":
        text = callboard("report", "-i", phases[0], "--by", view).stdout
        assert "estimated" in text and not re.search(r"\d calls?\b", text), view
    assert "--sampled" in callboard("trace", "-i", phases[0], status=1).stderr


def test_a_kept_wait_has_its_waker(phases, tmp_path):
    out = tmp_path / "trace.json"
    callboard("export", "-i", phases[0], "--format", "trace-event", "-o", out)
    events = json.loads(out.read_text())["traceEvents"]
    assert sum(event["ph"] == "s" for event in events) > 100
    assert any(event.get("args", {}).get("estimated") for event in events)


def test_the_exports(phases, tmp_path):
    data, seconds, _ = phases
    for name in "pprof", "optick":
        callboard("export", "-i", data, "--format", name, "-o", tmp_path / name)
    for name in "seccomp", "xray":
        done = callboard("export", "-i", data, "--format", name, "-o", tmp_path / name, status=1)
        assert "without --sampled" in done.stderr
    callboard("report", "-i", data, "--html", tmp_path / "page.html")
    assert "estimates" in (tmp_path / "page.html").read_text()
    folded = callboard("export", "-i", data, "--format", "folded", "-o", "-").stdout.splitlines()
    weights = [sum(int(line.split()[-1]) for line in folded if name in line)
               for name in ("long_sleep", "read_zeroes")]
    assert weights[0] / weights[1] == pytest.approx(
        seconds["long_sleep"] / seconds["read_zeroes"], rel=0.15)


@pytest.mark.needs("perf")
def test_perf_weighs_the_waits_and_sees_no_calls(phases):
    data, seconds, _ = phases
    samples = run("perf", "script", "-i", data, "-F", "event,period,ip,sym").stdout.split("\n\n")
    assert not any("raw_syscalls" in sample for sample in samples)
    blocked_ns = sum(int(re.search(r"(\d+) +offcpu-time", sample)[1]) for sample in samples
                     if "offcpu-time" in sample and "long_sleep" in sample)
    assert blocked_ns / 1e9 == pytest.approx(seconds["long_sleep"], rel=0.15)


@pytest.mark.core
def test_no_syscall_is_hooked_and_a_stuck_process_is_seen(data):
    with background(["sleep", "60"]) as sleeper:
        wait_until(lambda: "nanosleep" in open(f"/proc/{sleeper.pid}/wchan").read(), "its sleep")
        with recording(data, *SAMPLED, "-p", sleeper.pid) as recorder:
            ids = [id_ for kind, id_ in bpf_objects(recorder.pid) if kind == "prog"]
            names = "".join(run("bpftool", "prog", "show", "id", id_).stdout for id_ in ids)
            time.sleep(0.5)
    assert "on_sampled_sw" in names and not re.search(r"name on_(enter|exit)\b", names)
    result = report(data)
    assert wall_s(result, lambda row: row["complete"] and row["syscall"] == "clock_nanosleep") \
        == pytest.approx(result["duration_ns"] / 1e9, rel=0.1)


def test_a_wait_that_never_ends_is_in_every_rotated_file(data):
    record(data, "sleep", "4", flags=[*SAMPLED, "--rotate", "1s"])
    files = sorted(data.parent.glob("perf.data.2*"))
    seconds = [wall_s(report(path), under("clock_nanosleep")) for path in files]
    assert seconds[2] == pytest.approx(1, rel=0.2)
    assert 2.8 < sum(seconds) < 4.2  # it is noticed within a second


@pytest.mark.parametrize("seconds", ["0.3", "2.5"])
def test_a_slow_wait_sets_off_a_trigger_once(data, seconds):
    done = record(data, "sh", "-c", f"sleep 0.05; sleep {seconds}", flags=[
        *SAMPLED, "--last", "10s", "--trigger", "clock_nanosleep:slower-than=200ms"])
    (path,) = data.parent.glob("perf.data.2*")
    assert "clock_nanosleep had waited" in report(path)["trigger"]
    assert wall_s(report(path), under("clock_nanosleep")) >= 0.25
    assert "more trigger" not in done.stderr


def test_a_deadlock_that_forms_while_it_records(data):
    record(data, "timeout", "2", workload("crossed_locks.c"), flags=SAMPLED, status=124)
    assert len(report(data)["deadlocks"]) == 1


@pytest.mark.parametrize("is_late", [False, True])
def test_a_cgroup(data, top, tmp_path, is_late):
    gate = Gate(tmp_path)
    join = [*entering(top), tenant(), "2000000"]
    if is_late:
        with recording(data, *SAMPLED, "--cgroup", top):
            run(*join)
    else:
        with background([*map(str, join), str(gate.path)]) as process:
            gate.await_arrival()
            with recording(data, *SAMPLED, "--cgroup", top):
                gate.open()
                process.wait()
    result = report(data)
    assert wall_s(result, lambda row: row["complete"] and "tenant_work" in row["frames"]) > 0.05


def test_code_that_takes_anothers_address_gives_no_false_frame(data):
    libraries = [workload("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME_BYTES={size}",
                          name=f"lib{name}.so") for name, size in (("first", 24), ("other", 88))]
    record(data, workload("swapped_plugins.c"), *libraries, flags=SAMPLED)
    whole = set()
    for row in report(data)["stacks"]:
        if "nap" in row["frames"]:
            relay, *callers = row["frames"][row["frames"].index("nap") + 1:]
            name = relay.removesuffix("_relay")
            assert callers[:2] == [f"use_{name}", "main"] if row["complete"] else not callers
            whole |= {name} if row["complete"] else set()
    assert whole == {"first", "other"}


def test_a_death_sets_off_a_trigger(data):
    record(data, "sh", "-c", "sleep 0.1; kill -SEGV $$", status=128 + signal.SIGSEGV,
           flags=[*SAMPLED, "--last", "10s", "--trigger", "killed"])
    (path,) = data.parent.glob("perf.data.2*")
    assert "SIGSEGV" in report(path)["trigger"]


@pytest.mark.parametrize("flags, cause", [
    (["--summary"], "hooks"), (["-F", "0"], "timer"), (["--failed"], "give the filter to `report`"),
    (["--last", "1s", "--trigger", "failed"], "no results"),
    (["--last", "1s", "--trigger", "slower-than=1ms"], "raise -F")])
def test_what_needs_the_hooks_is_refused(data, flags, cause):
    done = record(data, "true", flags=[*SAMPLED, *flags], status=None)
    assert done.returncode and cause in done.stderr
