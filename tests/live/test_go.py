"""Go's stacks across the runtime's switches, and its goroutines, in the oldest and newest Go."""

import functools
import os
import shutil

import pytest

from conda import conda_program
from frames import calls_through, holds
from harness import BUILD, WORKLOADS, callboard, record, report, run, stacks_of
from tracing import read_calls

CALLS = 50
ANY = ".*"


@functools.lru_cache
def build(compiler, source):
    program = BUILD / "workloads" / f"go-{len(str(compiler))}-{source}"
    run(compiler, "build", "-ldflags=-s -w", "-o", program,
        WORKLOADS / "languages" / f"{source}.go",
        env={**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CC": "gcc",
             "CGO_ENABLED": str(int(source == "cgo"))})
    return program


@pytest.fixture(params=["Debian's", "newest"])
def go(request):
    """Builds a workload, stripped."""
    compiler = conda_program("go") if request.param == "newest" else shutil.which("go")
    if not compiler:
        pytest.skip("go is not installed")
    return functools.partial(build, compiler)


def whole_share(result):
    rows = result["stacks"]
    return sum(row["calls"] for row in rows if row["complete"]) / sum(row["calls"] for row in rows)


def in_order(frames, names):
    """Whether `names` are among the frames, in this order."""
    rest = iter(frames)
    return all(name in rest for name in names)


@pytest.mark.parametrize("flags", [[], ["--unwind", "user"], ["-e", "getsid"],
                                   ["--slower-than", "1ns"]], ids=" ".join)
def test_a_call_knows_its_goroutine(go, flags, data):
    record(data, go("switches"), "ids", flags=flags)
    calls = read_calls(data, "-e", "getsid")
    assert len(calls) == 600 and len({call["goroutine"] for call in calls}) == 30
    assert all(call["goroutine"] == int(call["args"][0]) for call in calls)


@pytest.mark.parametrize("mode", ["kernel", "user"])
def test_calls_on_the_system_stack_lead_to_their_goroutine(go, mode, data):
    record(data, go("switches"), "memory", flags=["--unwind", mode])
    calls = read_calls(data, "-k", "-e", "mmap")
    for names in (["runtime.systemstack", "runtime.makeslice", "main.allocate", "main.main"],
                  ["runtime.newstack", "runtime.morestack", "main.grow", "main.grow"]):
        found = [call for call in calls if in_order(call["stack"], names)]
        assert found and all(call["goroutine"] == 1 for call in found)
    assert any(call["stack_complete"] and "main.allocate" in call["stack"] for call in calls)


@pytest.mark.parametrize("case, inner", [("clock", "time.Now"), ("callers", "runtime.systemstack")])
def test_samples_on_the_system_stack_lead_to_their_goroutine(go, case, inner, data):
    record(data, go("switches"), case, flags=["-F", "999"])
    folded = callboard("export", "-i", data, "-f", "folded", "--weight", "cpu", "-o", "-").stdout
    rows = [(line.rpartition(" ")[0].split(";"), int(line.split()[-1]))
            for line in folded.splitlines()]
    ours = sum(weight for frames, weight in rows
               if in_order(frames, ["runtime.goexit", "main.main", "main.spin", inner]))
    broken = sum(weight for frames, weight in rows if "[incomplete]" in frames)
    assert ours > 10 * broken and ours > 0.5 * sum(weight for _, weight in rows)


@pytest.mark.parametrize("mode", ["kernel", "user"])
def test_stacks_cross_cgo_in_both_directions(go, mode, data):
    program = go("cgo")
    record(data, program, flags=["--unwind", mode])
    result = report(data)
    assert calls_through(result, "getuid", ["main.main", "runtime.main"]) == CALLS

    def crossings(syscall):
        rows = stacks_of(result, syscall)
        assert all(row["complete"] for row in rows)
        return sorted((frames.count("runtime.asmcgocall"), frames.count("runtime.cgocallback"),
                       "main.main" in frames)
                      for row in rows for frames in [row["frames"]] * row["calls"])

    assert crossings("getppid") == [(1, 0, True)] * CALLS + [(2, 1, True)] * CALLS
    assert crossings("getgid") == [(2, 2, True)] * CALLS
    assert crossings("getegid") == [(0, 1, False)] * CALLS
    assert all(holds(row["frames"], ["crosscall2", ANY, ANY, "start_thread"])
               for row in stacks_of(result, "getegid"))
    assert {call["goroutine"] for call in read_calls(data, "-e", "getppid,getgid")} == {1}
    assert whole_share(result) >= 0.99


def test_an_http_server_has_whole_stacks(go, data):
    record(data, go("switches"), "http")
    result = report(data)
    assert calls_through(result, "write", ["main.handle"]) >= 640
    assert whole_share(result) >= 0.99
