"""The tracers that are compared, and how one run of a program under one is measured."""

import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import CALLBOARD, report, run

ROUNDS = int(os.environ.get("ROUNDS", 7))


@dataclass
class Run:
    output: str
    wall_s: float
    cpu_s: float  # of the tracer and the program together
    peak_bytes: int
    file_bytes: int


class Bare:
    name = "no tracer"
    needs_frame_pointers = False

    def wrap(self, command, data):
        return command

    def quality(self, data, output):
        """The calls that were kept and the share of whole stacks; None where it cannot tell."""
        return None, None

    def check(self, output):
        """Fails if the tracer says that it lost anything, since that would flatter its cost."""


class Callboard(Bare):
    def __init__(self, *flags):
        self.flags = flags
        self.name = " ".join(("callboard", *flags))

    def wrap(self, command, data):
        return [CALLBOARD, "record", "-o", data, *self.flags, "--", *command]

    def quality(self, data, output):
        if "--sampled" in self.flags:
            return None, None
        stacks = report(data)["stacks"]
        whole = sum(row["calls"] for row in stacks if row["complete"])
        # A flight recorder's file has only the last of the calls that it took in.
        return (int(re.search(r"([\d,]+) calls and", output)[1].replace(",", "")),
                whole / sum(row["calls"] for row in stacks))

    def check(self, output):
        assert ", 0 lost" in output, f"{self.name}: {output[-500:]}"


def share_at_entry_point(stacks):
    """Of stacks as text. It looks at names alone, and so is generous to a tool that guesses."""
    whole = sum(bool(re.search(r"\b(_start|_dl_start_user|__libc_start\w+|_*clone3?)\b", stack))
                for stack in stacks)
    return whole / len(stacks) if stacks else None


class Perf(Bare):
    """perf mounts tracefs and leaves it, so it gets a mount namespace of its own."""

    def __init__(self, mode):
        self.mode = mode
        self.name = f"perf {mode}"
        self.needs_frame_pointers = mode == "fp"

    def wrap(self, command, data):
        events = f"raw_syscalls:sys_enter/call-graph={self.mode}/,raw_syscalls:sys_exit"
        return ["unshare", "-m", "perf", "record", "-o", data, "--user-callchains", "-e", events,
                "--", *command]

    def quality(self, data, output):
        stats = run("perf", "report", "-i", data, "--stats").stdout
        kept = re.search(r"sys_enter\S* stats:\s+SAMPLE events:\s+(\d+)", stats)
        script = f"perf script -i {shlex.quote(str(data))} --no-inline | head -n 100000"
        stacks = [text for text in run("sh", "-c", script).stdout.split("\n\n")[:-1]
                  if "sys_enter" in text]
        return int(kept[1]) if kept else 0, share_at_entry_point(stacks)


class Strace(Bare):
    name = "strace -k"

    def wrap(self, command, data):
        return ["strace", "-f", "-k", "-o", data, *command]

    def quality(self, data, output):
        calls = re.split(r"^\d+ +(?=\w+\()", data.read_text(errors="replace"), flags=re.M)[1:]
        return len(calls), share_at_entry_point(calls)


class Bpftrace(Bare):
    """It sums in the kernel, so it compares with --summary. It takes no spaces in arguments."""

    name = "bpftrace"
    needs_frame_pointers = True
    SCRIPT = """
        tracepoint:raw_syscalls:sys_enter /pid == cpid/ { @start[tid] = nsecs; }
        tracepoint:raw_syscalls:sys_exit /@start[tid]/ {
            @ns[args->id, ustack] = stats(nsecs - @start[tid]); delete(@start[tid]); }"""

    def wrap(self, command, data):
        return ["unshare", "-m", "sh", "-c",
                'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh",
                "bpftrace", "-o", data, "-e", self.SCRIPT, "-c", " ".join(map(str, command))]

    def quality(self, data, output):
        return sum(map(int, re.findall(r"count (\d+)", data.read_text()))), None


class Measurement:
    """One run of a command under a tracer. `data` lasts until the `with` block ends."""

    def __init__(self, tracer, command, **options):
        self.folder = tempfile.TemporaryDirectory(prefix="callboard-bench-")
        self.data = Path(self.folder.name) / "data"
        self.log = Path(self.folder.name) / "log"
        self.tracer = tracer
        self.started = time.monotonic()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in tracer.wrap(command, self.data)], stdin=subprocess.DEVNULL,
                stdout=log, stderr=log, **options)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process.returncode is None:
            self.process.terminate()
            self.process.wait()
        self.folder.cleanup()

    def finish(self, may_lose=False):
        _, status, usage = os.wait4(self.process.pid, 0)
        wall_s = time.monotonic() - self.started
        self.process.returncode = os.waitstatus_to_exitcode(status)
        output = self.log.read_text(errors="replace")
        assert self.process.returncode == 0, f"{self.process.args}: {output[-2000:]}"
        if not may_lose:
            self.tracer.check(output)
        return Run(output, wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024,
                   self.data.stat().st_size if self.data.exists() else 0)


def cpu_and_memory(*command):
    """The CPU seconds and the peak megabytes of one run of a command."""
    # A child's peak starts at its parent's, so the parent is a small program and not this one.
    with tempfile.NamedTemporaryFile("r") as peak_kb:
        process = subprocess.Popen(["time", "-f", "%M", "-o", peak_kb.name, *command],
                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, command
        return usage.ru_utime + usage.ru_stime, int(peak_kb.read()) / 1024


def process_tree(pid):
    children = (int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
                for child in path.read_text().split())
    return [pid, *(each for child in children for each in process_tree(child))]


def cpu_ns(pids):
    """Of the live threads of these processes."""
    return sum(int((thread / "schedstat").read_text().split()[0])
               for pid in pids for thread in Path(f"/proc/{pid}/task").iterdir())


def interleave(tracers, measure):
    """Calls measure(tracer, is_last_round) for each in turn, ROUNDS times. Results by name."""
    results = {tracer.name: [] for tracer in tracers}
    for round_ in range(ROUNDS):
        for tracer in tracers:
            results[tracer.name].append(measure(tracer, round_ == ROUNDS - 1))
    return results


def spread(values, digits=0):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f} ({low:,.{digits}f} to {high:,.{digits}f})"


def percent(share):
    return "" if share is None else f"{100 * share:.1f}%"


def print_table(title, header, rows):
    """Every benchmark prints its results with this, as Markdown."""
    print(f"{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
