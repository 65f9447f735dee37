"""What ends waits, why a thread had no CPU, and the critical path."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from attaching import background, recording
from causes import top_cause
from containers import remove_cgroup
from harness import callboard, record, report, run, workload
from waking import assert_throttled_as_counted, assert_wakers_are_true, first_screen, throttled_ns


@pytest.fixture
def file_on_disk(tmp_path):
    if run("stat", "-f", "-c", "%T", tmp_path).stdout.strip() == "tmpfs":
        pytest.skip("the temporary folder is not on a disk")
    path = tmp_path / "index.db"
    with path.open("wb") as file:
        file.write(bytes(8 << 20))
        file.flush()
        os.fsync(file.fileno())
    yield path
    path.unlink()


@pytest.mark.core
@pytest.mark.needs("perf")
def test_an_interrupt_is_not_blamed_on_the_thread_that_it_landed_on(data, file_on_disk):
    record(data, workload("waits/wakers.c"), file_on_disk)
    assert_wakers_are_true(data)


def test_a_waker_outside_the_scope_stays_nameless(data):
    with background(["cat"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as cat:
        with recording(data, "-p", cat.pid):
            run("sh", "-c", "sleep 0.1; echo; sleep 0.1", stdout=cat.stdin)
    path = report(data, "--by", "path")["critical_path"]
    assert {part["comm"] for part in path} == {"cat"}
    assert "outside" in [part["woken_by"] for part in path]


def test_no_waker_is_lost_when_wakeups_race_with_switches(data):
    """Two processes pass a byte back and forth, so each wakes the other as that goes to sleep."""
    script = ("import os\n"
              "a, b = os.pipe(), os.pipe()\n"
              "inward, outward = (a[0], b[1]) if os.fork() else (b[0], a[1])\n"
              "if inward == a[0]: os.write(outward, b'x')\n"
              "for _ in range(5000): os.write(outward, os.read(inward, 1))\n")
    record(data, "/usr/bin/python3", "-S", "-c", script)
    result = report(data)
    assert not any(result["lost"].values())
    assert sum(part["count"] for part in result["critical_path"]
               if part["woken_by"] == "unknown") < 10
    assert sum(part["count"] for part in result["critical_path"]) > 5000


@contextlib.contextmanager
def quota(percent):
    """Yields a command prefix that runs under a CPU quota, and the cgroup's folder."""
    root = Path("/sys/fs/cgroup")
    is_v1 = (root / "cpu" / "cpu.cfs_quota_us").exists()
    folder = (root / "cpu" if is_v1 else root) / f"callboard-quota-{os.getpid()}"
    folder.mkdir()
    try:
        limit = folder / ("cpu.cfs_quota_us" if is_v1 else "cpu.max")
        if not limit.exists():
            pytest.skip("cgroups have no CPU controller here")
        limit.write_text(f"{percent * 1000}")
        yield ["sh", "-c", f'echo $$ >{folder}/cgroup.procs; exec "$@"', "sh"], folder
    finally:
        remove_cgroup(folder)


def test_a_quota_is_named_with_the_time_that_the_kernel_counts(data):
    with quota(5) as (prefix, folder):
        record(data, *prefix, workload("waits/starved.c"), 70)
        assert_throttled_as_counted(data, (folder / "cpu.stat").read_text())
    cause = report(data)["causes"][0]
    assert cause["kind"] == "throttled" and "compute" in cause["frames"]
    assert "used up its CPU quota" in top_cause(data)


def test_a_busy_cpu_is_not_a_quota(data):
    program = workload("waits/starved.c")
    cpu = min(os.sched_getaffinity(0))
    with quota(400) as (prefix, _):
        record(data, *prefix, "taskset", "-c", cpu, "sh", "-c",
               f"for i in 1 2 3 4; do {program} 60 & done; wait")
    cause = report(data)["causes"][0]
    assert cause["kind"] == "no_cpu" and "behind the recorded threads" in cause["details"]
    assert throttled_ns(data) == 0


def test_a_busy_neighbour_is_not_the_recorded_threads(data):
    on_one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    with background([*on_one_cpu, "sh", "-c", "while :; do :; done"]):
        record(data, *on_one_cpu, "nice", "-n", "5", workload("waits/starved.c"), 60)
    cause = report(data)["causes"][0]
    assert (cause["kind"], cause["details"]) == ("no_cpu", "")


def test_a_major_fault_names_its_file(data, file_on_disk):
    record(data, workload("waits/starved.c"), file_on_disk)
    faults = [cause for cause in report(data)["causes"] if cause["on"] == str(file_on_disk)
              and cause["kind"] == "major_fault"]
    assert "look_up" in faults[0]["frames"]
    assert faults[0]["time_ns"] > 0.8 * report(data)["time"]["blocked_outside_ns"]
    assert f"major page faults on {file_on_disk}" in " ".join(first_screen(data).split())


def elapsed_ns(data):
    first = report(data, "--by", "process")["processes"]
    first = min(first, key=lambda process: process["start_ns"])
    return first["end_ns"] - first["start_ns"]


@pytest.mark.needs("make", "gcc")
def test_the_step_that_holds_up_a_parallel_build(data, tmp_path):
    def source(functions):
        return "".join(f"int f{i}(int *v) {{ int s = 0; for (int k = 0; k < v[0]; k++) "
                       f"s += v[k] * {i} % (k + 1); return s; }}\n" for i in range(functions))

    units = [f"unit{i}" for i in range(6)]
    for unit in units:
        (tmp_path / f"{unit}.c").write_text(source(30))
    (tmp_path / "grammar.txt").write_text(source(150))
    (tmp_path / "Makefile").write_text(
        "CFLAGS = -O2 -Wall -fno-strict-aliasing -DNDEBUG -MMD -MP\n"
        f"all.a: {'.o '.join(units)}.o parser.o\n\tar rc $@ $^\n"
        "parser.c: grammar.txt\n\tsleep 0.3; cp $< $@\n")
    record(data, "make", "-j", "CC=gcc", cwd=tmp_path, env={"PATH": os.environ["PATH"]})

    result = report(data)
    path = result["critical_path"]
    assert sum(part["time_ns"] for part in path) == elapsed_ns(data)
    commands = list(dict.fromkeys(part["command"] for part in path))
    assert not [command for command in commands if command.startswith("cc1") and "unit" in command]
    assert commands.index("sleep 0.3") < commands.index("cc1 … parser.c") < \
        [part.startswith("ar ") for part in commands].index(True)
    assert "cc1 … parser.c" in [cause["on"] for cause in result["causes"][:3]]
    screen = first_screen(data)
    assert "cc1 … parser.c" in screen and "from make > gcc" in screen
    assert "cc1 … parser.c" in callboard("report", "-i", data, "--by", "path").stdout


def test_the_path_ends_in_the_thread_that_exits(data):
    """The other thread dies last, and is busy, but nothing waits for it."""
    script = ("import hashlib, os, threading, time\n"
              "work = 'sha1', b'', b'', 10**9\n"
              "threading.Thread(target=hashlib.pbkdf2_hmac, args=work).start()\n"
              "time.sleep(0.4)\n"
              "os._exit(0)\n")
    record(data, "sh", "-c", '/usr/bin/python3 -S -c "$0"; true', script)
    path = report(data)["critical_path"]
    assert sum(part["time_ns"] for part in path) == elapsed_ns(data)
    assert sum(part["time_ns"] for part in path if part["woken_by"] == "timer") > 0.35e9


def test_the_path_goes_through_a_join_that_never_ended(data):
    record(data, "timeout", "1", workload("crossed_locks.c"), status=124)
    longest = max(report(data)["critical_path"], key=lambda part: part["time_ns"])
    assert "transfer" in longest["frames"]


def test_a_helper_that_is_killed_at_the_end_is_not_on_the_path(data):
    record(data, "sh", "-c", "sleep 100 & sleep 0.5; kill $!; wait")
    blocked = [part for part in report(data)["critical_path"] if part["woken_by"] == "timer"]
    assert [part["command"] for part in blocked] == ["sleep 0.5"]


@pytest.mark.needs("perl")
def test_a_process_is_shown_by_its_title_and_keeps_its_arguments(data):
    script = 'if (!fork) { $0 = "shop: worker 3"; sleep 1; exit } wait'
    record(data, "perl", "-e", script)
    processes = report(data, "--by", "process")["processes"]
    assert {(row["title"], row["argv"][2]) for row in processes} == \
        {(None, script), ("shop: worker 3", script)}
    assert "shop: worker 3" in first_screen(data).partition("\nWhat ")[2]
