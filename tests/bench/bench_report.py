"""How fast `callboard report` reads, beside `perf report` on the same files."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import CALLBOARD, call_counts, record, report

RUNS = 7
PERF_RUNS = 3
WORKLOADS = {
    "dd, one byte a call": ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000"],
    "find, many files": ["find", "/usr", "-size", "+1000G"],
}


def measure(*command):
    """CPU seconds and peak megabytes. Both programs have one thread and read from the cache."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(name, data):
    calls = sum(call_counts(report(data)).values())
    ours, theirs = [], []
    for run in range(RUNS):
        ours.append(measure(CALLBOARD, "report", "-i", data))
        if run < PERF_RUNS:
            theirs.append(measure("perf", "report", "--stdio", "-i", data))
    rates = sorted(calls / seconds / 1e6 for seconds, _ in ours)
    our_s, perf_s = (statistics.median(s for s, _ in runs) for runs in (ours, theirs))
    print(f"| {name} | {calls:,} | {statistics.median(rates):.2f} ({rates[0]:.2f} to "
          f"{rates[-1]:.2f}) | {perf_s / our_s:.1f} | {ours[0][1]:.0f} | {theirs[0][1]:.0f} |")


def main():
    print("| Recording | Calls | Million calls a second | Times as fast as `perf report` | MB "
          "| perf's MB |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, command in WORKLOADS.items():
            data = Path(folder) / "perf.data"
            record(data, *command, flags=["--buffer-size", "128M"], status=None)
            compare(name, data)
            data.unlink()


if __name__ == "__main__":
    main()
