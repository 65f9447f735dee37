"""Attaching to 1,000 threads, and what a process outside the scope pays meanwhile."""

import statistics
import subprocess
import tempfile
import time
import uuid
from contextlib import nullcontext
from pathlib import Path

from attaching import Gate, background, recording, tenant
from containers import V2_TREE, remove_cgroup
from harness import CALLBOARD, report, run

THREADS = 1000
RUNS = 7
OUTSIDE_CALLS = 1_000_000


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
    assert len(report(data)["threads"]) == THREADS
    strace = seconds_until(["strace", "-f", "-o", "/dev/null", "-p", pid], "attached")
    # perf runs its command once it has attached.
    perf = seconds_until(
        ["unshare", "-m", "perf", "record", "-N", "-B", "-g", "-o", folder / "peer.data", "-e",
         "raw_syscalls:sys_enter,raw_syscalls:sys_exit", "-p", pid, "--", "sh", "-c",
         "echo started >&2"], "started", stop=lambda process: None)
    return {"callboard": ours, "perf record": perf, "strace -f": strace}


def outside_ns(data, flags):
    with recording(data, *flags) if flags else nullcontext():
        start = time.monotonic_ns()
        run(tenant(), OUTSIDE_CALLS)
        return (time.monotonic_ns() - start) / OUTSIDE_CALLS


def print_table(title, unit, runs, base):
    print(f"| {title} | {unit} | Range | Ratio to {base} |\n|---|--:|--:|--:|")
    reference = statistics.median(each[base] for each in runs)
    for name in runs[0]:
        values = [each[name] for each in runs]
        median = statistics.median(values)
        print(f"| {name} | {median:.0f} | {min(values):.0f} to {max(values):.0f} "
              f"| {median / reference:.2f} |")
    print()


def main():
    cgroup = V2_TREE / f"callboard-test-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        gate = Gate(folder)
        with background([tenant(), "1", gate.path, str(THREADS)]) as crowd:
            gate.await_arrival()
            runs = [{tool: 1000 * s for tool, s in attach_times(folder, crowd.pid).items()}
                    for _ in range(RUNS)]
            print_table(f"Attaching to {THREADS:,} threads", "ms", runs, "perf record")

            scopes = {"no recorder": [], "-p": ["-p", crowd.pid], "--cgroup": ["--cgroup", cgroup]}
            cgroup.mkdir()
            try:
                runs = [{scope: outside_ns(folder / "perf.data", flags)
                         for scope, flags in scopes.items()} for _ in range(RUNS)]
            finally:
                remove_cgroup(cgroup)
            print_table("getppid outside the scope", "ns", runs, "no recorder")


if __name__ == "__main__":
    main()
