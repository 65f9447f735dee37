"""Outside readers take each export of a recording with several threads, and agree with report."""

import base64
import collections
import csv
import gzip
import json
import re

import pytest

from exports import (KEPT, ODD_FUNCTION, SHOWN_FUNCTION, SHOWN_NAME, SHOWN_THREAD, Recording,
                     folded, pprof)
from harness import ROOT, callboard, report, run

WEIGHTS = ["wall", "cpu", "blocked", "calls"]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("export"))


def weight_under(stacks, *names):
    return sum(weight for stack, weight in stacks.items() if set(names) <= set(stack))


@pytest.mark.parametrize("weight", WEIGHTS)
def test_folded_adds_up_to_the_report(recording, weight):
    assert sum(folded(recording.data, "--weight", weight).values()) == recording.totals()[weight]


def test_folded_is_root_first_and_ends_in_the_syscall(recording):
    calls = folded(recording.data, "--weight", "calls")
    [stack] = [stack for stack in calls if stack[0] == "first" and stack[-1] == "getppid"]
    assert stack[-4:-2] == ("first_worker", "ask_parent") and calls[stack] == 300
    assert weight_under(folded(recording.data, "--weight", "blocked"), "main", "nap") >= 190e6
    cpu = folded(recording.data, "--weight", "cpu")
    assert weight_under(cpu, "compute") > 10 * weight_under(cpu, "nap")


def test_folded_keeps_hostile_names_in_their_fields(recording):
    calls = folded(recording.data, "--weight", "calls", "--failed", "-e", "openat")
    [stack] = [stack for stack in calls if "second_worker" in stack]
    assert stack[0] == SHOWN_THREAD.replace(";", "\\x3b")
    assert SHOWN_FUNCTION.replace(";", "\\x3b") in stack and calls[stack] == 7


def pprof_flat(path, weight, *flags):
    unit = [] if weight == "calls" else ["-unit=ns"]
    top = pprof(path, "-top", "-nodefraction=0", f"-sample_index={weight}", *unit, *flags)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +\S+ +\S+%  (.*)$", top, re.M)
    return {name: int(flat) for flat, name in rows if flat != "0"}


@pytest.mark.needs("go")
def test_pprof_totals(recording):
    path = recording.export("pprof")
    for weight in WEIGHTS:
        assert sum(pprof_flat(path, weight).values()) == recording.totals()[weight]
    assert pprof_flat(path, "calls") == recording.by_syscall("calls")
    assert pprof_flat(path, "calls", "-tagfocus=thread=first", "-tagignore=syscall=^[^g]") == {
        "getppid": 300}
    assert SHOWN_FUNCTION in pprof(path, "-raw")


@pytest.mark.needs("llvm-xray")
def test_llvm_xray_account(recording):
    log = recording.export("xray")
    run("llvm-xray", "fdr-dump", "--verify", log)
    text = run("llvm-xray", "account", log, f"--instr_map={log}.map", "--format=csv").stdout
    rows = {row["function"]: row for row in csv.DictReader(text.splitlines())}
    syscalls = {name[4:]: row for name, row in rows.items() if name.startswith("sys_")}
    assert {name: int(row["count"]) for name, row in syscalls.items()} == \
        recording.by_syscall("calls")
    assert {name: float(row["sum"]) * 1e9 for name, row in syscalls.items()} == \
        pytest.approx(recording.by_syscall("total_ns"), rel=1e-5)
    assert rows["ask_parent"]["count"] == "500"
    assert rows[SHOWN_FUNCTION.replace(";", "\\x3b").replace('"', "\\x22")]["count"] == "14"


@pytest.mark.needs("llvm-xray")
@pytest.mark.parametrize("aggregation, key", [("count", "calls"), ("time", "total_ns")])
def test_llvm_xray_stack(recording, aggregation, key):
    log = recording.export("xray")
    text = run("llvm-xray", "stack", log, f"--instr_map={log}.map", "--all-stacks",
               "--stack-format=flame", f"--aggregation-type={aggregation}").stdout
    totals = collections.Counter()
    for name, amount in re.findall(r";sys_(\w+); (\d+)$", text, re.M):
        totals[name] += int(amount)
    assert totals == recording.by_syscall(key)
    assert len(set(re.findall(r"^thread_\d+", text, re.M))) == 3


def test_xray_export_reads_back(recording):
    functions = report(recording.export("xray"))["functions"]
    assert {row["name"][4:]: (row["calls"], row["total_ns"]) for row in functions
            if row["name"].startswith("sys_")} == \
        {row["name"]: (row["calls"], row["total_ns"]) for row in recording.report["syscalls"]}


def test_trace_event_has_each_call_with_its_arguments_and_stack(recording):
    trace = json.loads(recording.export("trace-event").read_bytes().decode())
    calls = [event for event in trace["traceEvents"] if event["ph"] == "X"]
    assert collections.Counter(event["name"] for event in calls) == recording.by_syscall("calls")
    failed = [event for event in calls if "<img" in event["args"].get("on", "")
              and event["name"] == "openat"]
    assert [event["args"]["errno"] for event in failed] == ["ENOENT"] * 7
    quoted = SHOWN_NAME.replace('"', '\\"')
    assert failed[0]["args"]["args"].endswith(f'"{quoted}", O_RDONLY')
    frame, names = {"parent": str(failed[0]["sf"])}, []
    while "parent" in frame:
        frame = trace["stackFrames"][frame["parent"]]
        names.append(frame["name"])
    odd = ODD_FUNCTION.replace("\udcfe", "\\xfe")
    assert names[names.index(odd) + 1] == "second_worker"


# speedscope saves what it has imported when Ctrl+S is pressed.
SAVE_PROFILE = """
const done = arguments[0];
URL.createObjectURL = (blob) => { blob.text().then(done); return "#"; };
setInterval(() => dispatchEvent(
    new KeyboardEvent("keydown", { key: "s", ctrlKey: true })), 100);
"""


@pytest.mark.needs("chromium", "chromedriver")
def test_speedscope_imports_the_trace(recording):
    browser = pytest.importorskip("browser")
    viewer = ROOT / "node_modules/speedscope/dist/release/index.html"
    if not viewer.exists():
        pytest.skip("speedscope is not installed: run `npm ci`")
    loader = recording.folder / "load.js"
    encoded = base64.b64encode(recording.export("trace-event").read_bytes()).decode()
    loader.write_text(f'speedscope.loadFileFromBase64("trace.json", "{encoded}")')
    with browser.chromium("--enable-unsafe-swiftshader") as driver:
        driver.set_script_timeout(120)
        driver.get(f"{viewer.as_uri()}#localProfilePath={loader}")
        saved = json.loads(driver.execute_async_script(SAVE_PROFILE))
        assert not [line for line in browser.complaints(driver) if "Tried to end" in line]
    names = [frame["name"] for frame in saved["shared"]["frames"]]
    calls, time_us = collections.Counter(), collections.Counter()
    for profile in saved["profiles"]:
        stack = []
        for event in profile["events"]:
            if event["type"] == "O":
                stack.append((names[event["frame"]], event["at"]))
                continue
            name, began = stack.pop()
            if " {" in name:  # only calls have arguments
                calls[name.split()[0]] += 1
                time_us[name.split()[0]] += event["at"] - began
                assert name.split()[0] != "getppid" or stack[-2][0] == "ask_parent"
    assert len(saved["profiles"]) == 3
    assert calls == recording.by_syscall("calls")
    assert {name: us * 1000 for name, us in time_us.items()} == \
        pytest.approx(recording.by_syscall("total_ns"), abs=5)


def test_optick_export_reads_back(recording):
    capture = recording.export("optick")
    assert b"getppid" in gzip.decompress(capture.read_bytes()[8:])
    again = report(capture)
    for key in "calls", "errors", "total_ns", "max_ns", "blocked_in_call_ns", "samples":
        assert {row["name"]: row[key] for row in again["syscalls"]} == recording.by_syscall(key)
    assert again["samples"] == recording.report["samples"]
    # Names are UTF-16 there, so a byte that is no character comes back as its escape.
    assert {tuple(name.replace("\\\\xfe", "\\xfe") for name in stack): calls
            for stack, calls in folded(capture, "--weight", "calls").items()
            if stack[-1] in ("getppid", "getsid")} == \
        folded(recording.data, "--weight", "calls", "-e", "getppid,getsid")

    def calls(path):
        lines = callboard("trace", "-i", path, "--json").stdout.splitlines()
        keys = "pid tid syscall args start_ns duration_ns ret path fd_name stack_complete".split()
        return sorted(json.dumps([json.loads(line).get(key) for key in keys]) for line in lines)

    assert calls(capture) == calls(recording.data)


@pytest.mark.parametrize("name", ["trace-event", "optick", "xray", "seccomp"])
def test_sums_are_refused_where_calls_are_needed(tmp_path, name):
    data, out = KEPT / "odd_names_summary.data", tmp_path / "out"
    assert "--summary" in callboard("export", data, "--format", name, "-o", out, status=1).stderr
    assert not out.exists()
    assert sum(folded(data, "--weight", "calls").values()) == \
        sum(row["calls"] for row in report(data)["syscalls"])
