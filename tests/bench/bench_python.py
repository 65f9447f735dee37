"""What Python's frames cost: for one call, and on a server beside py-spy."""

import re
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from attaching import recording
from conda import conda_program
from harness import WORKLOADS, run, workload
from peers import ROUNDS, Bare, Callboard, Measurement, cpu_ns, interleave, print_table, spread
from python_servers import DEBIAN, serving

CALLS = 300_000
REQUESTS = 1500


def added_cpu_ns(tracer, command):
    """For each round, what the tracer adds to a call, its own CPU time included."""
    def measure(each, is_last):
        seconds = []
        for calls in 1, CALLS + 1:  # the difference leaves the start and the end out
            with Measurement(each, command(calls)) as measurement:
                seconds.append(measurement.finish().cpu_s)
        return (seconds[1] - seconds[0]) * 1e9 / CALLS

    results = interleave([Bare(), tracer], measure)
    return [ns - median(results[Bare.name]) for ns in results[tracer.name]]


def compare_calls():
    rows = []
    for tracer in Callboard(), Callboard("--summary"):
        native = added_cpu_ns(tracer, lambda calls: [workload("loop.c"), calls, 1])
        python = added_cpu_ns(
            tracer, lambda calls: [DEBIAN, WORKLOADS / "languages" / "loop.py", calls])
        rows.append([tracer.name, spread(native), spread(python),
                     f"{median(python) / median(native):.2f}"])
    print_table("CPU ns added to a getppid beneath 20 frames, the recorder's included.",
                ["tracer", "C", "Python 3.11", "ratio"], rows)


@contextmanager
def attached(tracer, pid, data):
    """Yields the tracer's pids."""
    if tracer == Bare.name:
        yield []
    elif tracer.startswith("py-spy"):
        with subprocess.Popen([conda_program("py-spy"), "record", *tracer.split()[1:], "-f", "raw",
                               "-o", data, "-p", str(pid)], stdout=subprocess.DEVNULL) as spy:
            time.sleep(0.3)
            yield [spy.pid]
            spy.send_signal(signal.SIGINT)
    else:
        with recording(data, *tracer.split()[1:], "-p", pid) as recorder:
            yield [recorder.pid]


def load(url):
    """Returns the requests a second."""
    output = run("ab", "-q", "-c", 4, "-n", REQUESTS, url).stdout
    return float(re.search(r"Requests per second: +(\S+)", output)[1])


def compare_on_server():
    tracers = [Bare.name, "callboard --sampled", "callboard", "py-spy", "py-spy --nonblocking"]
    cpu_us, rates = ({tracer: [] for tracer in tracers} for _ in range(2))
    with serving("uvicorn") as (server, url), tempfile.TemporaryDirectory() as folder:
        load(url)
        for tracer in tracers * ROUNDS:
            with attached(tracer, server.pid, Path(folder) / "data") as pids:
                before = cpu_ns([server.pid, *pids])
                rates[tracer].append(load(url))
                cpu_us[tracer].append((cpu_ns([server.pid, *pids]) - before) / 1e3 / REQUESTS)
    print_table(f"uvicorn, {REQUESTS:,} requests a round; py-spy takes 100 samples a second.",
                ["tracer", "CPU µs a request, with the tracer's", "added", "requests a second"],
                [[tracer, spread(cpu_us[tracer]),
                  f"{median(cpu_us[tracer]) / median(cpu_us[Bare.name]) - 1:.1%}",
                  spread(rates[tracer])] for tracer in tracers])


def main():
    compare_calls()
    compare_on_server()
