"""How fast `callboard report` reads, and how that grows with the recording.

With CALLBOARD_BASELINE, the path of another build's program, that one also records and reports
each command, for comparison.
"""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from attaching import recording
from harness import CALLBOARD, call_counts, record, report, run
from peers import cpu_and_memory, print_table, spread
from replaying import replay
from servers import free_port, redis, serving

RUNS = 5
BASELINE = os.environ.get("CALLBOARD_BASELINE")
BUFFER = ["--buffer-size", "128M"]
COMMANDS = {
    "dd, one byte a call": ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=250000"],
    "find, many files": ["find", "/usr/share", "/usr/include", "-size", "+1000G"],
}


def calls_in(data):
    return sum(call_counts(report(data)).values())


def median_s(runs):
    return statistics.median(seconds for seconds, _ in runs)


def compare(name, command, folder):
    data, old = folder / "perf.data", folder / "baseline.data"
    record(data, *command, flags=BUFFER, status=None)
    if BASELINE:
        run(BASELINE, "record", "-o", old, *BUFFER, "--", *command, status=None)
    ours, before = [], []
    for _ in range(RUNS):
        ours.append(cpu_and_memory(CALLBOARD, "report", "-i", data))
        if BASELINE:
            before.append(cpu_and_memory(BASELINE, "report", "-i", old))
    perf_s, perf_mb = cpu_and_memory("perf", "report", "--stdio", "-i", data)
    calls = calls_in(data)
    return [name, f"{calls:,}", spread([calls / seconds / 1e6 for seconds, _ in ours], 2),
            f"{median_s(before) / median_s(ours):.2f}" if BASELINE else "",
            f"{perf_s / median_s(ours):.1f}", f"{ours[0][1]:.0f}", f"{perf_mb:.0f}"]


def record_requests(data, count):
    port = free_port()
    with serving(port, *redis(data.parent, port), stdout=subprocess.DEVNULL) as server, \
            recording(data, "-p", server.pid, *BUFFER):
        run("redis-benchmark", "-p", port, "-n", count, "-t", "set", "-q")
    assert report(data)["requests"][0]["count"] >= count


def growth(name, make, sizes, data):
    row = [name]
    for size in sizes:
        make(data, size)
        runs = [cpu_and_memory(CALLBOARD, "report", "-i", data) for _ in range(RUNS)]
        row += [f"{size:,}", spread([seconds / size * 1e6 for seconds, _ in runs], 1),
                f"{runs[0][1]:.0f}"]
    return row


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table("`callboard report`, by CPU time.",
                    ["Recording", "Calls", "Million calls a second", "As fast as the baseline",
                     "As `perf report`", "MB", "perf's MB"],
                    [compare(*workload, folder) for workload in COMMANDS.items()])
        print_table("The same at ten times the size.",
                    ["Recording of", *["Count", "µs for each", "MB"] * 2],
                    [growth(*case, folder / "perf.data") for case in (
                        ("Requests to redis, from 50 clients", record_requests, (20_000, 200_000)),
                        ("Distinct stacks", lambda data, size: replay("z", data, "stacks", size),
                         (26_214, 262_144)))])
