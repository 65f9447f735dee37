"""Attaching to 1,000 threads, and what a process outside the scope pays meanwhile."""

import resource
import subprocess
import tempfile
import time
import uuid
from contextlib import nullcontext
from pathlib import Path
from statistics import median

from attaching import Gate, background, recording, tenant
from containers import V2_TREE, remove_cgroup
from harness import CALLBOARD, report, run
from peers import ROUNDS, print_table, spread

THREADS = 1000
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
    assert len(report(data, "--by", "thread")["threads"]) == THREADS
    strace = seconds_until(["strace", "-f", "-o", "/dev/null", "-p", pid], "attached")
    # perf runs its command once it has attached.
    perf = seconds_until(
        ["unshare", "-m", "perf", "record", "-N", "-B", "-g", "-o", folder / "peer.data", "-e",
         "raw_syscalls:sys_enter,raw_syscalls:sys_exit", "-p", pid, "--", "sh", "-c",
         "echo started >&2"], "started", stop=lambda process: None)
    return {"callboard": ours, "perf record": perf, "strace -f": strace}


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def outside_ns(data, flags):
    with recording(data, *flags) if flags else nullcontext():
        start_s = children_cpu_s()
        run(tenant(), OUTSIDE_CALLS)
        return 1e9 * (children_cpu_s() - start_s) / OUTSIDE_CALLS


def compare(title, unit, runs, base):
    values = {name: [each[name] for each in runs] for name in runs[0]}
    print_table(title, ["", unit, f"of {base}"],
                [[name, spread(each), f"{median(each) / median(values[base]):.2f}"]
                 for name, each in values.items()])


def main():
    cgroup = V2_TREE / f"callboard-test-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        gate = Gate(folder)
        with background([tenant(), "1", gate.path, str(THREADS)]) as crowd:
            gate.await_arrival()
            runs = [{tool: 1000 * s for tool, s in attach_times(folder, crowd.pid).items()}
                    for _ in range(ROUNDS)]
            compare(f"Attaching to {THREADS:,} threads.", "ms", runs, "perf record")

            scopes = {"no recorder": [], "-p": ["-p", crowd.pid], "--cgroup": ["--cgroup", cgroup]}
            cgroup.mkdir()
            try:
                runs = [{scope: outside_ns(folder / "perf.data", flags)
                         for scope, flags in scopes.items()} for _ in range(ROUNDS)]
            finally:
                remove_cgroup(cgroup)
            compare("getppid outside the scope.", "ns of CPU", runs, "no recorder")


if __name__ == "__main__":
    main()
