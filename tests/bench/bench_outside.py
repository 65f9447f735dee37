"""What a recording costs a process outside its scope, beside BPF programs that do nothing."""

import os
import re
import subprocess
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median

from attaching import recording
from containers import V2_TREE
from harness import BUILD, CALLBOARD, run, workload
from peers import ROUNDS, print_table, spread

CALLS = 500_000
HOLD = ["sh", "-c", "echo ready; exec cat"]


def empty_programs():
    here, out = Path(__file__).parent, BUILD / "bench"
    out.mkdir(exist_ok=True)
    run("clang", "-target", "bpf", "-O2", "-g", "-c", here / "empty.bpf.c", "-o", out / "empty.o")
    run("clang", here / "hold_programs.c", "-lbpf", "-o", out / "hold_programs")
    return [out / "hold_programs", out / "empty.o"]


@contextmanager
def holding(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"ready\n", command
        yield


@contextmanager
def recording_a_cgroup():
    cgroup = V2_TREE / f"callboard-bench-{os.getpid()}"
    cgroup.mkdir()
    try:
        with recording(os.devnull, "--cgroup", cgroup):
            yield
    finally:
        cgroup.rmdir()


def loop_beside(context):
    with context:
        return float(re.search(r"ns_per_call (\S+)", run(workload("loop.c"), CALLS, 1).stdout)[1])


def main():
    empty = empty_programs()
    contexts = {
        "nothing": nullcontext,
        "empty programs": lambda: holding(empty),
        "callboard, a command": lambda: holding([CALLBOARD, "record", "-o", os.devnull, *HOLD]),
        "callboard, a cgroup": recording_a_cgroup,
    }
    results = {name: [] for name in contexts}
    for _ in range(3 * ROUNDS):
        for name, context in contexts.items():
            results[name].append(loop_beside(context()))
    bare_ns = median(results.pop("nothing"))
    added = {name: [ns - bare_ns for ns in runs] for name, runs in results.items()}
    print_table(f"A loop of getppid that is not traced; {bare_ns:.0f} ns a call to begin with.",
                ["loaded", "ns added to a call", "of empty programs"],
                [[name, spread(runs), f"{median(runs) / median(added['empty programs']):.2f}"]
                 for name, runs in added.items()])
