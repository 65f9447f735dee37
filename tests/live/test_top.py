"""`callboard top`, through a pseudo-terminal and through a pipe."""

import fcntl
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from attaching import background
from containers import wait_until
from harness import BUILD, CALLBOARD, WORKLOADS, callboard, report, run, workload
from terminal import DOWN, END, ENTER, ESCAPE, HIDE_CURSOR, RIGHT, SHOW_CURSOR, terminal

ODD_AS_TEXT = r"\x1b]0;pwn\x07\x1b[2J"


@pytest.fixture
def app():
    with background([sys.executable, WORKLOADS / "causes/on_cue.py"], stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, text=True) as process:
        def cue(*words):
            print(*words, file=process.stdin, flush=True)
            socket.create_connection(("127.0.0.1", port)).close()

        port = int(process.stdout.readline())
        process.cue = cue
        yield process


@pytest.fixture
def screen():
    with terminal() as made:
        yield made


@pytest.fixture
def slow_port():
    """A server outside the scope that takes 20 ms over each reply."""
    def serve():
        with suppress(OSError), listener.accept()[0] as client:
            while client.recv(1):
                time.sleep(0.02)
                client.send(b"!")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


def watch(screen, app, *flags, program=CALLBOARD, **options):
    screen.start(program, "top", "-p", app.pid, "-d", "0.3", *flags, **options)
    screen.wait_for("1 causes")


@contextmanager
def frames_of(*flags):
    """Yields top's process, and its JSON frames as they come."""
    with background([CALLBOARD, "top", "--json", "-d", "0.3", *map(str, flags)], text=True,
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE) as top:
        assert "Ctrl-C ends it" in top.stderr.readline()
        yield top, map(json.loads, top.stdout)


def first_frame(frames, is_wanted):
    deadline = time.monotonic() + 30
    for frame in frames:
        if is_wanted(frame):
            return frame
        assert time.monotonic() < deadline, frame
    pytest.fail("top ended")


def clock_of(text):
    return re.match(r"\d\d:\d\d:\d\d", text)[0]


def test_a_planted_cause_leads_within_two_refreshes(screen, app, slow_port):
    # With intervals of over a second, each refresh shows another time of day.
    watch(screen, app, "-d", "1.1")
    cause = f"replies from 127.0.0.1:{slow_port}"
    clocks = {clock_of(screen.text())}
    app.cue("fetch_prices", slow_port)
    text = screen.wait_for(lambda text: clocks.add(clock_of(text)) or cause in screen.chosen_line())
    assert len(clocks) <= 3
    assert "fetch_prices (on_cue.py:" in text

    screen.press(ENTER)
    assert re.search(r"^ +fetch_prices  /\S+/on_cue.py:\d+$", screen.wait_for("Esc back"), re.M)


@pytest.mark.core
def test_views_keys_resizing_and_saving(screen, app, slow_port, tmp_path):
    modes = screen.modes()
    app.cue("fetch_prices", slow_port)
    app.cue("scribble", tmp_path)
    folder = tmp_path / "here"
    folder.mkdir()
    watch(screen, app, cwd=folder)
    assert screen.modes() != modes

    screen.press("4")
    assert re.search(rf"reply +127.0.0.1:{slow_port}$", screen.wait_for("no reply"), re.M)
    screen.press("2")
    screen.wait_for(lambda text: "by total" in text and "getsid" in text)
    assert "getsid" not in screen.chosen_line()
    screen.press("s")
    screen.wait_for(lambda text: "by calls" in text and "getsid" in screen.chosen_line())

    # A frame's name finds the calls under it.
    screen.press("/FETCH_pr" + ENTER)
    screen.wait_for(lambda text: "filter: FETCH_pr" in text and "getsid" not in text
                    and "sendto" in text)
    screen.press(ESCAPE)
    screen.wait_for("getsid")

    screen.press(" ")
    paused = screen.wait_for("paused")
    time.sleep(1.2)
    assert screen.text() == paused
    first = screen.chosen_line()
    screen.press(DOWN)
    screen.wait_for(lambda _: screen.chosen_line() not in ("", first))
    screen.press(" ")
    screen.wait_for(lambda text: clock_of(text) != clock_of(paused))

    for lines, columns in (1, 1), (3, 20), (200, 300):
        screen.resize(lines, columns)
        screen.press("1" + END + ENTER + RIGHT + END + ENTER + "4")
        screen.text()
    screen.resize(24, 80)
    screen.wait_for(lambda text: text.splitlines()[-1].endswith("q quit")
                    and f"127.0.0.1:{slow_port}\n" in text and "longest" not in text)

    assert not list(folder.iterdir())
    screen.press("w")
    screen.wait_for("wrote the last")
    screen.press("q")
    assert screen.await_exit() == 0
    assert screen.modes() == modes
    assert screen.received.rfind(SHOW_CURSOR) > screen.received.rfind(HIDE_CURSOR) >= 0
    assert app.poll() is None

    saved, = folder.iterdir()
    assert saved.name.startswith("top.data.20")
    stacks = report(saved)["stacks"]
    assert any(row["syscall"] == "sendto" and "fetch_prices" in row["frames"] for row in stacks)
    assert "getsid" in run("perf", "script", "-i", saved).stdout


def test_escape_sequences_in_names_are_text(screen, app, tmp_path):
    app.cue("scribble", tmp_path)
    screen.resize(40, 200)
    watch(screen, app)
    screen.press("3")
    screen.wait_for(f"/f{ODD_AS_TEXT}\\xff日本")
    screen.press("5")
    screen.wait_for(f"t{ODD_AS_TEXT}")
    screen.press("/pwn" + ENTER + ENTER)
    screen.wait_for(f"g{ODD_AS_TEXT}  /")
    screen.press("q")
    assert screen.await_exit() == 0
    assert b"\x1b]0;" not in screen.received and b"\x07" not in screen.received

    text = callboard("top", "-p", app.pid, "-d", "0.3", "-n", "2").stdout
    assert ODD_AS_TEXT in text and not re.search("[\x00-\x09\x0b-\x1f]", text)


@pytest.mark.parametrize("flags", [[], ["--sampled"]])
def test_a_call_shows_while_it_is_stuck(screen, app, tmp_path, flags):
    def seconds(text):
        return float((re.search(r"([\d.]+) s +\d+ \S+ +flock +\S+/ledger", text) or [0, 0])[1])

    with open(tmp_path / "ledger", "w") as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)
        screen.resize(40, 200)
        watch(screen, app, *flags)
        app.cue("open_ledger", ledger.name)
        text = screen.wait_for(lambda text: seconds(text) >= 1)
        assert "Calls that have not returned" in text and "open_ledger (on_cue.py:" in text
        screen.press("6")
        screen.wait_for(lambda later: "syscall     on" in later and seconds(later) > seconds(text))
    screen.wait_for("No call seems stuck")


@pytest.mark.parametrize("ending", ["Ctrl-C", "the scope's end", "-n"])
def test_every_ending_restores_the_terminal(screen, app, ending):
    modes = screen.modes()
    screen.start(CALLBOARD, "top", "-p", app.pid, "-d", "0.2", *["-n", "1"] * (ending == "-n"),
                 term="xterm")
    if ending != "-n":
        screen.wait_for("1 causes")
        {"Ctrl-C": lambda: screen.press("\x03"), "the scope's end": app.kill}[ending]()
    assert screen.await_exit() == 0
    assert screen.modes() == modes
    _, left_to_read = screen.received.split(b"\x1b[?1049l")
    assert b" lost " in left_to_read


def test_it_ends_with_its_terminal(screen, app):
    watch(screen, app)
    os.close(screen.outside)
    screen.outside = -1
    assert screen.process.wait(30) in (0, 1)


def test_a_command_leaves_the_screen_alone(screen):
    screen.start(CALLBOARD, "top", "--", "sh", "-c", "echo no$0se; echo no$0se >&2; cat; exit 3",
                 "i")
    assert screen.await_exit() == 3
    assert b"noise" not in screen.received


def test_a_narrow_screen_marks_what_it_cuts_and_names_untraced_children(screen, tmp_path):
    fifo = tmp_path / ("long" * 30 + "name")
    os.mkfifo(fifo)
    screen.resize(30, 70)
    with background(["bash", "-c", 'cat <&0 & read <>"$0"', fifo], stdin=subprocess.PIPE) as shell:
        wait_until(lambda: os.readlink(f"/proc/{shell.pid}/fd/0") == str(fifo), "the shell")
        watch(screen, shell)
        screen.wait_for("--children adds it")
        screen.press("3")
        screen.wait_for(lambda _: screen.chosen_line().endswith("…"))
        screen.press(ENTER)
        screen.wait_for(lambda text: str(fifo) in "".join(text.split()))


def test_an_unknown_terminal_is_named(screen, app):
    screen.start(CALLBOARD, "top", "-p", app.pid, term="no-such")
    assert screen.await_exit() == 1
    assert 'no description of the terminal "no-such"' in screen.text()


def test_the_static_program_draws(screen, app):
    if not (BUILD / "callboard-static").exists():
        pytest.skip("run `make static`")
    watch(screen, app, program=BUILD / "callboard-static")
    screen.press("q")
    assert screen.await_exit() == 0


def test_json_frames_count_each_call_and_each_moment_once(app):
    with frames_of("-p", app.pid) as (top, coming):
        frames = [next(coming)]
        for _ in range(3):
            app.cue("ask_parent", 1000)
            assert app.stdout.readline() == "done\n"
            frames.append(next(coming))
        top.send_signal(signal.SIGINT)
        frames += coming
        assert top.wait(30) == 0
    assert sum(row["calls"] - row["unfinished"] for frame in frames for row in frame["syscalls"]
               if row["name"] == "getppid") == 3000
    assert abs(frames[-1]["end_unix_ns"] - time.time_ns()) < 60e9
    for before, frame in zip(frames, frames[1:]):
        assert frame["end_unix_ns"] - before["end_unix_ns"] == frame["duration_ns"]
        main, = (row for row in frame["threads"] if row["tid"] == app.pid)
        assert main["wall_ns"] == frame["duration_ns"]


def test_a_wait_keeps_its_meaning_from_one_interval_to_the_next(app):
    with socket.create_server(("127.0.0.1", 0)) as silent, frames_of("-p", app.pid) as (_, frames):
        port = silent.getsockname()[1]
        app.cue("fetch_prices", port)
        frame = first_frame(frames, lambda frame: any(
            call["syscall"] == "recvfrom" and call["duration_ns"] > 2 * frame["duration_ns"]
            for call in frame["open_calls"]))
    cause = frame["causes"][0]
    assert (cause["kind"], cause["on"]) == ("peer", f"127.0.0.1:{port}")
    assert cause["time_ns"] == frame["duration_ns"]


def test_a_request_and_a_locks_holder_are_known_in_later_intervals(app, tmp_path):
    with frames_of("-p", app.pid) as (_, frames):
        app.cue("serve_one_holding", tmp_path / "ledger")
        with socket.create_connection(("127.0.0.1", int(app.stdout.readline()))) as client:
            client.send(b"?")
            assert app.stdout.readline() == "locked\n"
            app.cue("open_ledger_in_child", tmp_path / "ledger")
            frame = first_frame(frames, lambda frame: any(
                call["syscall"] == "flock" and call["duration_ns"] > 2 * frame["duration_ns"]
                for call in frame["open_calls"]))
    cause = frame["causes"][0]
    assert frame["ranked_by"] == "requests"
    assert cause["kind"] == "sleep" and "serve_one_holding" in cause["frames"]
    lock, = (cause for cause in frame["other_causes"] if cause["kind"] == "lock")
    assert "serve_one_holding" in lock["by"]["frames"]


def test_a_deadlock_stays_in_every_frame():
    with background([workload("crossed_locks.c")], stdout=subprocess.DEVNULL) as stuck:
        wait_until(lambda: len(os.listdir(f"/proc/{stuck.pid}/task")) == 3, "its threads")
        text = callboard("top", "-p", stuck.pid, "-d", "0.4", "-n", "4").stdout
    frames = text.split("\n\n\n")
    assert len(frames) == 4
    assert all("2 threads wait for each other" in frame for frame in frames[2:]), text


def test_frames_go_alone_to_a_pipe_and_end_with_it(app, tmp_path):
    done = callboard("top", "--json", "--", "echo", "noise")
    assert "noise" in done.stderr and json.loads(done.stdout)["scope"] == "echo noise"
    with frames_of("-p", app.pid, "--last", "5s", "-o", tmp_path / "no" / "past") as (top, frames):
        top.send_signal(signal.SIGUSR2)
        assert "No such file or directory" in top.stderr.readline()
        (tmp_path / "no").mkdir()
        top.send_signal(signal.SIGUSR2)
        assert "wrote the last" in top.stderr.readline()
        top.stdout.close()
        assert top.wait(30) == 0
    saved, = (tmp_path / "no").iterdir()
    assert report(saved)["open_calls"]


@pytest.mark.parametrize("flags, message", [
    ([], "nothing to watch"),
    (["-d", "0", "true"], "an interval is 0.2 to 600 seconds"),
    (["-d", "soon", "true"], "-d: "),
    (["-n", "0", "true"], "-n: "),
    (["--sampled", "-s", "64", "true"], "-s needs the hooks"),
    (["-o", "-", "true"], "-o takes a file's name"),
])
def test_bad_flags(flags, message):
    assert message in callboard("top", *flags, status=2).stderr
