"""The CPU time that each tracer adds to real programs, its own and its start-up included."""

import tempfile
from pathlib import Path
from statistics import median

from peers import (Bare, Callboard, Measurement, Perf, interleave, percent, print_table, spread)

SOURCES = 150
SQL = ("create table t(n, text);" + "insert into t values (random(), hex(randomblob(200)));" * 2000)


def write_project(folder):
    for index in range(SOURCES):
        (folder / f"f{index}.c").write_text(f"#include <stdio.h>\nint f{index}(void) {{ "
                                            f"return puts(\"{index}\"); }}\n")
    (folder / "Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")


def compare(title, command, folder):
    def measure(tracer, is_last):
        (folder / "test.db").unlink(missing_ok=True)
        with Measurement(tracer, command, cwd=folder) as measurement:
            done = measurement.finish()
            return done, tracer.quality(measurement.data, done.output) if is_last else None

    results = interleave([Bare(), Callboard(), Perf("fp"), Perf("dwarf")], measure)
    bare_s = median(done.cpu_s for done, _ in results.pop(Bare.name))
    added = {name: [done.cpu_s - bare_s for done, _ in runs] for name, runs in results.items()}
    print_table(
        f"{title}; {bare_s:.2f} s of CPU untraced.",
        ["tracer", "CPU s added", "of perf fp", "of perf dwarf", "calls kept", "whole stacks"],
        [[name, spread(added[name], 2), f"{median(added[name]) / median(added['perf fp']):.2f}",
          f"{median(added[name]) / median(added['perf dwarf']):.2f}", f"{runs[-1][1][0]:,}",
          percent(runs[-1][1][1])] for name, runs in results.items()])


def main():
    with tempfile.TemporaryDirectory(prefix="callboard-bench-") as name:
        folder = Path(name)
        write_project(folder)
        compare(f"make -j2 of {SOURCES} small files", ["make", "-B", "-s", "-j2", "CC=gcc"], folder)
        compare("find over /usr", ["find", "/usr/share", "/usr/lib", "-size", "+9G"], folder)
        compare("sqlite3, 2,000 transactions",
                ["sqlite3", "test.db", "pragma synchronous = off;" + SQL], folder)
