"""What wakers add to a switch, and how the critical path's time and memory grow with the waits."""

import tempfile
from pathlib import Path

from harness import CALLBOARD, record, report, run, workload
from peers import cpu_and_memory, print_table, spread

RUNS = 3
ROUNDS = (50_000, 500_000)


def reading(data, rounds):
    """Attached recordings keep their waits only for --by path, which makes the two comparable."""
    script = f'"$0" {rounds} & exec "$1" record -o "$2" --buffer-size 256M -p $!'
    run("sh", "-c", script, workload("waits/ping_pong.c"), CALLBOARD, data)
    path = report(data, "--by", "path")["critical_path"]
    assert sum(part["count"] for part in path) > rounds
    without, kept = ([cpu_and_memory(CALLBOARD, "report", "-i", data, "--by", view)
                      for _ in range(RUNS)] for view in ("syscall", "path"))
    waits = 2 * rounds
    return [f"{waits:,}", spread([seconds / waits * 1e9 for seconds, _ in without], 0),
            spread([seconds / waits * 1e9 for seconds, _ in kept], 0),
            f"{without[0][1]:.0f}", f"{kept[0][1]:.0f}"]


def switching(data, flags):
    """Nanoseconds for one thread to wake the other and sleep, by the program's own clock."""
    command = [workload("waits/ping_pong.c"), ROUNDS[0], "now"]
    return spread([float((run(*command) if flags is None else record(data, *command, flags=flags))
                         .stdout) for _ in range(RUNS)], 0)


def main():
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "perf.data"
        print_table("Two threads on one CPU pass a byte to and fro: a write, a read and a wait.",
                    ["Recorded", "ns to the threads"],
                    [[name, switching(data, flags)] for name, flags in (
                        ("not", None), ("with `--no-off-cpu`", ["--no-off-cpu"]),
                        ("with switches and wakers", []))])
        print_table("`callboard report` on that, by CPU time.",
                    ["Waits", "ns a wait", "With the critical path", "MB",
                     "MB with the path"], [reading(data, rounds) for rounds in ROUNDS])
