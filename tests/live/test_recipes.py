"""The stories of docs/recipes.md."""

import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import CALLBOARD, callboard, record, report, workload


def section(data, title, *flags):
    """The paragraph of the text report that begins with `title`."""
    text = callboard("report", "-i", data, *flags).stdout
    found = [part for part in text.split("\n\n") if part.startswith(title)]
    assert found, text
    return found[0]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.needs("redis-check-rdb")
def test_redis_that_syncs_every_write(data, tmp_path):
    # The one binary is the server when it has the server's name.
    server = shutil.copy(shutil.which("redis-check-rdb"), tmp_path / "redis-server")
    recorder = subprocess.Popen(
        [CALLBOARD, "record", "-o", data, "--", server, "--port", "0", "--unixsocket", "r.sock",
         "--save", "", "--appendonly", "yes", "--appendfsync", "always"],
        cwd=tmp_path, stdout=subprocess.DEVNULL)
    try:
        with socket.socket(socket.AF_UNIX) as client:
            wait_until(lambda: client.connect_ex(str(tmp_path / "r.sock")) == 0)
            for _ in range(300):
                client.sendall(b"SET key value\r\n")
                assert client.recv(64) == b"+OK\r\n"
            time.sleep(0.3)
            client.sendall(b"SHUTDOWN NOSAVE\r\n")
            assert recorder.wait(60) == 0
    finally:
        recorder.terminate()
    # Without the flag it comes first only where the disk is slow.
    answer = section(data, "Where the time went", "-e", "fdatasync")
    assert re.search(r"fdatasync\s.*appendonly\.aof", answer, re.S)
    assert re.search(r"aeMain\s.*beforeSleep\s.*flushAppendOnlyFile", answer, re.S)
    assert "epoll_wait" in section(data, "Waiting for work")


def test_a_python_start_up_full_of_failed_lookups(data, tmp_path):
    absent = ":".join(f"{tmp_path}/gone/{number}" for number in range(200))
    record(data, "/usr/bin/python3", "-B", "-c", "import json, argparse",
           env={"PYTHONPATH": absent})
    first_row, first_place = section(data, "Failed calls").splitlines()[2:4]
    assert re.search(r"ENOENT +(newfstatat|stat|statx)$", first_row)
    assert f"on {tmp_path}/gone/" in first_place and "199 more there" in first_place
    failures = [row for row in report(data)["failures"] if row["path"] == f"{tmp_path}/gone/7"]
    assert failures and all(row["errno"] == "ENOENT" for row in failures)
    assert all("Py_BytesMain" in row["frames"] for row in failures)


def test_a_deadlocked_process(data):
    def states():
        return [(task / "stat").read_text().split()[2]
                for task in Path(f"/proc/{process.pid}/task").iterdir()]

    process = subprocess.Popen([workload("crossed_locks.c")])
    try:
        wait_until(lambda: states() == states() == ["S"] * 3)
        callboard("record", "-o", data, "-p", process.pid, "--duration", "300ms")
    finally:
        process.kill()
        process.wait()
    answer = section(data, "Calls that never returned")
    for function in ("transfer", "audit"):
        assert re.search(rf"futex +0x\w+.*\n +{function} \(crossed_locks.c:\d+\) > \w*mutex_lock",
                         answer)
    calls = report(data)["open_calls"]
    assert sorted(call["is_waiting_for_work"] for call in calls) == [False, False, True]
    assert len({call["on"] for call in calls}) == 3


def test_a_parallel_make_with_a_planted_sleep(data, tmp_path):
    (tmp_path / "Makefile").write_text(
        "all: a.o b.o c.o ;\n"
        "%.o:\n\techo 'int $*;' | gcc -xc -c - -o $@\n"
        "b.o: stamp\n"
        "stamp:\n\tsleep 1.5 && touch $@\n")
    record(data, "make", "-j2", "-s", "-C", tmp_path, env={"PATH": "/usr/bin:/bin"})
    assert re.search(r"clock_nanosleep\n +sleep: ", section(data, "Where the time went"))
    assert "wait4" in section(data, "Waiting for work")

    tree = section(data, "Own time", "--by", "process")
    columns = [len(re.search(rf"^(.*\d  +){command}", tree, re.M)[1])
               for command in ("make -j2", "/bin/sh -c sleep", r"sleep 1\.5")]
    assert columns == [columns[0], columns[0] + 2, columns[0] + 4]
    processes = {tuple(row["argv"]): row for row in report(data, "--by", "process")["processes"]}
    sleeper = processes["sleep", "1.5"]
    assert sleeper["wall_ns"] - sleeper["waiting_ns"] >= 1.5e9
    assert processes["/bin/sh", "-c", "sleep 1.5 && touch stamp"]["waiting_ns"] >= 1e9


def test_a_deadlocked_command_that_was_killed(data):
    record(data, "timeout", "2", workload("crossed_locks.c"), status=124)
    answer = section(data, "Calls that never returned")
    assert "transfer" in answer and "audit" in answer
