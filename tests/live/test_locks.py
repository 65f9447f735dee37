"""Locks by name, with their waiters and holders; and deadlocks."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from attaching import background, recording
from conda import conda_program
from containers import wait_until
from harness import BUILD, WORKLOADS, callboard, record, report, run, workload
from jit import JDKS, java
from servers import postgres
from waking import first_screen

SOURCES = WORKLOADS / "waits"
PYTHON = "/usr/bin/python3"


def functions(result, row):
    """Of a row's stack, inlined ones too."""
    return " ".join(place["function"] for index in row["frame_ids"]
                    for place in result["frame_table"][index]["locations"])


def real_locks(result):
    """Not those of the C library or of a runtime, which threads meet in passing."""
    return {lock["name"]: lock for lock in result["locks"]
            if lock["time_ns"] > result["locks"][0]["time_ns"] / 10}


def time_under(result, parties, function):
    return sum(party["time_ns"] for party in parties if function in functions(result, party))


def lock_causes(result):
    return {cause["on"]: cause for cause in result["causes"] + result["other_causes"]
            if cause["kind"] == "lock"}


@pytest.mark.parametrize("mode, name, kind", [
    pytest.param("mutex", "inventory", "mutex", marks=pytest.mark.core),
    ("member", "cache+0x20", "mutex"), ("rwlock", "routes", "read-write lock"),
    ("flock", None, "file lock"), ("posix", None, "file lock"), ("ofd", None, "file lock"),
    ("polled", None, "file lock"), ("semaphore", "semaphore at 0x", "semaphore"),
    ("sysv", "semaphore set ", "semaphore")])
def test_a_lock_has_its_name_its_waiters_and_its_holders(data, tmp_path, mode, name, kind):
    path = tmp_path / "shop.lock"
    in_processes = kind in ("file lock", "semaphore")
    record(data, workload("waits/locks.c"), mode, *([path] if in_processes else []))
    result = report(data)
    lock, = real_locks(result).values()
    assert lock["name"].startswith(name or str(path)) and lock["kind"] == kind
    assert time_under(result, lock["waiters"], "sell") > lock["time_ns"] / 2
    # restock() holds it for 10 ms at a time, with three threads behind it.
    assert time_under(result, lock["holders"], "restock") > 150e6
    assert sum(holder["time_ns"] for holder in lock["holders"]) <= lock["time_ns"]
    assert not result["deadlocks"]
    assert {"sell", "restock"} & set(functions(result, lock_causes(result)[lock["name"]]["by"])
                                     .split())
    assert re.search(re.escape(lock["name"][-30:]) + r".* held by .*(sell|restock) \(locks.c",
                     " ".join(first_screen(data).split()))


@pytest.mark.parametrize("mode, name", [("mutex", "inventory"), ("flock", "shop.lock")])
def test_a_sampled_recording_has_locks_and_holders(data, tmp_path, mode, name):
    record(data, workload("waits/locks.c"), mode, *([tmp_path / name] if mode == "flock" else []),
           flags=["--sampled"])
    result = report(data)
    lock, = real_locks(result).values()
    assert lock["name"].endswith(name) and lock["count"] is None
    assert time_under(result, lock["holders"], "restock") > 100e6
    assert "--sampled" in callboard("report", "-i", data, "--by", "path").stdout


def test_each_holder_is_blamed_for_its_own_share(data):
    """A waiter's predecessor is mostly sell(), but restock() holds the lock five times as long."""
    record(data, workload("waits/locks.c"), "mutex")
    result = report(data)
    held = {function: time_under(result, result["locks"][0]["holders"], function) /
            sum(row["count"] for row in result["locks"][0]["holders"]
                if function in functions(result, row)) for function in ("restock", "sell")}
    assert held["restock"] > 1.3 * held["sell"]


@pytest.mark.parametrize("mode, kind", [("mutex", "mutex"), ("rwlock", "read-write lock")])
def test_a_static_program_without_symbols(data, mode, kind):
    record(data, workload("waits/locks.c", "-static", "-s", name="stripped_locks"), mode)
    result = report(data)
    assert {(lock["kind"], lock["name"]) for lock in real_locks(result).values()} == \
        {(kind, f"{kind} at {result['locks'][0]['address']}")}
    assert result["locks"][0]["holders"][0]["frames"]


@pytest.mark.needs("g++")
def test_cpp(data):
    record(data, workload("waits/locks.cpp", name="cpp_locks"))
    assert {name: lock["kind"] for name, lock in real_locks(report(data)).items()} == \
        {"shop::inventory": "mutex", "shop::routes": "read-write lock"}


@pytest.mark.needs("rustc", "strip")
def test_rust_with_and_without_symbols(data, tmp_path):
    program = tmp_path / "locks"
    run("rustc", "-O", "-g", SOURCES / "locks.rs", "-o", program)
    record(data, program)
    result = report(data)
    locks = real_locks(result)
    assert {name.split("+")[0]: lock["kind"] for name, lock in locks.items()} == \
        {"locks::INVENTORY": "mutex", "locks::ROUTES": "read-write lock"}
    for name, lock in locks.items():
        waiter = "restock" if "INVENTORY" in name else "reroute"
        assert time_under(result, lock["waiters"][:1], waiter) > 0.9 * lock["time_ns"]
    run("strip", program)
    record(data, program)
    assert [lock["kind"] for lock in real_locks(report(data)).values()] == ["mutex"]


def test_pythons_gil_and_who_held_it(data):
    record(data, PYTHON, SOURCES / "locks.py", "score")
    result = report(data)
    assert list(real_locks(result)) == ["GIL"]
    gil = result["locks"][0]
    assert time_under(result, gil["holders"], "score") > gil["time_ns"] / 2
    assert "score" in functions(result, lock_causes(result)["GIL"]["by"])
    assert "GIL" in first_screen(data) and "_worker" not in first_screen(data).split("GIL")[0]


def python_lock_names(data):
    """But for the GIL, and the real lock in a queue or an event, on which threads may collide."""
    return {lock["name"] for lock in report(data)["locks"]} - {
        "GIL", "threading lock in Condition._acquire_restore",
        "threading lock in Condition.__enter__"}


@pytest.mark.parametrize("version", ["debian", "3.13", "3.14t"])
def test_a_python_lock_is_one_and_queues_and_events_are_not(data, version):
    python = PYTHON if version == "debian" else conda_program(f"python{version}", "python3")
    record(data, python, SOURCES / "locks.py", "post")
    assert python_lock_names(data) == {"threading lock in post"}


def test_a_lock_in_debian_13s_stripped_python(data):
    root = Path(os.environ.get("CALLBOARD_ROOTS", "/var/cache/callboard-tests/debian"), "trixie")
    if not (root / "usr/bin/python3").exists():
        pytest.skip("run `sudo make trixie`")
    record(data, "chroot", root, "python3", "-", "post", input=(SOURCES / "locks.py").read_text())
    assert python_lock_names(data) == {"threading lock in post"}


def java_locks(version, *words):
    classes = BUILD / "workloads" / "lock_classes"
    program = java(version)[0]
    if not (classes / "Locks.class").exists() or \
            (classes / "Locks.class").stat().st_mtime < (SOURCES / "Locks.java").stat().st_mtime:
        run("javac", "--release", "17", "-d", classes, SOURCES / "Locks.java")
    return [program, "-cp", str(classes), "Locks", *words]


@pytest.mark.parametrize("version", JDKS)
def test_javas_monitors_and_locks(data, version):
    record(data, *java_locks(version))
    result = report(data)
    locks = real_locks(result)
    assert len(locks) == 2
    for kind, method in ("monitor", "Locks.restock"), ("ReentrantLock", "Locks.post"):
        lock, = (lock for name, lock in locks.items()
                 if name.startswith(kind) and name.endswith(f" in {method}"))
        assert time_under(result, lock["holders"], method) > 0.8 * lock["time_ns"]
        assert lock["name"] in first_screen(data)


def test_a_postgresql_update_waits_for_anothers_row(data, tmp_path_factory):
    psycopg2 = pytest.importorskip("psycopg2")

    def session():
        cursor = psycopg2.connect(server.tcp).cursor()
        cursor.execute("select pg_backend_pid()")
        return cursor, cursor.fetchone()[0]

    with postgres(tmp_path_factory.mktemp("pg")) as server:
        holder, holder_pid = session()
        holder.execute("create table stock as select 1 as count; commit")
        with recording(data, "-p", server.process.pid, "--children"):
            waiter, waiter_pid = session()
            holder.execute("begin; update stock set count = 2")
            update = threading.Thread(target=waiter.execute, args=("update stock set count = 3",))
            update.start()
            time.sleep(1.4)  # past the timer with which PostgreSQL looks for deadlocks
            holder.execute("commit")
            update.join()
    result = report(data)
    lock = result["locks"][0]
    assert lock["kind"] == "row lock" and lock["time_ns"] > 1e9
    assert {row["pid"] for row in lock["waiters"]} == {waiter_pid}
    assert lock["waiters"][0]["command"].startswith("postgres: test postgres")
    assert {row["pid"] for row in lock["holders"]} == {holder_pid}
    assert sum(row["time_ns"] for row in lock["holders"]) == lock["time_ns"]
    cause = result["causes"][0]
    assert (cause["kind"], cause["on"], cause["by"]["pid"]) == ("lock", lock["name"], holder_pid)
    assert "row lock" in first_screen(data) and str(holder_pid) in first_screen(data)


def test_a_file_that_is_locked_outside_the_scope(data, tmp_path):
    path = tmp_path / "cron.lock"
    with background(["flock", path, "sh", "-c", "echo; read line"], stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with background([sys.executable, "-c", "import fcntl, sys; "
                         "fcntl.flock(open(sys.argv[1]), fcntl.LOCK_EX)", path]) as waiter:
            wait_until(lambda: f" {waiter.pid} " in Path("/proc/locks").read_text(), "the wait")
            with recording(data, "-p", waiter.pid, ends_itself=True):
                holder.stdin.close()
    lock = report(data)["locks"][0]
    assert (lock["name"], lock["holders"], lock["held_outside_ns"]) == \
        (str(path), [], lock["time_ns"])


@pytest.mark.needs("sqlite3")
def test_sqlite_polls_for_a_database_that_another_process_has_locked(data, tmp_path):
    script = """
        sqlite3 shop.db 'create table stock(count)' 'begin immediate' \
            '.shell touch held; sleep 0.6' commit &
        until [ -e held ]; do sleep 0.01; done
        sqlite3 shop.db '.timeout 60000' 'insert into stock values(1)'"""
    record(data, "sh", "-c", script, cwd=tmp_path)
    lock = report(data)["locks"][0]
    assert lock["name"] == str(tmp_path / "shop.db")
    assert "sqlite3_step" in lock["waiters"][0]["frames"]
    assert lock["holders"][0]["pid"] != lock["waiters"][0]["pid"]
    assert lock["holders"][0]["time_ns"] > lock["time_ns"] / 2


def waiting_threads(pid):
    return sum("futex" in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/wchan"))


def attach_when_stuck(data, command, threads, seconds=0.7, pid_of=lambda process: process.pid):
    with background(list(map(str, command))) as process:
        wait_until(lambda: pid_of(process) and waiting_threads(pid_of(process)) >= threads,
                   "the threads to block")
        callboard("record", "-o", data, "-p", pid_of(process), "--duration", f"{seconds}s")
    return report(data)


def assert_crossed(data):
    result = report(data)
    deadlock, = result["deadlocks"]
    first, second = deadlock["threads"]
    assert deadlock["kind"] == "cycle"
    assert (first["by"]["tid"], second["by"]["tid"]) == (second["tid"], first["tid"])
    assert {(row["lock"], "transfer" in row["frames"]) for row in (first, second)} == \
        {("ledger", True), ("accounts", False)}
    screen = first_screen(data)
    assert screen.index("Deadlock") < screen.index("\nWhat ")
    assert "holds mutex accounts and waits for mutex ledger" in screen


@pytest.mark.core
def test_a_deadlock_from_before_we_attached(data):
    attach_when_stuck(data, [workload("crossed_locks.c")], 3, 0.3)
    assert_crossed(data)


def test_a_deadlock_in_a_sampled_recording(data):
    record(data, "timeout", "1", workload("crossed_locks.c"), status=124, flags=["--sampled"])
    assert_crossed(data)


def test_a_deadlock_in_another_pid_namespace(data):
    def child(process):
        return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()

    attach_when_stuck(data, ["unshare", "--pid", "--kill-child", workload("crossed_locks.c")], 3,
                      0.3, child)
    assert_crossed(data)


def test_a_deadlock_that_a_signal_ends(data):
    record(data, "timeout", "1", workload("crossed_locks.c"), status=124)
    assert_crossed(data)


def test_a_deadlock_from_before_a_flight_recorders_window(data, tmp_path):
    with background([workload("crossed_locks.c")]) as process:
        with recording(data, "-p", process.pid, "--last", "300ms") as recorder:
            time.sleep(1.2)
            recorder.send_signal(signal.SIGUSR2)
            wait_until(lambda: [path for path in tmp_path.glob("perf*2*")], "the dated file")
    assert_crossed(next(tmp_path.glob("perf*2*")))


@pytest.mark.parametrize("mode, kind, locks", [
    ("self", "cycle", ["inventory"]), ("join", "cycle", ["", "inventory"]),
    ("rwlock", "cycle", ["inventory", "routes"]), ("abandoned", "abandoned", ["inventory"])])
def test_other_deadlocks(data, mode, kind, locks):
    record(data, "timeout", "1", workload("waits/locks.c"), f"hang_{mode}", status=124)
    deadlock, = report(data)["deadlocks"]
    assert (deadlock["kind"], sorted(row["lock"] or "" for row in deadlock["threads"])) == \
        (kind, locks)


def test_a_slow_holder_is_no_deadlock_and_is_shown_where_it_is(data):
    result = attach_when_stuck(data, [workload("waits/locks.c"), "hang_slow"], 4)
    assert not result["deadlocks"]
    holder, = result["locks"][0]["holders"]
    assert "sleep" in functions(result, holder) and holder["tid"] == holder["pid"]


def test_a_deadlock_on_files(data, tmp_path):
    script = ("import fcntl, os\n"
              "ready = os.pipe(), os.pipe()\n"
              "side = bool(os.fork())\n"
              "files = [open(name, 'w') for name in 'ab']\n"
              "fcntl.flock(files[side], fcntl.LOCK_EX)\n"
              "os.write(ready[side][1], b'x'), os.read(ready[not side][0], 1)\n"
              "fcntl.flock(files[not side], fcntl.LOCK_EX)\n")
    record(data, "timeout", "1", PYTHON, "-S", "-c", script, status=124, cwd=tmp_path)
    deadlock, = report(data)["deadlocks"]
    assert sorted(row["lock"] for row in deadlock["threads"]) == [f"{tmp_path}/{x}" for x in "ab"]


@pytest.mark.parametrize("language", ["python", "java"])
def test_locks_without_owners_give_a_probable_deadlock(data, language):
    command = [PYTHON, SOURCES / "locks.py", "cross"] if language == "python" \
        else java_locks("system", "cross")
    with background(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        callboard("record", "-o", data, "-p", process.pid, "--duration", "1.2s")
    deadlock, = report(data)["deadlocks"]
    assert deadlock["kind"] == "suspected"
    assert [row["lock"].endswith("cross") for row in deadlock["threads"]] == [True, True]
    assert "Deadlock, probably" in first_screen(data)
