"""The time that each tracer adds to a loop of getppid, 20 frames deep."""

import re
from statistics import median

from harness import workload
from peers import (Bare, Bpftrace, Callboard, Measurement, Perf, Strace, interleave, percent,
                   print_table, spread)

CALLS = 1_000_000
FEWER_CALLS = {"strace -k": 500, "perf dwarf": 100_000, "bpftrace": 300_000}


def loop_for(tracer):
    if tracer.needs_frame_pointers:
        return workload("loop.c", "-fno-omit-frame-pointer", name="loop-fp")
    return workload("loop.c")


def measure(tracer, stacks, is_last):
    calls = FEWER_CALLS.get(tracer.name, CALLS)
    with Measurement(tracer, [loop_for(tracer), calls, stacks]) as measurement:
        done = measurement.finish(may_lose=True)  # the table shows it
        kept, whole = tracer.quality(measurement.data, done.output) if is_last else (None, None)
    if lost := re.search(r"([\d,]+) lost, ", done.output):
        kept = calls - int(lost[1].replace(",", ""))
    return {"ns": float(re.search(r"ns_per_call (\S+)", done.output)[1]),
            "all_ns": done.cpu_s * 1e9 / calls,
            "bytes": done.file_bytes / calls,
            "lost": None if kept is None else max(0, 1 - kept / calls), "whole": whole}


def compare(title, stacks, tracers):
    results = interleave([Bare(), *tracers], lambda tracer, last: measure(tracer, stacks, last))
    bare = results.pop(Bare.name)
    bare_ns, bare_all_ns = (median(run[key] for run in bare) for key in ("ns", "all_ns"))
    in_all = {name: median(run["all_ns"] for run in runs) - bare_all_ns
              for name, runs in results.items()}
    added = {name: [run["ns"] - bare_ns for run in runs] for name, runs in results.items()}
    print_table(
        f"{title}; a call takes {bare_ns:.0f} ns untraced.",
        ["tracer", "ns added to the thread", "of perf fp", "with the tracer's CPU", "of perf fp",
         "bytes a call", "lost at worst", "whole stacks"],
        [[name, spread(added[name]), f"{median(added[name]) / median(added['perf fp']):.2f}",
          f"{in_all[name]:,.0f}", f"{in_all[name] / in_all['perf fp']:.2f}",
          f"{runs[-1]['bytes']:,.1f}",
          percent(max((run["lost"] for run in runs if run["lost"] is not None), default=None)),
          percent(runs[-1]["whole"])]
         for name, runs in results.items()])


def main():
    compare("One stack", 1, [Callboard(), Callboard("-z"), Callboard("--last", "1s"),
                             Callboard("--summary"), Perf("fp"), Perf("dwarf"), Bpftrace(),
                             Strace()])
    compare("64 stacks in turn", 64, [Callboard(), Perf("fp")])
