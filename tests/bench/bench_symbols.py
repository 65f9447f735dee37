"""What naming costs where it is hardest to hide: in a short run, and with many binaries."""

import re
import statistics
import tempfile
from pathlib import Path

from frames import calls_through
from harness import report, run, workload
from peers import Callboard, Measurement, Perf, interleave, print_table, spread

BINARIES = 2000


def cpu_ms(tracer, is_last):
    with Measurement(tracer, ["sleep", "1"]) as measurement:
        return measurement.finish().cpu_s * 1000


def many_binaries():
    """Copies of one program, each with a build id of its own."""
    program = workload("three_calls.c")
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1])
    with tempfile.TemporaryDirectory() as folder:
        for i in range(BINARIES):
            copy = Path(folder) / str(i)
            copy.write_bytes(program.read_bytes().replace(build_id, b"%020d" % i))
            copy.chmod(0o700)
        command = ["sh", "-c", 'for program in "$0"/*; do "$program"; done', folder]
        with Measurement(Callboard("-z"), command) as measurement:
            done = measurement.finish()
            named = calls_through(report(measurement.data), "getppid", ["inner.*", "outer.*"])
    return [f"{BINARIES:,}", f"{done.peak_bytes / 2**20:.0f}", f"{named / (50 * BINARIES):.1%}"]


def main():
    times = interleave([Callboard(), Perf("fp"), Perf("dwarf")], cpu_ms)
    peer = statistics.median(times["perf fp"])
    print_table("CPU time to record `sleep 1`. callboard also names the frames, with lines.",
                ["tracer", "ms", "ratio to perf fp"],
                [[name, spread(values), f"{statistics.median(values) / peer:.2f}"]
                 for name, values in times.items()])
    print_table("Distinct binaries, each run once.",
                ["binaries", "recorder's peak MB", "stacks whole and named"], [many_binaries()])
