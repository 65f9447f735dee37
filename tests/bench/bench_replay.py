"""The recorder with no kernel: each thread's speed, and how its memory and its time grow."""

import tempfile
from pathlib import Path
from statistics import median

from harness import CALLBOARD
from peers import cpu_and_memory, print_table
from replaying import replay

CALLS = 5_000_000
PROCESSES_AN_HOUR = 4 * 3600


def measure(mode, scenario, count, reads=False):
    with tempfile.TemporaryDirectory(prefix="callboard-bench-") as folder:
        data = Path(folder) / "data"
        result = replay(mode, data, scenario, count)
        if reads:
            result["report"] = cpu_and_memory(CALLBOARD, "report", "-i", data)
        return result


def speeds(mode):
    runs = [measure(mode, "calls", CALLS) for _ in range(3)]
    for run in runs:
        stages_ns = run["collector_ns"] + run["tracker_ns"] + run["decoder_ns"]
        run["others_ns"] = max(run["cpu_us"] * 1000 - stages_ns, 1)
    costs_ns = [median(run[key] for run in runs) / CALLS
                for key in ("tracker_ns", "decoder_ns", "others_ns")]
    return [mode, *(f"{ns:.0f}" for ns in costs_ns), f"{1000 / max(costs_ns):.1f}"]


def growth(mode, scenario, count):
    small, large = (measure(mode, scenario, size, reads=True) for size in (count, 10 * count))
    return [f"{mode}, {count:,} and {10 * count:,} {scenario}",
            f"{large['cpu_us'] / small['cpu_us']:.1f}",
            f"{small['peak_kb'] // 1024}, {large['peak_kb'] // 1024}",
            f"{large['report'][0] / small['report'][0]:.1f}",
            f"{small['report'][1]:.0f}, {large['report'][1]:.0f}"]


def main():
    print_table("CPU ns for a call, 20 frames deep.",
                ["mode", "tracker", "decoder", "writers", "million calls a second, narrowest"],
                [speeds(mode) for mode in ("plain", "z", "last")])
    print_table("Peak MB with four new programs a second.", ["mode", "2 hours", "24 hours"],
                [[mode, *(measure(mode, "churn", hours * PROCESSES_AN_HOUR)["peak_kb"] // 1024
                          for hours in (2, 24))] for mode in ("last", "rotate", "summary")])
    print_table("At ten times the size.",
                ["recording", "times the CPU", "peak MB", "report: times the CPU", "report: MB"],
                [growth("plain", "mappings", 10_000), growth("summary", "mappings", 10_000),
                 growth("summary", "stacks", 200_000)])
