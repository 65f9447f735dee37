"""Other tools read our recordings, and we read perf's, with the same counts."""

import gzip
import json
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from conda import conda_program
from containers import wait_until
from harness import CALLBOARD, call_counts, callboard, record, report, run, stacks_of, workload
from perf_tools import dump, perf, perf_samples_by_event, perf_trace_counts, samples_by_event
from python_witness import WITNESS

pytestmark = pytest.mark.needs("perf")

ORDERS = "early 30\nnap 300\nfail 2\nlate 20\n"
SYSCALLS = "raw_syscalls:sys_enter,raw_syscalls:sys_exit"


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    path = tmp_path_factory.mktemp("viewers") / "perf.data"
    script = 'i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; "$0"; :'
    record(path, "sh", "-c", script, workload("eras.c"), input=ORDERS)
    return path


@pytest.fixture(scope="module")
def of_python(tmp_path_factory):
    path = tmp_path_factory.mktemp("viewers") / "perf.data"
    record(path, "/usr/bin/python3", WITNESS, "nap", "compute", "left")
    return path


def assert_equals_perf_trace(path):
    """perf trace counts exits, also a new thread's from clone, and has no names for new calls."""
    theirs = perf_trace_counts(path)
    counts = call_counts(report(path))
    assert theirs["getppid"] >= 50 and len(theirs) > 10
    for name in theirs.keys() - {"clone", "clone3", "vfork", "execve"}:
        assert counts[name] == theirs[name], name
    assert counts.keys() - theirs.keys() <= {"exit", "exit_group", "execve"}


def test_perf_script_agrees(ours):
    counts = perf_samples_by_event(ours)
    result = report(ours)
    assert counts == samples_by_event(ours)
    assert counts["raw_syscalls:sys_enter"] == sum(call_counts(result).values())
    assert counts["cpu-clock"] == result["samples"]["total"]
    assert len(re.findall(r"sys_enter.*\n.*getppid.*\n.* early\+", perf("script", ours))) == 30


def test_perf_report_agrees_and_shows_time_off_the_cpu(ours):
    text = perf("report", ours, "--stdio", "--no-children", "-g", "none", "-F", "period,sample,sym")
    tables = {re.search("event '(.*)'", part)[1]: re.findall(r"^ +(\d+) +(\d+) +\[.\] (\S+)", part,
                                                             re.M)
              for part in text.split("# Samples: ")[1:]}
    assert {event: sum(int(row[1]) for row in rows)
            for event, rows in tables.items()} == samples_by_event(ours)
    slept_ns = sum(int(row[0]) for row in tables["offcpu-time"] if "nanosleep" in row[2])
    assert 250e6 < slept_ns <= stacks_of(report(ours), "clock_nanosleep")[0]["total_ns"]


def test_perf_trace_agrees(ours):
    assert_equals_perf_trace(ours)


@pytest.mark.parametrize("fixture", ["ours", "of_python"])
def test_hotspot_agrees(fixture, request):
    ours = request.getfixturevalue(fixture)
    parser = next(Path("/usr/lib").glob("*/libexec/hotspot-perfparser"), None)
    if not parser:
        pytest.skip("hotspot is not installed")
    done = run(parser, "--input", ours, "--print-stats")
    stats = dict(line.split(": ") for line in done.stdout.splitlines())
    records = dump(ours, "--stats")["records"]
    assert (int(stats["samples"]), int(stats["mmaps"])) == (records["SAMPLE"], records["MMAP2"])
    assert stats["samples time violations"] == stats["mmaps time violations"] == "0"
    # It does not know this feature, and says so of perf's own files too.
    assert all("SAMPLE_TIME" in line for line in done.stderr.splitlines()), done.stderr


def test_samply_agrees_and_shows_time_off_the_cpu(ours, tmp_path):
    out = tmp_path / "profile.json.gz"
    done = run(conda_program("samply"), "import", ours, "--save-only", "-o", out)
    assert all(re.match("cmd line|event ", line) for line in done.stderr.splitlines()), done.stderr
    profile = json.loads(gzip.decompress(out.read_bytes()))
    markers, weight = Counter(), Counter()
    for thread in profile["threads"]:
        strings = profile.get("shared", thread)["stringArray"]
        markers.update(strings[index] for index in thread["markers"]["name"])
        weight[thread["name"]] += sum(thread["samples"]["weight"])
    counts = samples_by_event(ours)
    for event in SYSCALLS.split(","):
        assert markers[event] == counts[event]
    # The waiter never computes: its samples stand for the 300 ms that it was blocked.
    assert weight["waiter"] >= 250


def test_samply_opens_a_recording_with_python_frames(of_python, tmp_path):
    out = tmp_path / "profile.json.gz"
    run(conda_program("samply"), "import", of_python, "--save-only", "-o", out)
    profile = json.loads(gzip.decompress(out.read_bytes()))
    assert sum(sum(thread["samples"]["weight"]) for thread in profile["threads"]) >= 400
    assert "[python]" in [library["name"] for library in profile["libs"]]


@pytest.mark.parametrize("flags", [["-z"], ["-o", "-"], ["-z", "-o", "-"]], ids="".join)
def test_perf_reads_pipe_mode_and_compression(data, flags):
    with data.open("wb") as stream:
        record(data, workload("eras.c"), flags=flags, input="early 5000\n", stdout=stream)
    assert perf_samples_by_event(data) == samples_by_event(data)
    assert perf("script", data, "-F", "event,trace").count("sys_exit") > 5000
    done = callboard("report", "--json", data)
    assert call_counts(json.loads(done.stdout))["getppid"] == 5000 and not done.stderr
    assert ("COMPRESSED" in dump(data, "--stats")["records"]) == ("-z" in flags)


def test_perf_weighs_sums_by_calls_and_by_time(data):
    record(data, workload("eras.c"), flags=["--summary"], input="early 5000\nnap 100\n")
    periods = Counter()
    for period, event in re.findall(r"(\d+) +(\S+):", perf("script", data, "-F", "event,period")):
        periods[event] += int(period)
    rows = report(data)["syscalls"]
    assert periods["callboard:sum"] + periods["raw_syscalls:sys_enter"] == sum(
        row["calls"] for row in rows)
    assert periods["callboard:sum"] and periods["callboard:sum_time"]
    assert periods["callboard:sum_time"] <= sum(row["total_ns"] for row in rows)


def perf_record(data, *flags, **options):
    return run("unshare", "-m", "perf", "record", "-m", "16M", "-o", data, *flags, "--",
               workload("eras.c"), input=ORDERS, **options)


def test_our_counts_of_perfs_syscalls_equal_perf_traces(data):
    perf_record(data, "-e", SYSCALLS)
    assert_equals_perf_trace(data)
    openat, = (row for row in report(data)["syscalls"] if row["name"] == "openat")
    assert openat["errors"] == 2


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_perfs_copies_of_stacks_are_unwound(data, flags):
    perf_record(data, "-e", SYSCALLS, "--call-graph", "dwarf", *flags)
    stacks = stacks_of(report(data), "getppid")
    assert {row["frames"][1]: row["calls"] for row in stacks} == {"early": 30, "late": 20}
    assert all(row["complete"] and row["frames"][-1] == "_start" for row in stacks)


def test_perfs_events_of_single_syscalls(data):
    perf_record(data, "-e", "syscalls:sys_*_getppid,syscalls:sys_*_openat")
    rows = {row["name"]: row for row in report(data)["syscalls"]}
    assert (len(rows), rows["getppid"]["calls"], rows["openat"]["errors"]) == (2, 50, 2)


def test_a_plain_profile_through_a_pipe():
    script = 'perf record -q -e cpu-clock -o - "$0" 1000000 1 2>/dev/null | "$1" report -i -'
    assert "getppid" in run("sh", "-c", script, workload("loop.c"), CALLBOARD).stdout


def test_the_file_of_a_killed_perf_is_read_and_repaired(data):
    tracefs = ["unshare", "-m", "sh", "-c",
               'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"]
    command = [*tracefs, "perf", "record", "-q", "-o", data, "--no-buffering", "-e", SYSCALLS, "--",
               workload("eras.c")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as recorder:
        recorder.stdin.write(b"early 50\n")
        recorder.stdin.flush()

        def has_the_calls():
            done = run(*tracefs, CALLBOARD, "report", "--json", data, status=None)
            return done.stdout and call_counts(json.loads(done.stdout)).get("getppid") == 50

        wait_until(has_the_calls, "perf to write the calls")
        recorder.send_signal(signal.SIGKILL)
    warning = run(*tracefs, CALLBOARD, "repair", "-i", data, "-o", data).stderr
    assert "offset 0x" in warning and "taken from this machine" in warning
    assert perf_trace_counts(data)["getppid"] == 50
