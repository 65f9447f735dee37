"""XRay flight-data-recorder logs as input."""

import collections
import csv
import json
import re

import pytest

from exports import folded
from foreign import ENTER, EXIT, xray_buffer, xray_example, xray_function, xray_log, xray_meta
from harness import WORKLOADS, callboard, report, run

LONG_NS = 2 * (2**33 + 100)


def functions(log):
    return {row["name"]: (row["calls"], row["total_ns"]) for row in report(log)["functions"]}


@pytest.mark.needs("clang", "llvm-xray")
def test_a_real_log_has_the_counts_of_llvm_xray(tmp_path):
    program = tmp_path / "app"
    run("clang", "-O2", "-fxray-instrument", "-fxray-instruction-threshold=1", "-pthread",
        "-fxray-always-emit-customevents", WORKLOADS / "xray_calls.c", "-lstdc++", "-o", program)
    run(program, cwd=tmp_path)
    [log] = tmp_path.glob("xray-log.*")
    # `account` fails unless the thread that it happens to visit first has the first record.
    # So it gets the log sorted, as YAML, which it reads only under the number of version 1.
    ordered = tmp_path / "ordered.yaml"
    run("llvm-xray", "convert", log, "--sort", "--output-format=yaml", f"--output={ordered}")
    ordered.write_text(re.sub(r"version: +5", "version: 1", ordered.read_text(), count=1))
    text = run("llvm-xray", "account", ordered, f"--instr_map={program}", "--format=csv").stdout
    theirs = list(csv.DictReader(text.splitlines()))
    assert {name: calls for name, (calls, _) in functions(log).items()} == \
        {f"#{row['funcid']}": int(row["count"]) for row in theirs}

    log.with_name(log.name + ".map").symlink_to(program)
    ours = functions(log)
    assert {name: calls for name, (calls, _) in ours.items()} == \
        {row["function"]: int(row["count"]) for row in theirs} == \
        {"worker": 3, "tail_caller": 3000, "twice": 3000, "leaf": 6000, "recurse": 30}
    assert {name: ns / 1e9 for name, (_, ns) in ours.items()} == \
        pytest.approx({row["function"]: float(row["sum"]) for row in theirs}, rel=1e-2)
    assert folded(log, "--weight", "calls")["worker", "twice", "leaf"] == 6000


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_each_version_reaches_report_folded_and_trace_event(data, version):
    data.write_bytes(xray_example(version))
    assert functions(data) == {"#1": (1, LONG_NS), "#2": (3, 110)}
    assert folded(data) == {("#1",): LONG_NS - 100, ("#1", "#2"): 100, ("#2",): 10}
    trace = json.loads(callboard("export", "--format", "trace-event", "-i", "-", "-o", "-",
                                 input=data.read_bytes(), text=False).stdout)
    assert sorted((event["name"], event["tid"], event["ts"], event["dur"])
                  for event in trace["traceEvents"] if event["ph"] == "X") == [
        ("#1", 7, 2, LONG_NS / 1000), ("#2", 7, 2.02, 0.04), ("#2", 7, 2.12, 0.06),
        ("#2", 8, 2, 0.01)]


def test_dump_prints_every_kind_of_record(data):
    kinds = collections.Counter()
    for version in 1, 5:
        data.write_bytes(xray_example(version))
        listing = json.loads(callboard("dump", "-i", data, "--json").stdout)
        text = callboard("dump", "-i", data).stdout
        assert listing["records"] == collections.Counter(re.findall(r"- type: (\w+)", text))
        kinds.update(listing["records"])
    assert set(kinds) == {"BufferExtents", "NewBuffer", "WallClock", "PID", "NewCPUId", "TSCWrap",
                          "CustomEvent", "TypedEvent", "CallArgument", "EndOfBuffer", "Enter",
                          "EnterArgs", "Exit", "TailExit"}
    assert "\x1b" not in text and "0xabc" in text
    [typed] = [record for record in listing["data"] if record["type"] == "TypedEvent"]
    assert (typed["event_type"], typed["ticks"], typed["tid"]) == (42, 1020, 7)


def test_unpaired_records_are_counted(data):
    data.write_bytes(xray_log(5, xray_buffer(
        5, 7, 1000, xray_function(EXIT, 9, 0), xray_function(ENTER, 1, 1),
        xray_function(ENTER, 2, 1), xray_function(ENTER, 3, 1), xray_function(EXIT, 2, 10))))
    result = report(data)
    assert result["lost"]["records"] == 1
    assert {row["name"]: row["unfinished"] for row in result["functions"]} == \
        {"#1": 1, "#2": 0, "#3": 0}


@pytest.mark.parametrize("records, message", [
    (xray_meta(12), "metadata record at offset 0x80 has the unknown kind 12"),
    (xray_function(5, 1, 0), "function record at offset 0x80 has the unknown kind 5"),
    (xray_meta(1), "EndOfBuffer record at offset 0x80 belongs to version 1 only"),
    (xray_meta(5, "ii", 0, 0), "CustomEvent record at offset 0x80 has no payload"),
    (xray_meta(8, "ii", 50, 0), "TypedEvent record at offset 0x80 ends 50 bytes early"),
    (xray_meta(7, "Q", 0), "BufferExtents record at offset 0x80 is inside a buffer"),
    (xray_function(ENTER, 1, 0)[:5], "Enter record at offset 0x80 ends 3 bytes early"),
], ids=lambda value: "" if isinstance(value, bytes) else value)
def test_damage_is_placed_and_what_precedes_it_is_kept(data, records, message):
    data.write_bytes(xray_log(5, xray_buffer(5, 7, 1000, xray_function(ENTER, 1, 0),
                                             xray_function(EXIT, 1, 4), records)))
    for command in "report", "dump":
        assert message in callboard(command, "-i", data).stderr
    assert functions(data) == {"#1": (1, 8)}


@pytest.mark.parametrize("log, message", [
    (xray_log(6), "version 6 at offset 0"),
    (b"\3\0\0\0" + bytes(28), "xray_mode=xray-fdr"),
    (xray_log(5)[:20], "XRay header at offset 0"),
], ids=["version", "mode", "cut"])
def test_other_logs_are_refused(data, log, message):
    data.write_bytes(log)
    assert message in callboard("report", "-i", data, status=1).stderr
