"""Go's stacks across the runtime's switches, and its goroutines, in the oldest and newest Go."""

import subprocess

import pytest

import golang
from attaching import background
from containers import wait_until
from frames import calls_through
from golang import go_workload, whole_share
from harness import callboard, record, report

pytestmark = pytest.mark.parametrize("version", golang.VERSIONS)


@pytest.mark.parametrize("flags", [[], ["--unwind", "user"], ["-e", "getsid"],
                                   ["--slower-than", "1ns"]], ids=" ".join)
def test_a_call_knows_its_goroutine(version, flags, data):
    record(data, go_workload(version, "switches"), "ids", flags=flags)
    golang.assert_goroutines_are_known(data)


@pytest.mark.parametrize("mode", ["kernel", "user"])
def test_calls_on_the_system_stack_lead_to_their_goroutine(version, mode, data):
    record(data, go_workload(version, "switches"), "memory", flags=["--unwind", mode])
    golang.assert_calls_lead_to_their_goroutine(data)


@pytest.mark.parametrize("case, inner", [("clock", "time.Now"), ("callers", "runtime.systemstack")])
def test_samples_on_the_system_stack_lead_to_their_goroutine(version, case, inner, data):
    record(data, go_workload(version, "switches"), case, flags=["-F", "999"])
    golang.assert_samples_lead_to_their_goroutine(data, inner)


@pytest.mark.parametrize("mode", ["kernel", "user"])
def test_stacks_cross_cgo_in_both_directions(version, mode, data):
    record(data, go_workload(version, "cgo"), flags=["--unwind", mode])
    golang.assert_stacks_cross_cgo(data)
    assert whole_share(report(data)) >= 0.99


def test_a_goroutine_that_is_already_asleep_in_c(version, data):
    with background([go_workload(version, "cgo"), "wait"], stdin=subprocess.PIPE) as program:
        wait_until(lambda: "pipe" in open(f"/proc/{program.pid}/wchan").read(), "its read")
        callboard("record", "-o", data, "-p", program.pid, "--duration", "100ms")
    assert calls_through(report(data), "read", ["runtime.asmcgocall"]) == 1
    assert calls_through(report(data), "read", ["main.main", "runtime.main"]) == 1


def test_an_http_server_has_whole_stacks(version, data):
    record(data, go_workload(version, "server"))
    result = report(data)
    assert calls_through(result, "write", ["main.handle"]) >= 640
    assert whole_share(result) >= 0.99
