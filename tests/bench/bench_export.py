"""How fast each export is, beside `callboard report`, and the size and loading time of the page."""

import statistics
import tempfile
from pathlib import Path

from bench_report import measure
from browser import chromium, open_report
from harness import CALLBOARD, call_counts, record, report, workload

RUNS = 5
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
            runs[label].append(measure(CALLBOARD, *command, "-i", data))
            sizes[label] = out.stat().st_size
    report_s = statistics.median(seconds for seconds, _ in runs["report"])
    for label in list(commands)[1:]:
        rates = sorted(calls / seconds / 1e6 for seconds, _ in runs[label])
        rate = statistics.median(rates)
        print(f"| {name} | {label} | {rate:.2f} ({rates[0]:.2f} to {rates[-1]:.2f}) | "
              f"{calls / 1e6 / rate / report_s:.1f} | {sizes[label] / calls:.1f} | "
              f"{runs[label][0][1]:.0f} |")


def measure_page(name, data, calls):
    page = data.with_name("report.html")
    measure(CALLBOARD, "report", "-i", data, "--html", page)
    with chromium() as driver:
        times = sorted(open_report(driver, page) / 1000 for _ in range(RUNS))
    return (f"| {name} | {calls:,} | {page.stat().st_size / 1e6:.1f} | "
            f"{statistics.median(times):.2f} ({times[0]:.2f} to {times[-1]:.2f}) |")


def main():
    print("| Recording | Output | Million calls a second | Times as long as `report` "
          "| Bytes a call | MB of memory |")
    print("|---|---|---|---|---|---|")
    pages = []
    with tempfile.TemporaryDirectory() as folder:
        for name, command in workloads().items():
            data = Path(folder) / "perf.data"
            record(data, *command, flags=["--buffer-size", "512M"], status=None)
            calls = sum(call_counts(report(data)).values())
            compare(name, data, calls)
            pages.append(measure_page(name, data, calls))
            data.unlink()
    print("\n| Recording | Calls | Page, MB | Seconds until drawn |\n|---|---|---|---|")
    print("\n".join(pages))


if __name__ == "__main__":
    main()
