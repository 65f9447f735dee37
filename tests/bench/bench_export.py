"""How fast each export is, beside `callboard report`, and the size and loading time of the page."""

import statistics
import tempfile
from pathlib import Path

from browser import chromium, open_report
from harness import CALLBOARD, call_counts, record, report, workload
from peers import cpu_and_memory, print_table, spread

RUNS = 3
FORMATS = ["folded", "pprof", "trace-event", "optick", "xray", "seccomp"]


def workloads():
    return {"loop, 4 threads, 64 stacks": [workload("loop.c"), 250_000, 64, 4],
            "find, many files": ["sh", "-c", "for i in 1 2 3; do find /usr -size +1000G; done"]}


def compare(name, data, calls):
    out = data.with_name("out")
    commands = {"report": ["report"], "report --html": ["report", "--html", out],
                **{f: ["export", "--format", f, "-o", out] for f in FORMATS}}
    runs = {label: [] for label in commands}
    sizes = {}
    for _ in range(RUNS):
        for label, command in commands.items():
            out.write_text("")
            runs[label].append(cpu_and_memory(CALLBOARD, *command, "-i", data))
            sizes[label] = out.stat().st_size
    report_s = statistics.median(seconds for seconds, _ in runs["report"])
    for label in list(commands)[1:]:
        times = [seconds for seconds, _ in runs[label]]
        yield [name, label, spread([calls / seconds / 1e6 for seconds in times], 2),
               f"{statistics.median(times) / report_s:.1f}", f"{sizes[label] / calls:.1f}",
               f"{runs[label][0][1]:.0f}"]


def measure_page(name, data, calls):
    page = data.with_name("report.html")
    cpu_and_memory(CALLBOARD, "report", "-i", data, "--html", page)
    with chromium() as driver:
        times = [open_report(driver, page) / 1000 for _ in range(RUNS)]
    return [name, f"{calls:,}", f"{page.stat().st_size / 1e6:.1f}", spread(times, 2)]


def main():
    exports, pages = [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, command in workloads().items():
            data = Path(folder) / "perf.data"
            record(data, *command, flags=["--buffer-size", "512M"], status=None)
            calls = sum(call_counts(report(data)).values())
            exports += compare(name, data, calls)
            pages.append(measure_page(name, data, calls))
            data.unlink()
    print_table("Exports, by CPU time.",
                ["Recording", "Output", "Million calls a second", "Times as long as `report`",
                 "Bytes a call", "MB of memory"], exports)
    print_table("The page.", ["Recording", "Calls", "Page, MB", "Seconds until drawn"], pages)
