"""Builds the Go workloads, and checks their recordings, here and in the guests."""

import functools
import os
import shutil

import pytest

from conda import conda_program
from frames import calls_through, holds
from harness import BUILD, WORKLOADS, callboard, report, run, stacks_of
from tracing import read_calls

VERSIONS = ["debian", "newest"]
CGO_CALLS = 50


@functools.cache
def go_workload(version, name, for_arm64=False, folder="languages"):
    """A stripped build of a file of tests/workloads."""
    compiler = conda_program("go") if version == "newest" else shutil.which("go")
    if not compiler:
        pytest.skip("go is not installed")
    program = BUILD / "workloads" / f"go-{version}-{name}{'-arm64' * for_arm64}"
    target = {"GOARCH": "arm64", "CC": "aarch64-linux-gnu-gcc"} if for_arm64 else {"CC": "gcc"}
    run(compiler, "build", "-ldflags=-s -w", "-o", program, WORKLOADS / folder / f"{name}.go",
        env={**os.environ, "GOCACHE": str(BUILD / "go-cache"), "CGO_ENABLED": "1", **target})
    return program


def whole_share(result):
    rows = result["stacks"]
    return sum(row["calls"] for row in rows if row["complete"]) / sum(row["calls"] for row in rows)


def in_order(frames, names):
    """Whether `names` are among the frames, in this order."""
    rest = iter(frames)
    return all(name in rest for name in names)


def assert_goroutines_are_known(data):
    """For `switches ids`."""
    calls = read_calls(data, "-e", "getsid")
    assert len(calls) == 600 and len({call["goroutine"] for call in calls}) == 30
    assert all(call["goroutine"] == int(call["args"][0]) for call in calls)


def assert_calls_lead_to_their_goroutine(data):
    """For `switches memory`."""
    calls = read_calls(data, "-k", "-e", "mmap")
    for names in (["runtime.systemstack", "runtime.makeslice", "main.allocate", "main.main"],
                  ["runtime.newstack", "runtime.morestack", "main.grow", "main.grow"]):
        found = [call for call in calls if in_order(call["stack"], names)]
        assert found and all(call["goroutine"] == 1 for call in found)
    assert any(call["stack_complete"] and "main.allocate" in call["stack"] for call in calls)


def assert_samples_lead_to_their_goroutine(data, inner, is_emulated=False):
    """For `switches clock` and `switches callers`, which spend their time beneath `inner`.

    Under emulation there are few samples, and many fall in the runtime's start and its signals.
    """
    folded = callboard("export", "-i", data, "-f", "folded", "--weight", "cpu", "-o", "-").stdout
    rows = [(line.rpartition(" ")[0].split(";"), int(line.split()[-1]))
            for line in folded.splitlines()]
    ours = sum(weight for frames, weight in rows
               if in_order(frames, ["runtime.goexit", "main.main", "main.spin", inner]))
    broken = sum(weight for frames, weight in rows if "[incomplete]" in frames)
    margin, share = (2, 0.1) if is_emulated else (10, 0.25)
    assert ours > margin * broken and ours > share * sum(weight for _, weight in rows), folded


def assert_stacks_cross_cgo(data):
    """For `cgo`."""
    result = report(data)

    def crossings(syscall):
        rows = stacks_of(result, syscall)
        assert all(row["complete"] for row in rows)
        return sorted((frames.count("runtime.asmcgocall"), frames.count("runtime.cgocallback"),
                       "main.main" in frames)
                      for row in rows for frames in [row["frames"]] * row["calls"])

    assert calls_through(result, "getuid", ["main.main", "runtime.main"]) == CGO_CALLS
    assert crossings("getppid") == [(1, 0, True)] * CGO_CALLS + [(2, 1, True)] * CGO_CALLS
    assert crossings("getgid") == [(2, 2, True)] * CGO_CALLS
    assert crossings("getegid") == [(0, 1, False)] * CGO_CALLS
    assert all(holds(row["frames"], ["runtime.cgocallback", "crosscall2", ".*", ".*", ".*"])
               for row in stacks_of(result, "getegid"))
    assert {call["goroutine"] for call in read_calls(data, "-e", "getppid,getgid")} == {1}


def assert_nap_is_seen(data, keeps_frame_pointers=True):
    nap, = (cause for cause in report(data)["causes"] if cause["kind"] == "sleep")
    assert nap["time_ns"] > 0.3e9 and (nap["complete"] or not keeps_frame_pointers)
    assert nap["complete"] == (nap["frames"][-1] == "runtime.goexit")
    assert in_order(nap["frames"], ["time.Sleep", "main.nap", "main.main", "runtime.main"])
