"""The operations of io_uring and aio, against fio's counts and a workload with known ones."""

import json
import re
import socket
import time
from threading import Thread

import pytest

from attaching import background, recording
from causes import FIRST, leading, top_cause
from fio_jobs import ENGINES, assert_equals_fio, fio_command
from harness import callboard, record, report, run, workload


@pytest.fixture(scope="module")
def program():
    path = workload("operations.c", "-luring")
    if run(path, "nothing", status=None).returncode == 77:
        pytest.skip("io_uring is turned off here")
    return path


def operations(data, *flags):
    lines = callboard("trace", "-i", data, "--json", "--events", *flags).stdout.splitlines()
    return sorted((line for line in map(json.loads, lines) if "operation" in line),
                  key=lambda line: line["start_ns"])


def brief(operation):
    """Such as "read table = 7"."""
    on = operation.get("path") or operation.get("fd_name", "").split("/")[-1].split(":")[0]
    result = operation.get("errno", operation["ret"])
    return " ".join(filter(None, (operation["operation"], on, f"= {result}")))


@pytest.mark.needs("fio")
@pytest.mark.parametrize("engine", ENGINES)
def test_counts_and_bytes_equal_fios(data, tmp_path, program, engine):
    path = tmp_path / "file"
    path.write_bytes(bytes(4 << 20))
    output = record(data, *fio_command(engine, path, "4m")).stdout
    result = report(data)
    job = assert_equals_fio(result, output, path, engine)
    file, = (row for row in result["files"] if row["name"] == str(path))
    assert (file["bytes_read"], file["bytes_written"]) == (job["read"]["io_bytes"],
                                                           job["write"]["io_bytes"])
    # fio's clock starts before the submission, and stops after it has seen the completion.
    ours_ns = sum(row["total_ns"] for row in result["operations"])
    assert 0 < ours_ns <= 1.02 * sum(job[way]["lat_ns"]["mean"] * job[way]["total_ios"]
                                     for way in ("read", "write"))
    assert any(line.get("on_worker") for line in operations(data)) or engine != "workers"


@pytest.mark.needs("fio")
@pytest.mark.parametrize("flags", ["--ioengine=io_uring", "--ioengine=libaio --thread"])
def test_fios_file_leads_the_first_screen(data, tmp_path, program, flags):
    """Its first process only sleeps and looks whether the job is done."""
    if run("stat", "-f", "-c", "%T", tmp_path).stdout.strip() == "tmpfs":
        pytest.skip("the temporary folder is not on a disk")
    path = tmp_path / "file"
    path.write_bytes(bytes(8 << 20))
    record(data, *FIRST, *f"fio --name=job --filename={path} --rw=randread --direct=1 "
           f"--time_based --runtime=1500ms {flags}".split())
    assert leading(report(data))["on"] == str(path)
    assert re.search(r"[\d,]+ operations, median .* read", top_cause(data))


@pytest.mark.parametrize("scene, expected", [
    ("linked", ["write journal = 100", "fsync journal = 0", "read = EBADF",
                "read journal = ECANCELED"]),
    ("fixed", ["read registered = 7", "openat opened = 0", "read = 9"]),
    ("paths", ["statx /no/such/file = ENOENT"]),
    ("silent", ["write quiet = None", "nop = 0"]),
    pytest.param("overflow", [f"read zero = {size}" for size in range(1, 41)],
                 marks=pytest.mark.core),
    pytest.param("aio", ["pwrite table = 10", "pwrite table = 11"], marks=pytest.mark.core),
])
def test_each_operation_with_its_file_result_and_stack(data, tmp_path, program, scene, expected):
    record(data, program, scene, cwd=tmp_path)
    found = operations(data)
    assert list(map(brief, found)) == expected
    assert all(line["stack_complete"] and scene in line["stack"] for line in found)


@pytest.mark.core
def test_a_multishot_operation_has_a_line_for_each_result(data, program):
    record(data, program, "multishot")
    found = operations(data)
    accepts = [line for line in found if line["operation"] == "accept"]
    assert [line["ret"] is not None and line["ret"] > 0 for line in accepts] == 3 * [True] + [False]
    assert all(line["multishot"] for line in accepts) and accepts[-1]["unfinished"]
    assert [brief(line) for line in found if line not in accepts] == 3 * ["send_zc tcp = 10"]


def test_an_operation_that_the_kernel_refuses_at_once(data, program):
    record(data, program, "refused")
    last = operations(data)[-1]
    assert brief(last) == "fsync = EINVAL" and last["submission_not_seen"]
    assert last["duration_ns"] is None


@pytest.mark.parametrize("flags, expected", [
    (["--failed"], ["read = EBADF", "read journal = ECANCELED"]),
    (["-P", "journal"], ["write journal = 100", "fsync journal = 0", "read journal = ECANCELED"]),
    (["--slower-than", "1h"], []),
    (["-e", "openat"], []),
])
def test_filters_agree_while_recording_and_reading(data, tmp_path, program, flags, expected):
    flags = [tmp_path / flag if flag == "journal" else flag for flag in flags]
    record(data, program, "linked", cwd=tmp_path)
    assert list(map(brief, operations(data, *flags))) == expected
    record(data, program, "linked", cwd=tmp_path, flags=flags)
    assert list(map(brief, operations(data))) == expected


def test_a_wait_for_an_operation_is_a_cause_and_counts_once(data, tmp_path, program):
    def answer_late():
        with listener.accept()[0] as connection:
            time.sleep(0.6)
            connection.send(b"late")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=answer_late, daemon=True).start()
        record(data, program, "slow_peer", input=str(listener.getsockname()[1]))
    result = report(data, "--by", "thread")
    receive, = result["operations"]
    assert receive["total_ns"] > 0.3e9 and "slow_peer" in receive["frames"]
    assert any(cause["kind"] == "peer" and cause["on"] == receive["on"].split("->")[1]
               and cause["time_ns"] > 0.3e9 for cause in result["causes"])
    for thread in result["threads"]:
        assert thread["wall_ns"] <= thread["end_ns"] - thread["start_ns"]
    assert "io_uring:recv" in callboard("report", "-i", data).stdout
    assert "io_uring:recv" in callboard("report", "-i", data, "--by", "file").stdout

    def export(*flags):
        return callboard("export", "-i", data, "-o", "-", *flags).stdout

    assert export("-f", "folded", "--weight", "operations").endswith(
        f";io_uring:recv {receive['total_ns']}\n")
    assert "io_uring:recv" not in export("-f", "folded")
    begin, end = (event for event in json.loads(export("-f", "trace-event"))["traceEvents"]
                  if event.get("cat") == "operation")
    assert round((end["ts"] - begin["ts"]) * 1000) == pytest.approx(receive["total_ns"], abs=2)
    assert begin["args"] == {"on": receive["on"], "ret": 4}


@pytest.mark.needs("go", "perf")
def test_other_tools_read_them(data, tmp_path, program):
    record(data, program, "overflow")
    events = run("perf", "script", "-i", data, "-G", "-F", "event").stdout
    assert events.count("callboard:operation") == 40
    callboard("export", "-i", data, "-f", "pprof", "-o", tmp_path / "profile")
    top = run("go", "tool", "pprof", "-top", "-sample_index=operations", tmp_path / "profile")
    assert any("100%" in line and "io_uring:read" in line for line in top.stdout.splitlines())


def test_json_has_them_only_with_events(data, tmp_path, program):
    assert f"io_uring:write(<{tmp_path}/journal>" in callboard("trace", program, "linked",
                                                               cwd=tmp_path).stdout
    done = callboard("trace", "--json", program, "linked", cwd=tmp_path)
    assert all("syscall" in json.loads(line) for line in done.stdout.splitlines())
    assert "--events" in done.stderr


def test_an_outsiders_operations_stay_out(data, program):
    with background(["sleep", "100"]) as inside, recording(data, "-p", inside.pid):
        run(program, "ring", 320)
    assert not operations(data)


def test_kept_and_lost_cover_a_storm(data, program):
    count = 64_000
    record(data, program, "ring", count, flags=["--buffer-size", "16K"])
    result = report(data)
    whole = sum(row["bytes_read"] for row in result["operations"])
    assert result["lost"]["operations"] and whole <= count <= whole + result["lost"]["operations"]
