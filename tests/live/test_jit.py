"""Java's and JavaScript's frames, against the runtimes' own stack traces at each call."""

import re
import shutil
import subprocess
import urllib.request
from collections import Counter
from pathlib import Path

import pytest

from attaching import background, recording
from containers import wait_until
from frames import calls_through, holds, line_of, perf_stacks
from harness import callboard, record, report, run, stacks_of
from jit import CLASSES, JDKS, JIT, NODES, UNKNOWN, assert_exact, java, node, probes
from roots import make_root

TRACES = JIT / "traces.cjs"
# Each compilation ends before the code runs on, and measure() is on the stack when it is undone.
STEADY = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Traces::loadSquare"]
RUNTIMES = [*(("java", version) for version in JDKS), *(("node", version) for version in NODES)]
every_runtime = pytest.mark.parametrize("runtime", RUNTIMES, ids=" ".join)
both_languages = pytest.mark.parametrize("runtime", [("java", "system"), ("node", "system")],
                                         ids=" ".join)


def traces(runtime, mode, *flags):
    language, version = runtime
    if language == "java":
        return java(version, *flags, "Traces", mode)
    return node(version, *flags, TRACES, mode)


def names(runtime, *functions):
    return [rf"Traces\.{name}" if runtime[0] == "java" else name for name in functions]


def probes_of(data, command):
    return lambda: probes(record(data, *command).stdout, data)


def folded(data, weight):
    text = callboard("export", "-i", data, "-f", "folded", "--weight", weight, "-o", "-").stdout
    return [(stack.split(";"), int(value)) for stack, value in
            (line.rsplit(" ", 1) for line in text.splitlines())]


@pytest.mark.parametrize("version", JDKS)
def test_every_java_frame_and_line_is_the_jvms_own(version, data):
    assert_exact(probes_of(data, java(version, *STEADY, "Traces", "kinds")))
    assert all(row["complete"] for row in stacks_of(report(data), "access"))
    assert "a-thread-with-a-long-name-7/" in callboard("trace", "-i", data, "-e", "access").stdout


@pytest.mark.parametrize("version", NODES)
def test_every_javascript_frame_and_line_is_v8s_own(version, data):
    command = node(version, "--no-concurrent-recompilation", TRACES, "kinds")
    assert_exact(probes_of(data, command), share=0.995)
    assert calls_through(report(data), "access", ["outer", "each", "forEach", "kinds"]) == 2


@pytest.mark.parametrize("version", JDKS)
def test_a_tiny_code_cache_and_classes_that_take_each_others_places(version, data):
    flags = ["-XX:ReservedCodeCacheSize=2600k", "-Xbatch", "-XX:+UseSerialGC", "-Xmx32m"]
    assert_exact(probes_of(data, java(version, *flags, "Traces", "churn")), share=0.9)


@pytest.mark.parametrize("version", NODES)
def test_functions_that_the_collector_moves_and_frees(version, data):
    flags = ["--expose-gc", "--compact-on-every-full-gc"]
    assert_exact(probes_of(data, node(version, *flags, TRACES, "churn")), share=0.8)


def test_a_virtual_thread_is_shown_on_its_carrier(data):
    for ours, theirs in probes(record(data, *java(JDKS[-1], "Traces", "virtual")).stdout, data):
        assert ours[:len(theirs)] == theirs
        assert ours[-1].function == "java.util.concurrent.ForkJoinWorkerThread.run"


def test_a_worker_thread(data):
    for ours, theirs in probes(record(data, *node("system", TRACES, "worker")).stdout, data):
        assert ours[:6] == theirs[:6]


@every_runtime
def test_samples(runtime, data):
    """Most are of inlined code, whose frames only V8 knows between calls."""
    record(data, *traces(runtime, "spin"), flags=["-F", "2000"])
    main, spin, mix = (name.replace("\\", "") for name in names(runtime, "main", "spin", "mix"))
    shapes = Counter()
    for stack, ns in folded(data, "cpu"):
        if spin in stack:
            shapes[tuple(name for name in stack if name in (main, spin, mix))] += ns
    whole = shapes.pop((main, spin), 0) + shapes.pop((main, spin, mix), 0)
    assert set(shapes) <= {(spin,), (spin, mix)}
    assert whole >= 0.95 * (whole + sum(shapes.values())) > 0


def is_reading(pid):
    return any((task / "syscall").read_text().startswith("0 0x0 ")
               for task in Path(f"/proc/{pid}/task").iterdir())


def attach(runtime, data, *flags):
    """Returns the workload's output."""
    with background(traces(runtime, "attached"), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    text=True) as process:
        assert process.stdout.readline() == "ready\n"
        wait_until(lambda: is_reading(process.pid), "the workload to wait for its line")
        with recording(data, *flags, "-p", process.pid, ends_itself=True):
            return process.communicate("\n")[0]


@every_runtime
def test_attaching_to_code_that_is_hot_and_threads_that_sleep(runtime, data):
    assert_exact(lambda: probes(attach(runtime, data), data, has_all=False), share=0.95)
    assert calls_through(report(data), "read", names(runtime, "awaitLine", "attached", "main")) == 1
    source = "jit/Traces.java" if runtime[0] == "java" else "jit/traces.cjs"
    text = callboard("trace", "-i", data, "-k", "-e", "read,futex").stdout
    assert re.search(rf"awaitLine at \S+:{line_of(source, 'the wait for a line')}\n", text)
    if runtime[0] == "java":
        assert "sleeper-with-a-long-name-é/" in text
        assert any("java.util.concurrent.locks.LockSupport.parkNanos" in stack
                   for stack, _ in folded(data, "blocked"))


@both_languages
@pytest.mark.parametrize("flags", [["--unwind", "user"], ["--last", "1m"], ["--rotate", "100ms"]],
                         ids=" ".join)
def test_other_ways_of_recording(runtime, flags, data, tmp_path):
    def take_probes():
        for old in tmp_path.glob("perf*"):
            old.unlink()
        done = record(data, *traces(runtime, "outer"), flags=flags)
        return probes(done.stdout, *tmp_path.glob("perf*"))

    assert_exact(take_probes)


@pytest.mark.core
@both_languages
def test_summary(runtime, data):
    record(data, *traces(runtime, "outer"), flags=["--summary"])
    for side in "left", "right":
        assert calls_through(report(data), "access", names(runtime, "inner", side, "outer")) == 1


@both_languages
def test_sampled(runtime, data):
    attach(runtime, data, "--sampled", "-F", "5000")
    for weight, inner in ("blocked", "awaitLine"), ("cpu", ".*"):
        assert any(holds(stack, names(runtime, "main", "attached", inner))
                   for stack, _ in folded(data, weight))


@both_languages
def test_perf_shows_the_names(runtime, data, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    record(data, *traces(runtime, "outer"))
    caller = re.compile(r"(Traces\.)?left \((Traces\.java|traces\.cjs):\d+\)")
    assert sum(count for stack, count in perf_stacks(data).items()
               if "access" in stack[0] and any(map(caller.fullmatch, stack))) == 1


@pytest.mark.parametrize("runtime, flags", [
    (("java", "system"), ["-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
                          "-XX:+DumpPerfMapAtExit"]),
    (("node", "system"), ["--perf-basic-prof", "--interpreted-frames-native-stack"]),
], ids=["java", "node"])
def test_a_perf_map_changes_nothing(runtime, flags, data, tmp_path):
    def take_probes():
        done = record(data, *traces(runtime, "outer", *flags), cwd=tmp_path)
        Path(f"/tmp/perf-{report(data, '--by', 'process')['processes'][0]['pid']}.map").unlink()
        return probes(done.stdout, data)

    assert_exact(take_probes)


@both_languages
def test_in_a_container(runtime, runc, sandbox, data, tmp_path):
    program = Path(traces(runtime, "outer")[0]).resolve()
    root = make_root(tmp_path / "root", {"/bin/dash": Path("/bin/sh").resolve()})
    mounts = {folder: Path(folder) for folder in ("/usr", "/etc")}
    shutil.copy(TRACES, root)
    if runtime[0] == "java":
        shutil.copytree(CLASSES, root / "classes")
    words = "-cp /classes Traces" if runtime[0] == "java" else "/traces.cjs"
    runc.start("jit", root, "/bin/dash", "-c", f"{program} {words} forever; true", mounts=mounts)
    sandbox.callboard("record", "-o", data, "--container", "jit", "--duration", "2s")
    assert calls_through(report(data), "access", names(runtime, "left", "outer", "forever"))
    if runtime[0] == "java":
        assert "a-thread-with-a-long-name-8/" in callboard("trace", "-i", data).stdout


def test_an_unknown_build_keeps_its_native_stack(data, tmp_path):
    """The copy's V8 says that it compresses its pointers."""
    original = Path(node("system")[0]).resolve()
    symbols = run("nm", "-D", original).stdout
    if not (found := re.search(r"(\w+) D v8dbg_TaggedSize\n", symbols)):
        pytest.skip("this Node has V8 in a library")
    start, offset = (int(number, 16) for number in re.search(
        r" \.data +PROGBITS +(\w+) +(\w+)", run("readelf", "-SW", original).stdout).groups())
    other = Path(shutil.copy(original, tmp_path / "node"))
    with other.open("r+b") as image:
        image.seek(int(found[1], 16) - start + offset)
        image.write(b"\x04")
    record(data, other, TRACES, "outer")
    other.unlink()
    done = callboard("trace", "-i", data, "-k", "-e", "access")
    assert "traces.cjs" not in done.stdout and "Builtins_InterpreterEntryTrampoline" in done.stdout
    assert done.stderr.count("JavaScript's frames are missing") == 1
    record(data, original, TRACES, "outer")
    assert "missing" not in callboard("trace", "-i", data, "-k").stderr


@every_runtime
def test_a_running_server(runtime, data, tmp_path):
    language, version = runtime
    page = tmp_path / "page"
    page.write_text("hello")
    command = (java(version, "-Dsun.net.httpserver.nodelay=true", "Server", page)
               if language == "java" else node(version, JIT / "server.cjs", page))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with background(command, stdout=subprocess.PIPE, text=True) as server:
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/"
        with recording(data, "-p", server.pid):
            for _ in range(150):
                with direct.open(url, timeout=60) as reply:
                    assert reply.read() == b"hello"
    result = report(data)
    assert calls_through(result, "openat", [r"(Server\.)?reply"]) >= 149
    whole = sum(row["calls"] for row in result["stacks"]
                if row["complete"] and UNKNOWN not in row["frames"])
    assert whole >= 0.99 * sum(row["calls"] for row in result["stacks"])
