"""The stories of docs/recipes.md."""

import re
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from containers import wait_until
from harness import CALLBOARD, ROOT, callboard, record, report, workload

SHOP = ROOT / "examples" / "shop.py"


def section(data, title, *flags):
    """The paragraph of the text report that begins with `title`."""
    text = callboard("report", "-i", data, *flags).stdout
    found = [part for part in text.split("\n\n") if part.startswith(title)]
    assert found, text
    return found[0]


@contextmanager
def running(*command):
    """Yields the process and the first line of its messages."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stderr.readline()
        finally:
            process.terminate()


@pytest.fixture
def shop():
    """The example service, with customers."""
    with running(SHOP.with_name("run_shop.py")) as (_, line):
        pid, _, prices, payments = re.findall(r"\d+", line)
        yield SimpleNamespace(pid=pid, prices=f"127.0.0.1:{prices}",
                              payments=f"127.0.0.1:{payments}")


def frame(function, code):
    """How a report shows the line of the shop that has `code`."""
    line, = (number for number, text in enumerate(SHOP.read_text().splitlines(), 1) if code in text)
    return f"{function} (shop.py:{line})"


def test_a_slow_service_and_its_lock(shop, data):
    callboard("record", "-o", data, "-p", shop.pid, "--duration", "2s")
    causes = {row["on"]: row for row in report(data)["causes"]}
    assert "fetch_price" in causes[shop.prices]["frames"]
    assert "charge_card" in causes[shop.payments]["frames"]
    assert causes[shop.prices]["count"] > 4 * causes[shop.payments]["count"]

    loop, lock = frame("show_cart", "The first fault"), frame("checkout", "with stock_lock")
    answer = section(data, "What requests waited for", "--by", "cause")
    for place in loop, lock, frame("checkout", "The second fault"):
        assert place in answer
    locks = callboard("report", "-i", data, "--by", "lock").stdout
    assert re.search(rf"threading lock in checkout: .*\n(.+\n)*.* held by .*\n.*{re.escape(lock)}",
                     locks)
    # The pages quote these lines.
    assert loop in (ROOT / "README.md").read_text()
    assert all(place in (ROOT / "docs/recipes.md").read_text() for place in (loop, lock))


def test_a_flight_recorder_that_is_left_on(shop, data):
    def has_the_lock():
        count = len(list(data.parent.glob("*Z")))
        recorder.send_signal(signal.SIGUSR2)
        files = wait_until(lambda: sorted(data.parent.glob("*Z"))[count:], "a dated file")
        return any(row["on"] == "threading lock in checkout" and "checkout" in row["frames"]
                   for row in report(files[0])["causes"])

    with running(CALLBOARD, "record", "-o", data, "-p", shop.pid, "--sampled", "--last", "10m",
                 "--trigger", "killed") as (recorder, line):
        assert "recording" in line
        wait_until(has_the_lock, "the lock to show")
        assert recorder.poll() is None


def test_a_crash(data):
    record(data, workload("signals.c"), "crash", flags=["--last", "30s", "--trigger", "killed"],
           status=128 + signal.SIGSEGV)
    dated, = data.parent.glob("*Z")
    assert re.search(r"by SIGSEGV \(SEGV_MAPERR\) at address 0x48\n.* store_order \(signals.c:\d+",
                     section(dated, ""))
    lines = callboard("trace", "-i", dated).stdout
    assert re.search(r"clone3?\(.*--- SIGSEGV .* > store_order at", lines, re.S)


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
            wait_until(lambda: client.connect_ex(str(tmp_path / "r.sock")) == 0, "redis")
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
        wait_until(lambda: states() == states() == ["S"] * 3, "the deadlock")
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
