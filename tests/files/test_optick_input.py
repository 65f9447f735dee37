"""Optick captures as input, by the rules of Optick's own reader."""

import json

import pytest

from exports import folded
from foreign import brofiler_example, optick_example
from harness import call_counts, callboard, report


@pytest.mark.parametrize("compression", [0, 1, 2])
def test_report_and_export(data, compression):
    data.write_bytes(optick_example(compression))
    result = report(data)
    # Two of the four entries are invalid. One of no length is not.
    assert call_counts(result) == {"syscall_77": 2}
    assert result["syscalls"][0]["total_ns"] == 100_000
    assert result["samples"] == {"total": 3, "in_syscall": 1}
    assert {row["name"]: (row["calls"], row["total_ns"]) for row in result["functions"]
            if row["calls"]} == {"Frame": (1, 800_000), "Physics": (2, 300_000)}
    assert folded(data, "--weight", "calls") == {
        ("Main", "WinMain", "Läden", "game.exe+0x234", "syscall_77"): 1, ("Main", "syscall_77"): 1,
        ("Main", "Frame"): 1, ("Main", "Frame", "Physics"): 2}
    assert ("Main", "WinMain", "Draw") in folded(data, "--weight", "cpu")


def test_dump_gives_stacks_in_time_order_with_their_reason(data):
    data.write_bytes(optick_example())
    listing = json.loads(callboard("dump", "-i", data, "--json").stdout)
    assert [(stack["time_ns"], stack["reason"], stack["frames"])
            for stack in listing["threads"][0]["stacks"]] == [
        (200_000, "SysCall", ["0x1234", "Läden", "WinMain"]),
        (250_000, "AutoSample", ["Draw", "WinMain"]),
        (400_000, "AutoSample", ["Draw", "WinMain"]),
        (550_000, "AutoSample", ["Draw", "WinMain"])]
    assert listing["records"]["SyscallPack"] == 1
    assert listing["contents"] == {"threads": 1, "scopes": 3, "syscalls": 2, "stacks": 4,
                                   "switches": 0, "invalid_entries": 3}
    assert "Physics" in callboard("dump", "-i", data).stdout


def test_a_cut_capture_is_read_up_to_the_cut(data):
    data.write_bytes(optick_example()[:-20])
    assert "response at offset 0x" in callboard("report", "-i", data).stderr
    assert call_counts(report(data)) == {"syscall_77": 2}
    data.write_bytes(optick_example(1)[:-20])
    assert "compressed data at offset 0x" in callboard("report", "-i", data).stderr
    data.write_bytes(optick_example()[:40])
    assert "offset 0x8" in callboard("report", "-i", data, status=1).stderr


def test_a_brofiler_call_goes_to_the_stack_of_exactly_its_time(data):
    data.write_bytes(brofiler_example())
    result = report(data)
    assert call_counts(result) == {"syscall_77": 1, "syscall_79": 1}
    assert (result["lost"]["syscalls"], result["samples"]["total"]) == (1, 2)
    assert {row["name"]: row["total_ns"] for row in result["functions"] if row["calls"]} == {
        "Frame": 800_000, "Physics": 200_000}
    assert result["time"]["blocked_outside_ns"] == 200_000
    assert {("Main", "WinMain", "Load", "syscall_77"), ("Audio", "Mix", "syscall_79")} < set(
        folded(data, "--weight", "calls"))
    assert "Brofiler" in callboard("report", "-i", data).stdout


def test_dump_lists_a_brofiler_capture(data):
    data.write_bytes(brofiler_example())
    listing = json.loads(callboard("dump", "-i", data, "--json").stdout)
    assert (listing["header"]["format"], listing["records"]["SysCallBoard"]) == ("Brofiler", 1)
    assert [(stack["reason"], stack["frames"]) for stack in listing["threads"][0]["stacks"]] == [
        ("SysCall", ["Load", "WinMain"]), ("AutoSample", ["Draw", "WinMain"]),
        ("AutoSample", ["Draw", "WinMain"])]
    assert listing["contents"]["syscalls_without_stack"] == 1


def test_a_cut_brofiler_capture_keeps_its_stacks_as_samples(data):
    data.write_bytes(brofiler_example()[:-20])
    assert "response at offset 0x" in callboard("report", "-i", data).stderr
    assert report(data)["samples"]["total"] == 4
