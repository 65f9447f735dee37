"""Optick captures as input, by the rules of Optick's own reader."""

import json

import pytest

from exports import folded
from foreign import optick_example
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
