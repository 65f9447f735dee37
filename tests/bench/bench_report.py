"""How fast `callboard report` reads, beside `perf report` on the same files."""

import statistics
import tempfile
from pathlib import Path

from harness import CALLBOARD, call_counts, record, report
from peers import cpu_and_memory, print_table, spread

RUNS = 7
PERF_RUNS = 3
WORKLOADS = {
    "dd, one byte a call": ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000"],
    "find, many files": ["find", "/usr", "-size", "+1000G"],
}


def compare(name, data):
    calls = sum(call_counts(report(data)).values())
    ours, theirs = [], []
    for run in range(RUNS):
        ours.append(cpu_and_memory(CALLBOARD, "report", "-i", data))
        if run < PERF_RUNS:
            theirs.append(cpu_and_memory("perf", "report", "--stdio", "-i", data))
    our_s, perf_s = (statistics.median(s for s, _ in runs) for runs in (ours, theirs))
    return [name, f"{calls:,}", spread([calls / seconds / 1e6 for seconds, _ in ours], 2),
            f"{perf_s / our_s:.1f}", f"{ours[0][1]:.0f}", f"{theirs[0][1]:.0f}"]


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, command in WORKLOADS.items():
            data = Path(folder) / "perf.data"
            record(data, *command, flags=["--buffer-size", "128M"], status=None)
            rows.append(compare(name, data))
            data.unlink()
    print_table("`callboard report`, by CPU time.",
                ["Recording", "Calls", "Million calls a second", "Times as fast as `perf report`",
                 "MB", "perf's MB"], rows)
