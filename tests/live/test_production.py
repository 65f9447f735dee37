"""The flight recorder, rotation, size limits, and a recording's fate when things go wrong."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from containers import wait_until
from harness import CALLBOARD, call_counts, callboard, record, report, run, stacks_of, workload
from perf_tools import dump, perf, perf_samples_by_event, samples_by_event

# So that the workload's bursts lose nothing, also on a busy machine.
ROOMY = ("--buffer-size", "128M")


class Session:
    """A recorder whose command, tests/workloads/eras.c, does what it is told."""

    def __init__(self, process, log, data):
        self.process, self.log, self.data = process, log, data

    def do(self, *lines):
        for line in lines:
            self.process.stdin.write(f"{line}\n")
            self.process.stdin.flush()
            assert self.process.stdout.readline() == "done\n", self.messages()

    def messages(self):
        if not self.log.closed:
            self.said = os.pread(self.log.fileno(), 1 << 20, 0).decode()
        return self.said

    def files(self):
        return sorted(self.data.parent.glob(f"{self.data.name}.2*Z"))

    def await_files(self, count):
        wait_until(lambda: len(self.files()) >= count, f"file {count}")
        return self.files()[count - 1]

    def ask_for_file(self):
        count = len(self.files())
        self.process.send_signal(signal.SIGUSR2)
        return self.await_files(count + 1)

    def end(self):
        self.process.stdin.close()
        status = self.process.wait(60)
        messages = self.messages()
        assert status == 0, messages


@contextmanager
def session(data, *flags):
    command = [CALLBOARD, "record", "-o", data, *ROOMY, *flags, "--", workload("eras.c")]
    with tempfile.TemporaryFile() as log, subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True) as one:
        try:
            yield Session(one, log, data)
        finally:
            one.kill()


def calls_by_caller(result):
    """Calls of getppid by the function above libc's stub, which must have a name."""
    counts = Counter()
    for row in stacks_of(result, "getppid"):
        counts[row["frames"][1]] += row["calls"]
    return counts


def callers(path):
    return calls_by_caller(report(path))


def warned_report(path):
    done = callboard("report", "-i", path, "--json")
    return json.loads(done.stdout), done.stderr


def assert_stands_alone(path):
    """It has what began before it: the threads' names, the command line and the open read."""
    result, warning = warned_report(path)
    assert not warning
    assert any("wait_forever" in row["frames"] for row in stacks_of(result, "read"))
    text = callboard("report", "-i", path, "--by", "process").stdout
    assert str(workload("eras.c")) in text
    assert re.search(r"waiter .*sys_enter.*\n(\t.*\n)*\t.* wait_forever", perf("script", path))
    assert perf_samples_by_event(path) == samples_by_event(path)


@pytest.mark.core
def test_last_drops_the_old_and_goes_on_after_a_request(data):
    with session(data, "--last", "2s", "-z") as recorder:
        recorder.do("early 1000", "nap 3300", "late 70", "early 5", "nap 200")
        asked = recorder.ask_for_file()
        recorder.do("late 3")
        recorder.end()
    assert callers(asked) == {"late": 70, "early": 5}
    assert report(asked)["duration_ns"] >= 2e9
    assert_stands_alone(asked)
    assert callers(data)["late"] >= 3
    assert recorder.files() == [asked]


def test_last_holds_everything_of_a_short_run_once(data):
    with session(data, "--last", "8s") as recorder:
        recorder.do("early 300", "nap 1200", "late 20", "crash 0")
        recorder.end()
    result = report(data)
    assert calls_by_caller(result) == {"early": 300, "late": 20}
    assert call_counts(result)["clock_nanosleep"] == 1
    assert [row["calls"] for row in stacks_of(result, "read")
            if "wait_forever" in row["frames"]] == [1]


def test_last_with_a_size(data):
    with session(data, "--last", "2M") as recorder:
        recorder.do("early 30000", "late 1000")
        recorder.end()
    assert 1.5 * 2**20 < data.stat().st_size < 2.1 * 2**20
    counts = callers(data)
    assert counts["late"] == 1000 and 0 < counts["early"] < 10000
    assert_stands_alone(data)


@pytest.mark.parametrize("trigger, cause, reason", [
    ("clock_nanosleep:slower-than=200ms", "nap 250", "clock_nanosleep took"),
    ("openat:errno=enotdir", "fail 1", "openat failed with ENOTDIR"),
    ("killed=segv", "crash 0", "was killed by SIGSEGV"),
])
def test_a_trigger_writes_one_file_in_its_interval(data, trigger, cause, reason):
    with session(data, "--last", "1m", "--trigger", trigger, "--trigger-interval", "1h") as one:
        one.do("early 10", cause)
        written = one.await_files(1)
        one.do("late 5", cause, cause)
        one.end()
    assert one.files() == [written]
    assert callers(written) == {"early": 10}
    assert callers(data) == {"early": 10, "late": 5}
    assert reason in one.messages() and "2 more triggers" in one.messages()


def trigger_of(path):
    return report(path)["trigger"]


@pytest.mark.core
def test_slow_then_dead(data):
    flags = "--trigger", "clock_nanosleep:slower-than=100ms", "--trigger", "killed"
    with session(data, "--last", "1m", *flags) as recorder:
        recorder.do("early 10", "nap 120")
        slow = recorder.await_files(1)
        recorder.do("nap 120", "late 5", "crash 0")
        dead = recorder.await_files(2)
        recorder.do("late 1", "crash 0")
        dead_again = recorder.await_files(3)
        recorder.end()
    assert re.match(r"clock_nanosleep took [\d.]+ m?s in thread \d+", trigger_of(slow))
    assert re.fullmatch(r"process \d+ was killed by SIGSEGV", trigger_of(dead))
    assert trigger_of(dead) in callboard("report", "-i", dead).stdout.split("\n\n")[0]
    assert [callers(path)["late"] for path in (slow, dead, dead_again)] == [0, 5, 6]
    assert "1 more trigger" in recorder.messages() and not trigger_of(data)


def test_a_crash_loop_has_every_death_without_repeating_the_whole_window(data):
    with session(data, "--last", "1M", "--trigger", "killed") as recorder:
        recorder.do("early 1000", "late 1000")
        for count in range(1, 6):
            recorder.do("crash 0")
            recorder.await_files(count)
        recorder.end()
    assert len({trigger_of(path) for path in recorder.files()}) == 5
    assert ["early" in callers(path) for path in recorder.files()] == [True] * 3 + [False] * 2
    assert_stands_alone(recorder.files()[-1])


def test_a_call_that_never_returns_fires_once(data):
    with session(data, "--last", "1m", "--trigger", "clock_nanosleep:slower-than=100ms",
                 "--trigger-interval", "1ms") as recorder:
        recorder.process.stdin.write("nap 1000000\n")
        recorder.process.stdin.flush()
        written = recorder.await_files(1)
        time.sleep(0.5)
        assert recorder.files() == [written]
        recorder.process.terminate()
        recorder.process.wait(60)
    assert "had not returned" in trigger_of(written)
    nap, = stacks_of(report(written), "clock_nanosleep")
    assert nap["unfinished"] == 1 and nap["total_ns"] > 100e6 and "main" in nap["frames"]


def test_a_file_covers_the_time_that_its_message_gives_also_when_nothing_happens(data):
    with session(data, "--last", "1s") as recorder:
        recorder.do("early 1")
        time.sleep(1.6)
        asked = recorder.ask_for_file()
        recorder.end()
    seconds = float(re.search(rf"the last (\S+) s, \S+ \w+, to {asked}", recorder.messages())[1])
    assert seconds >= 1 and report(asked)["duration_ns"] == pytest.approx(seconds * 1e9, abs=6e6)
    assert trigger_of(asked) == "SIGUSR2 asked for it"
    assert_stands_alone(asked)


@pytest.mark.parametrize("first, second", [("--rotate", "--rotate"), ("--rotate", "--last"),
                                           ("--last", "--last")])
def test_a_second_recorder_on_one_name_is_refused(data, first, second):
    with session(data, first, "1h") as recorder:
        recorder.do("early 3")
        done = record(data, "true", flags=[second, "1h"], status=125)
        assert f"another recorder is writing {data}" in done.stderr
        recorder.end()
    written, = data.parent.iterdir()
    assert callers(written) == {"early": 3}


def test_a_killed_recorder_leaves_its_name_free(data):
    with session(data, "--rotate", "1h") as recorder:
        recorder.do("early 1")
    record(data, "true", flags=["--rotate", "1h"])


def test_a_slow_hook_is_left_running_at_the_end(data, tmp_path):
    hook = tmp_path / "hook"
    hook.write_text("#!/bin/sh\nexec sleep 600\n")
    hook.chmod(0o755)
    with session(data, "--rotate", "1h", "--on-rotate", hook, "--duration", "300ms") as recorder:
        found = wait_until(lambda: re.search(r"still running \(pid (\d+)", recorder.messages()),
                           "the recorder to end")
        os.kill(int(found[1]), signal.SIGKILL)
        recorder.end()


def test_a_stalled_reader_is_given_up_at_the_end(data):
    os.mkfifo(data)
    reader = os.open(data, os.O_RDONLY | os.O_NONBLOCK)
    done = record(data, workload("eras.c"), input="early 50000\n", flags=["--duration", "1s"],
                  status=125, timeout=60)
    os.close(reader)
    assert "its reader has taken nothing for 5 s" in done.stderr


def test_triggers_that_do_not_match_write_nothing(data):
    flags = [word for trigger in ("clock_nanosleep:slower-than=1h", "errno=EXDEV", "killed=TERM",
                                  "getppid:failed") for word in ("--trigger", trigger)]
    with session(data, "--last", "1m", *flags) as recorder:
        recorder.do("nap 1", "fail 1", "crash 0", "early 1")
        recorder.end()
    assert not recorder.files()


@pytest.mark.core
def test_rotated_files_stand_alone_and_add_up(data):
    with session(data, "--rotate", "1M") as recorder:
        recorder.do("early 1", "nap 100", "early 9999", "late 5000")
        recorder.end()
    files = recorder.files()
    assert len(files) >= 4
    assert sorted(data.parent.iterdir()) == files
    assert all(path.stat().st_size < 1.1 * 2**20 for path in files)
    counts = sum(map(callers, files), Counter())
    # A call that is open at a cut is in two files, but its exit is in one.
    exits = Counter(row["fields"]["id"] for path in files for row in dump(path)["data"]
                    if row.get("event") == "raw_syscalls:sys_exit")
    assert max(exits.values()) == 15000
    assert counts["early"] >= 10000 and counts["late"] >= 5000 and len(counts) == 2
    assert_stands_alone(files[2])


def test_a_wait_across_files_is_shared_out(data):
    with session(data, "--rotate", "200ms") as recorder:
        started = time.monotonic_ns()
        recorder.do("nap 700")
        elapsed_ns = time.monotonic_ns() - started
        recorder.end()
    parts = [row["total_ns"] for path in recorder.files()
             for row in stacks_of(report(path), "clock_nanosleep")]
    assert len(parts) >= 2
    assert 700e6 <= sum(parts) <= elapsed_ns


def test_keep_and_on_rotate(data, tmp_path):
    hook = tmp_path / "ship it"
    hook.write_text(f'#!/bin/sh\n{CALLBOARD} dump --stats "$1" >"$1.stats" 2>&1\nexit 3\n')
    hook.chmod(0o755)
    with session(data, "--rotate", "1h", "--keep", "2", "--on-rotate", hook) as recorder:
        for count in (1, 2, 3):
            recorder.do(f"early {count}", "nap 200")
            recorder.process.send_signal(signal.SIGUSR2)
            wait_until(lambda: recorder.messages().count("status 3") == count, "the program")
        recorder.do("late 4")
        recorder.end()
    assert len(recorder.files()) == 2
    assert callers(recorder.files()[-1])["late"] == 4
    shipped = [path.read_text() for path in tmp_path.glob("*.stats")]
    assert len(shipped) == 4
    assert all("SAMPLE" in text and "warning" not in text for text in shipped)


def test_max_size_stops_cleanly_and_the_program_goes_on(data):
    with session(data, "--max-size", "1M") as recorder:
        recorder.do("early 20000")
        wait_until(lambda: "wrote" in recorder.messages(), "the recording to stop")
        recorder.do("late 1")
        recorder.end()
    assert 0.9 * 2**20 < data.stat().st_size <= 2**20
    assert "--max-size" in recorder.messages()
    assert list(callers(data)) == ["early"]
    assert_stands_alone(data)


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_a_killed_recorder_leaves_a_readable_file(data, flags):
    with session(data, *flags) as recorder:
        recorder.do("early 1234", "nap 1000")
        wait_until(lambda: call_counts(warned_report(data)[0]).get("getppid") == 1234, "the calls")
        recorder.process.kill()
        recorder.process.wait()
        recorder.do("late 1")
    result, warning = warned_report(data)
    assert calls_by_caller(result) == {"early": 1234}
    assert f"offset {data.stat().st_size:#x}" in warning and "died" in warning
    repaired = data.with_name("repaired")
    callboard("repair", "-i", data, "-o", repaired)
    assert perf("script", repaired).count(" early+") >= 1234
    assert_stands_alone(repaired)


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_a_full_disk_leaves_a_valid_file(data, tmp_path, flags):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=512K none "$0"; "$@"; code=$?; cp "$0"/* "$0"/..; exit $code'
    done = run("unshare", "-m", "sh", "-c", script, disk, CALLBOARD, "record", "-o",
               disk / data.name, *flags, "--", workload("eras.c"),
               input="early 100000\n" * (4 if flags else 1), status=125)
    assert f"{disk / data.name}: write: No space left on device" in done.stderr
    assert done.stdout.startswith("done\n")
    assert data.stat().st_size > 2**17
    result, warning = warned_report(data)
    assert not warning and call_counts(result)["getppid"] > 100
    assert perf_samples_by_event(data) == samples_by_event(data)


def test_a_file_cut_in_half_gives_its_first_half(data):
    record(data, workload("eras.c"), input="early 3000\nlate 7000\n", flags=ROOMY)
    size = data.stat().st_size // 2
    os.truncate(data, size)
    result, warning = warned_report(data)
    assert size - 1000 < int(re.search(r"offset (0x\w+)", warning)[1], 16) <= size
    counts = calls_by_caller(result)
    assert counts["early"] == 3000 and 1000 < counts["late"] < 3000


def test_a_reader_that_goes_away_ends_it_quietly():
    script = '{ "$@"; echo "status $?" >&2; } | head -c 100000 >/dev/null'
    done = run("sh", "-c", script, "sh", CALLBOARD, "record", "-o", "-", *ROOMY, "--",
               workload("eras.c"), input="early 5000\nnap 500\nlate 1\n")
    assert done.stderr == "done\n" * 3 + "status 0\n"


def test_an_old_file_is_kept_and_the_new_one_is_private(data):
    data.write_text("precious")
    record(data, "true", env={**os.environ, "SUDO_UID": "4321", "SUDO_GID": "8765"})
    assert data.with_name("perf.data.old").read_text() == "precious"
    status = data.stat()
    assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o600, 4321, 8765)


def test_a_fifo_is_written_and_not_renamed(data):
    os.mkfifo(data)
    with subprocess.Popen([CALLBOARD, "report", "--json", data], stdout=subprocess.PIPE) as reader:
        record(data, workload("eras.c"), input="early 7\n")
        assert calls_by_caller(json.load(reader.stdout)) == {"early": 7}
    assert data.is_fifo()


def test_an_unwritable_output_is_one_line_and_nothing_runs(tmp_path):
    target = tmp_path / "target"
    target.write_text("precious")
    (tmp_path / "link").symlink_to(target)
    for path, cause in ((tmp_path / "link", "symbolic link"), (tmp_path, "folder"),
                        (tmp_path / "no" / "file", "No such file")):
        done = record(path, "touch", tmp_path / "ran", status=125)
        assert cause in done.stderr and done.stderr.count("\n") == 1
    assert target.read_text() == "precious"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("flags, cause", [
    (["--last", "30"], "needs a unit"),
    (["--rotate", "soon"], "neither a time"),
    (["--max-size", "1K"], "too small"),
    (["--trigger", "killed"], "needs --last"),
    (["--last", "1s", "--trigger", "errno=EWHAT"], 'no errno named "EWHAT"'),
    (["--last", "1s", "--rotate", "1s"], "neither --rotate"),
    (["--keep", "2"], "need --rotate"),
])
def test_wrong_flags_name_the_cause(data, flags, cause):
    assert cause in record(data, "true", flags=flags, status=2).stderr


@pytest.mark.parametrize("mode", ["--last", "--rotate"])
def test_a_file_that_is_asked_for_reaches_the_request_though_the_recorder_lags(data, mode):
    with session(data, mode, "1h", "-z") as recorder:
        # Once the kernel knows the stacks, the ring holds more calls than the queues do.
        recorder.do("early 100", "nap 500", "early 100", "nap 500")
        recorder.process.send_signal(signal.SIGSTOP)
        recorder.do("early 600000")
        recorder.process.send_signal(signal.SIGUSR2)
        recorder.process.send_signal(signal.SIGCONT)
        asked = recorder.await_files(1)
        recorder.end()
    result = report(asked)
    assert call_counts(result)["getppid"] + result["lost"]["syscalls"] >= 600200
