"""What --sampled adds to a busy server's own CPU time, and to a call inside and outside its scope.

A per cent is far below this kind of machine's drift. So one server takes the same load with and
without the recorder, many times in turn, and each pair gives a ratio. A further round with the
kernel's statistics on gives the time in the BPF programs, which has no such noise.
"""

import contextlib
import ctypes
import os
import platform
import re
import struct
import tempfile
from pathlib import Path
from statistics import median

from attaching import recording
from harness import run, workload
from peers import (ROUNDS, Bare, Callboard, Measurement, cpu_ns, print_table, process_tree,
                   spread)
from servers import free_port, nginx, packaged, postgres, redis, serving

PAIRS = 2 * ROUNDS + 1
SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32


@contextlib.contextmanager
def redis_and_load(folder):
    port = free_port()
    with serving(port, *redis(folder, port), "--logfile", os.devnull) as server:
        yield server, ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-n", 40_000, "-t", "set",
                       "-q"]


@contextlib.contextmanager
def nginx_and_load(folder):
    port = free_port()
    (folder / "index.html").write_text("x" * 1000)
    with serving(port, *nginx(folder, port)) as server:
        yield server, ["ab", "-q", "-k", "-c", 50, "-n", 25_000,
                       f"http://127.0.0.1:{port}/index.html"]


@contextlib.contextmanager
def postgres_and_load(folder):
    pgbench = packaged("postgresql-15", "usr/lib/postgresql/*/bin/pgbench")
    with postgres(folder) as database:
        run(pgbench, "-i", "-q", database.tcp)
        yield database.process, [pgbench, "-S", "-n", "-c", 4, "-t", 2000, database.tcp]


def own_cpu_ns(server, load):
    """With that of the children which it has waited for, as PostgreSQL does for its backends."""
    def so_far():
        fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
        reaped_ns = (int(fields[13]) + int(fields[14])) * 10**9 // os.sysconf("SC_CLK_TCK")
        return cpu_ns(process_tree(server.pid)) + reaped_ns

    before = so_far()
    run(*load)
    run("sleep", "0.05")
    return so_far() - before


@contextlib.contextmanager
def timing_programs():
    attributes = struct.pack("I", 0)
    fd = ctypes.CDLL(None).syscall(SYS_BPF[platform.machine()], BPF_ENABLE_STATS, attributes, 4)
    assert fd >= 0
    yield
    os.close(fd)


def programs_ns(pid):
    infos = (path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return sum(map(int, re.findall(r"^run_time_ns:\s+(\d+)", "".join(infos), re.M)))


def resident_mb(pid):
    """With its workers, and with each page that they share counted once."""
    return sum(int(re.search(r"Pss:\s+(\d+)", Path(f"/proc/{each}/smaps_rollup").read_text())[1])
               for each in process_tree(pid)) // 1024


def measure(name, start):
    added, recorders, megabytes = [], [], []
    with tempfile.TemporaryDirectory(prefix="callboard-bench-") as folder, \
            start(Path(folder)) as (server, load):
        flags = ["--sampled", "--last", "1m", "--children", "-p", server.pid]
        for _ in range(PAIRS):
            bare_ns = own_cpu_ns(server, load)
            with recording(Path(folder) / "data", *flags):
                own_cpu_ns(server, load)  # meanwhile the recorder reads the binaries, once
                added.append(100 * (own_cpu_ns(server, load) / bare_ns - 1))
        with recording(Path(folder) / "data", *flags) as recorder:
            for _ in range(ROUNDS):
                before_ns = cpu_ns(process_tree(recorder.pid))
                own_ns = own_cpu_ns(server, load)
                recorders.append(100 * (cpu_ns(process_tree(recorder.pid)) - before_ns) / own_ns)
                megabytes.append(resident_mb(recorder.pid))
            with timing_programs():
                own_ns = own_cpu_ns(server, load)
            return [name, spread(added, 1), f"{100 * programs_ns(recorder.pid) / own_ns:.1f}",
                    spread(recorders, 1), max(megabytes)]


def ns_per_call(output):
    return float(re.search(r"ns_per_call (\S+)", output)[1])


def compare_calls():
    loop = [workload("loop.c"), 500_000, 1]
    results = {"no tracer": [], "inside the scope": [], "outside it": []}
    for _ in range(PAIRS):
        for name, tracer in ("no tracer", Bare()), ("inside the scope", Callboard("--sampled")):
            with Measurement(tracer, loop) as measurement:
                results[name].append(ns_per_call(measurement.finish().output))
        with Measurement(Bare(), ["sleep", "60"]) as idle, \
                recording(os.devnull, "--sampled", "-p", idle.process.pid):
            results["outside it"].append(ns_per_call(run(*loop).stdout))
    print_table("A loop of getppid.", ["--sampled", "ns a call", "of no tracer"],
                [[name, spread(runs), f"{median(runs) / median(results['no tracer']):.2f}"]
                 for name, runs in results.items()])


def main():
    print_table(f"Per cent of the server's own CPU time; {PAIRS} pairs.",
                ["server", "added to it", "in BPF programs, host-wide", "the recorder's",
                 "the recorder's MB"],
                [measure("redis", redis_and_load), measure("nginx", nginx_and_load),
                 measure("PostgreSQL", postgres_and_load)])
    compare_calls()
