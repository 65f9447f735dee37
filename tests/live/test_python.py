"""CPython's frames, against the interpreter's own view of its stack at each call."""

import os
import re
import shutil
import subprocess
import sysconfig
from collections import Counter
from pathlib import Path

import pytest

from attaching import background, recording
from conda import conda_program
from containers import wait_until
from frames import calls_through, holds, line_of, perf_stacks
from harness import callboard, record, report, run, stacks_of, workload
from python_servers import DEBIAN, fetch, serving
from python_witness import (WITNESS, check_against_witness, check_recording, python_frames,
                            traced_stacks)
from roots import make_root

# For rows of scripts/conda-packages.txt. CALLBOARD_PYTHONS="3.10 3.13t" tries others.
VERSIONS = ["debian", "shared", *os.environ.get("CALLBOARD_PYTHONS", "3.9 3.14t").split()]
LOOP = "_PyEval_EvalFrameDefault"


def python_of(version):
    if version == "shared":
        return workload("languages/embedded_python.c", "-l:libpython3.11.so.1.0",
                        name="python-shared")
    return DEBIAN if version == "debian" else conda_program(f"python{version}", "python3")


@pytest.fixture(params=VERSIONS)
def python(request):
    return python_of(request.param)


def incomplete_calls(result):
    return [row["frames"] for row in stacks_of(result, "lseek") if not row["complete"]]


def test_every_frame_and_line_is_the_interpreters_own(python, data):
    check_recording(record(data, python, WITNESS, "nap", "usual").stdout, data)
    result = report(data, "--native")
    assert incomplete_calls(result) == []
    # Each Python frame lies in the call of the loop that runs it: sorted() is between these two.
    sorting = [row["frames"] for row in stacks_of(result, "lseek")
               if any(name.endswith("計算") for name in row["frames"])
               and not any("lambda" in name for name in row["frames"])]
    assert sorting
    for frames in sorting:
        assert holds(frames, ["call", LOOP + ".*"]), frames
        assert not holds(frames, ["call", LOOP + ".*", ".*計算"]), frames
        assert holds(frames, ["<module>", LOOP + ".*"]), frames


@pytest.mark.core
def test_a_live_trace_hides_the_interpreter_unless_asked(tmp_path):
    for flags in [], ["--native"]:
        done = callboard("trace", "-k", *flags, "-e", "lseek", "-o", tmp_path / "trace", "--",
                         DEBIAN, WITNESS, "nap", "handlers", "through_c")
        text = (tmp_path / "trace").read_text()
        check_against_witness(done.stdout, text)
        assert {LOOP in frames for frames in traced_stacks(text).values()} == {bool(flags)}


@pytest.mark.parametrize("flags", [["--unwind", "user"], ["-z"], ["--slower-than", "1ns"],
                                   ["--last", "1m"]], ids=" ".join)
def test_other_ways_of_recording(flags, data):
    done = record(data, DEBIAN, WITNESS, "nap", "left", "forks", "generators", flags=flags)
    check_recording(done.stdout, data)


def test_summary_tells_callers_of_one_native_stack_apart(data):
    record(data, DEBIAN, WITNESS, "nap", "shared_native_stack", flags=["--summary"])
    result = report(data)
    assert calls_through(result, "lseek", ["call", "left", "shared_native_stack"]) == 100
    assert calls_through(result, "lseek", ["call", "right", "shared_native_stack"]) == 200


def test_each_rotated_file_has_the_names(data, tmp_path):
    done = record(data, DEBIAN, WITNESS, *["nap", "left"] * 4, flags=["--rotate", "150ms"])
    traces = [callboard("trace", "-i", part, "-k", "-e", "lseek").stdout
              for part in tmp_path.glob("perf*")]
    assert sum(bool(traced_stacks(text)) for text in traces) > 1
    check_against_witness(done.stdout, "".join(traces))


def test_greenlets(data):
    pytest.importorskip("greenlet")
    check_recording(record(data, DEBIAN, WITNESS, "nap", "greenlets").stdout, data)
    result = report(data, "--native")
    assert calls_through(result, "lseek", [".*ping", ".*<lambda>", LOOP]) == 20
    assert calls_through(result, "lseek", [".*<lambda>", LOOP, ".*", ".*", ".*ping"]) == 0


def test_perf_trampolines_leave_stacks_whole(data):
    done = record(data, "sh", "-c", '"$@" & wait; rm /tmp/perf-$!.map', "sh", python_of("3.13"),
                  "-X", "perf", WITNESS, "nap", "through_c", "generators", "threads", "nap")
    check_recording(done.stdout, data)
    result = report(data)
    assert incomplete_calls(result) == []
    assert calls_through(result, "lseek", ["call", "Größe.__init__", "through_c"]) == 100
    assert calls_through(report(data, "--native"), "lseek", ["call", LOOP, "py::call:.*"]) > 1000


def folded(data, weight):
    text = callboard("export", "-i", data, "-f", "folded", "--weight", weight, "-o", "-").stdout
    return [(stack, int(value)) for stack, value in
            (line.rsplit(" ", 1) for line in text.splitlines())]


def test_samples_and_waits(python, data):
    record(data, python, WITNESS, "nap", "compute", flags=["-F", "10000"])
    assert sum(ns for stack, ns in folded(data, "blocked") if "<module>;nap" in stack) > 0.19e9
    computing = Counter()
    for stack, ns in folded(data, "cpu"):
        names = re.findall(r"<module>|\bcompute\b|\bsquare\b|unknown Python", stack)
        if set(names) - {"<module>"}:
            computing[" ".join(names)] += ns
    assert set(computing) == {"<module> compute", "<module> compute square"}
    assert sum(computing.values()) > 0.25e9


def test_sampled_recordings(data):
    record(data, DEBIAN, WITNESS, "nap", "compute", "nap", flags=["--sampled"])
    assert sum(ns for stack, ns in folded(data, "blocked") if "<module>;nap" in stack) > 0.38e9
    assert sum(ns for stack, ns in folded(data, "cpu") if "<module>;compute" in stack) > 0.1e9


def is_asleep(pid):
    return all("\nState:\tS" in (task / "status").read_text()
               for task in Path(f"/proc/{pid}/task").iterdir())


def test_attaching_finds_where_threads_sleep(python, data):
    with background([python, WITNESS, "wait_for_input", "nap", "threads"], stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "ready\n"
        wait_until(lambda: is_asleep(process.pid), "its threads to sleep")
        with recording(data, "-p", process.pid, ends_itself=True):
            output, _ = process.communicate("")
    check_recording(output, data)
    result = report(data)
    assert calls_through(result, "read", [".*<lambda>", ".*run", ".*_bootstrap_inner"]) == 1
    assert calls_through(result, "futex", [".*join", "wait_for_input", "<module>"]) >= 1


def test_processes_that_live_for_milliseconds(python, data):
    """After one run of a program, the others do not depend on the recorder's speed."""
    script = "import os\ndef brief(): os.getppid()\nbrief()"
    record(data, "sh", "-c", f"{python} -c 'import time; time.sleep(0.5)'; "
           f"for i in $(seq 10); do {python} -S -c '{script}'; done")
    assert calls_through(report(data), "getppid", ["brief", "<module>"]) == 10


def test_in_a_container(runc, sandbox, data, tmp_path):
    root = make_root(tmp_path / "root", {"/only/inside/bin/python3": Path(DEBIAN).resolve()})
    shutil.copy(WITNESS, root)
    library = Path(sysconfig.get_path("stdlib"))
    runc.start("snake", root, "/only/inside/bin/python3", "/witness.py", *["nap", "left"] * 300,
               mounts={f"/only/inside/lib/{library.name}": library})
    sandbox.callboard("record", "-o", data, "--container", "snake", "--duration", "2s")
    *_, last = traced_stacks(callboard("trace", "-i", data, "-k").stdout).values()
    assert last[2] == f"left at /witness.py:{line_of(WITNESS, 'def left') + 1}"


def test_perf_shows_the_names(data, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    record(data, DEBIAN, WITNESS, "nap", "shared_native_stack")
    caller = f"left (witness.py:{line_of(WITNESS, 'def left') + 1})"
    assert sum(count for stack, count in perf_stacks(data).items() if caller in stack) == 100


def test_a_stack_that_is_too_deep_is_true_and_marked(data):
    script = "import os\ndef down(n): return down(n - 1) if n else os.getppid()\ndown(400)"
    record(data, DEBIAN, "-c", "import time; time.sleep(0.1)\n" + script)
    (row,) = stacks_of(report(data), "getppid")
    assert not row["complete"]
    assert row["frames"].count("down") == 256 and "<module>" not in row["frames"]


def test_odd_names_stay_text(data):
    script = r"""if True:
        import os, time
        class Name(str): pass
        def plain(): os.getppid()
        time.sleep(0.1)
        for name, file in [("a\x1b[2J\n", "/\udcff.py"), (Name("sub😀"), "x.py"), ("n" * 9999, "")]:
            plain.__code__ = plain.__code__.replace(co_qualname=name, co_filename=file)
            plain()"""
    record(data, DEBIAN, "-c", script)
    text = callboard("trace", "-i", data, "-k", "-e", "getppid").stdout
    assert re.findall(r"^ > (.*)\n > <module>", text, re.M) == [
        r"a\x1b[2J\n at /\xff.py:4", "sub😀 at x.py:4", "n" * 511]


@pytest.mark.parametrize("program, advice", [("ruby3.1", "Ruby"), ("php-fpm8.2", "PHP"),
                                             ("luajit", "LuaJIT"), ("phpunit", None)])
def test_other_runtimes_get_a_line_of_advice(program, advice, data, tmp_path):
    """They are known by the name of their file."""
    record(data, shutil.copy(workload("three_calls.c"), tmp_path / program))
    notes = re.findall(r"note: (\w+)'s frames", callboard("report", "-i", data).stderr)
    assert notes == ([advice] if advice else [])


def test_an_unknown_version_keeps_its_native_stack(data, tmp_path):
    """The copy's Py_Version says 3.99."""
    original = Path(DEBIAN).resolve()
    address = int(re.search(r"(\w+) R Py_Version", run("nm", "-D", original).stdout)[1], 16)
    start, offset = (int(number, 16) for number in re.search(
        r"\.rodata +PROGBITS +(\w+) +(\w+)", run("readelf", "-SW", original).stdout).groups())
    image = bytearray(original.read_bytes())
    image[address - start + offset + 2] = 99
    future = tmp_path / "python3"
    future.write_bytes(image)
    future.chmod(0o755)
    record(data, future, WITNESS, "nap", "left")
    done = callboard("trace", "-i", data, "-k", "-e", "lseek")
    (frames,) = traced_stacks(done.stdout).values()
    assert LOOP in frames and python_frames(frames) == []
    assert done.stderr.count("lack their Python frames") == 1
    record(data, DEBIAN, WITNESS, "nap", "left")
    assert "Python" not in callboard("trace", "-i", data, "-k").stderr


@pytest.mark.parametrize("call", [f'system("{DEBIAN} -c \\"$SCRIPT\\"")',
                                  f'execl("{DEBIAN}", "python3", "-c", getenv("SCRIPT"), NULL)'],
                         ids=["system", "exec"])
def test_python_that_a_c_program_starts(call, data, tmp_path, monkeypatch):
    monkeypatch.setenv("SCRIPT", "import os, time; time.sleep(0.1); os.getppid()")
    run("gcc", "-xc", "-", "-o", tmp_path / "starter",
        input=f"#include <stdlib.h>\n#include <unistd.h>\nint main() {{ return {call}; }}")
    record(data, tmp_path / "starter")
    assert calls_through(report(data), "getppid", ["<module>"]) == 1


@pytest.mark.parametrize("server", ["gunicorn", "uvicorn"])
def test_a_running_server(server, data):
    pytest.importorskip(server)
    with serving(server) as (process, url):
        workers = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        with recording(data, "-p", ",".join([str(process.pid), *workers])):
            for _ in range(200):
                fetch(url)
    result = report(data)
    assert calls_through(result, "openat", ["load_stock", "price_list", ".sgi"]) == 200
    good = sum(row["calls"] for row in result["stacks"] if row["complete"] and
               {"_run_module_as_main", "Thread._bootstrap"} & set(row["frames"]))
    assert good >= 0.99 * sum(row["calls"] for row in result["stacks"])
