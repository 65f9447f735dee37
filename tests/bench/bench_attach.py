"""How long it takes to attach to 1,000 threads."""

import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from attaching import Gate, background, tenant
from harness import CALLBOARD, report
from peers import ROUNDS, print_table, spread

THREADS = 1000


def seconds_until(words, line_start, stop=lambda process: process.terminate(), **options):
    """From starting a tracer to the line in which it says that it has attached."""
    start = time.monotonic()
    with background(list(map(str, words)), stderr=subprocess.PIPE, text=True, **options) as tracer:
        assert any(line_start in line for line in tracer.stderr)
        elapsed = time.monotonic() - start
        stop(tracer)
        tracer.stderr.read()
    return elapsed


def attach_times(folder, pid):
    data = folder / "perf.data"
    ours = seconds_until([CALLBOARD, "record", "-o", data, "-p", pid], "callboard: recording")
    assert len(report(data, "--by", "thread")["threads"]) == THREADS
    strace = seconds_until(["strace", "-f", "-o", "/dev/null", "-p", pid], "attached")
    # perf runs its command once it has attached.
    perf = seconds_until(
        ["unshare", "-m", "perf", "record", "-N", "-B", "-g", "-o", folder / "peer.data", "-e",
         "raw_syscalls:sys_enter,raw_syscalls:sys_exit", "-p", pid, "--", "sh", "-c",
         "echo started >&2"], "started", stop=lambda process: None)
    return {"callboard": ours, "perf record": perf, "strace -f": strace}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        gate = Gate(folder)
        with background([tenant(), "1", gate.path, str(THREADS)]) as crowd:
            gate.await_arrival()
            runs = [attach_times(folder, crowd.pid) for _ in range(ROUNDS)]
    ms = {tool: [1000 * each[tool] for each in runs] for tool in runs[0]}
    print_table(f"Attaching to {THREADS:,} threads.", ["tracer", "ms", "of perf record"],
                [[tool, spread(each), f"{median(each) / median(ms['perf record']):.2f}"]
                 for tool, each in ms.items()])
