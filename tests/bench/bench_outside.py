"""What a recording costs a process outside its scope, beside BPF programs that do nothing."""

import os
import re
import subprocess
from pathlib import Path
from statistics import median

from harness import BUILD, CALLBOARD, run, workload
from peers import ROUNDS, print_table, spread

CALLS = 2_000_000
HOLD = ["sh", "-c", "echo ready; exec cat"]


def empty_programs():
    """They are pinned in a mount namespace that ends with the command."""
    programs = BUILD / "bench" / "empty.bpf.o"
    programs.parent.mkdir(exist_ok=True)
    run("clang", "-target", "bpf", "-O2", "-g", "-c", Path(__file__).with_name("empty.bpf.c"),
        "-o", programs)
    return ["unshare", "-m", "sh", "-c", 'mount -t bpf none /sys/fs/bpf && bpftool prog loadall '
            '"$0" /sys/fs/bpf/empty autoattach && exec "$@"', programs, *HOLD]


def loop_beside(holder):
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"ready\n", holder
        return float(re.search(r"ns_per_call (\S+)", run(workload("loop.c"), CALLS, 1).stdout)[1])


def main():
    record = [CALLBOARD, "record", "-o", os.devnull]
    holders = {"nothing": HOLD, "empty programs": empty_programs(),
               "callboard": [*record, "--", *HOLD],
               "callboard -F 0": [*record, "-F", "0", "--", *HOLD]}
    results = {name: [] for name in holders}
    for _ in range(2 * ROUNDS + 1):
        for name, holder in holders.items():
            results[name].append(loop_beside(holder))
    bare_ns = median(results.pop("nothing"))
    added = {name: [ns - bare_ns for ns in runs] for name, runs in results.items()}
    print_table(f"A loop of getppid that is not traced; {bare_ns:.0f} ns a call to begin with.",
                ["loaded", "ns added to a call", "of empty programs"],
                [[name, spread(runs), f"{median(runs) / median(added['empty programs']):.2f}"]
                 for name, runs in added.items()])
