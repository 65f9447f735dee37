"""Reading perf's own recordings beside `perf script`, and what -z and --last cost."""

import statistics
import tempfile
from pathlib import Path

from harness import CALLBOARD, record, run, workload
from peers import ROUNDS, Callboard, Measurement, cpu_and_memory, interleave, print_table, spread
from perf_tools import dump

CALLS = 1000000


def perf_recording(data, calls):
    loop = workload("loop.c", "-fno-omit-frame-pointer", name="loop_with_frame_pointers")
    run("unshare", "-m", "perf", "record", "-o", data, "-m", "16M", "--user-callchains", "-e",
        "raw_syscalls:sys_enter/call-graph=fp/,raw_syscalls:sys_exit", "--", loop, calls, 64)


def own_recording(data, calls):
    record(data, workload("loop.c"), calls, 64)


def reading_row(name, make, calls, data):
    make(data, calls)
    samples = dump(data, "--stats")["records"]["SAMPLE"]
    ours = [cpu_and_memory(CALLBOARD, "report", "-i", data) for _ in range(ROUNDS)]
    our_s = statistics.median(seconds for seconds, _ in ours)
    # perf script takes minutes on the large files, which are here for their memory.
    ratios = [cpu_and_memory("perf", "script", "-i", data)[0] / our_s
              for _ in range(3 * (calls < CALLS))]
    data.unlink()
    return [name, f"{samples:,}", f"{samples / our_s / 1e6:.1f}",
            spread(ratios) if ratios else "", f"{ours[0][1]:.0f}"]


def writing_rows():
    def once(tracer, is_last_round):
        with Measurement(tracer, [workload("loop.c"), CALLS, 1]) as measurement:
            return measurement.finish()

    flags = [[], ["-z"], ["--rotate", "1h"], ["--last", "1h", "-z"]]
    results = interleave([Callboard(*each) for each in flags], once)
    plain_s = statistics.median(one.cpu_s for one in results["callboard"])
    return [[name, spread([one.cpu_s / plain_s for one in runs], 2),
             f"{runs[-1].file_bytes / CALLS:.1f}" if runs[-1].file_bytes else ""]
            for name, runs in results.items()]


def main():
    with tempfile.TemporaryDirectory() as folder:
        rows = [reading_row(name, make, calls, Path(folder) / "perf.data")
                for name, make in (("perf record", perf_recording), ("callboard", own_recording))
                for calls in (CALLS // 2, CALLS * 5)]
    print_table("`callboard report` on a loop among 64 stacks, by CPU time",
                ["Recorded by", "Samples", "Million samples a second",
                 "Times as fast as `perf script`", "MB"], rows)
    print_table("Writing a loop of one stack",
                ["Recorder", "CPU time with the loop's, to the default's", "Bytes a call"],
                writing_rows())
