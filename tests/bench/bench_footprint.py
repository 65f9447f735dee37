"""How soon a command starts under each tracer, and the recorder's memory as the work grows."""

import re
import time

from harness import workload
from peers import Callboard, Measurement, Perf, Strace, interleave, print_table, spread


def start_delay_ms(tracer, is_last):
    before_ns = time.time_ns()
    with Measurement(tracer, ["date", "+started %s%N"]) as measurement:
        return (int(re.search(r"started (\d+)", measurement.finish().output)[1]) - before_ns) / 1e6


def peak(title, command):
    with Measurement(Callboard("-z"), command) as measurement:
        done = measurement.finish(may_lose=True)
    return [title, f"{done.peak_bytes / 2**20:.0f}", re.search(r"(\S+) lost", done.output)[1]]


def main():
    delays = interleave([Callboard(), Perf("fp"), Strace()], start_delay_ms)
    print_table("From the tracer's start to the command's.", ["tracer", "ms"],
                [[name, spread(values)] for name, values in delays.items()])
    loop = workload("loop.c")
    processes = "i=0; while [ $i -lt {} ]; do /bin/true; i=$((i + 1)); done"
    print_table("The recorder's peak resident memory, with -z.", ["work", "MB", "lost"], [
        peak("1M calls", [loop, 1_000_000, 64]),
        peak("10M calls", [loop, 10_000_000, 64]),
        peak("16 busy threads, 2M calls", [loop, 125_000, 1, 16]),
        peak("10,000 short processes", ["sh", "-c", processes.format(10_000)]),
        peak("100,000 short processes", ["sh", "-c", processes.format(100_000)]),
    ])
