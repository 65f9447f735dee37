"""What Java's and JavaScript's frames cost for one call."""

from statistics import median

from bench_python import added_cpu_ns
from harness import workload
from jit import JIT, java, node
from peers import Callboard, print_table, spread


def main():
    programs = {
        "C": lambda calls: [workload("loop.c"), calls, 1],
        "Java": lambda calls: java("system", "Loop", calls),
        "Java, interpreted": lambda calls: java("system", "-Xint", "Loop", calls),
        "Node": lambda calls: node("system", JIT / "loop.cjs", calls),
    }
    added = {name: added_cpu_ns(Callboard(), command) for name, command in programs.items()}
    print_table("CPU ns added to a call beneath 20 frames, the recorder's included.",
                ["program", "ns", "of C"],
                [[name, spread(ns), f"{median(ns) / median(added['C']):.2f}"]
                 for name, ns in added.items()])
