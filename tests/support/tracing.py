"""The calls that `callboard trace` and strace see."""

import json
import re

from harness import callboard, run, workload


def odd_calls():
    return workload("odd_calls.c")


def parse_calls(text):
    return [json.loads(line) for line in text.splitlines()]


def trace(folder, *command, flags=(), **options):
    """Runs a command in `folder` under a live trace, and returns its calls."""
    lines = folder / "trace.json"
    callboard("trace", "--json", "-o", lines, *flags, "--", *command, cwd=folder, **options)
    return parse_calls(lines.read_text())


def read_calls(data, *flags):
    return parse_calls(callboard("trace", "--json", "-i", data, *flags).stdout)


def named(calls, syscall):
    return [call for call in calls if call["syscall"] == syscall]


def split_lines(lines):
    """(name, arguments, result) for each line that is a call in strace's form."""
    matches = (re.fullmatch(r"(\w+)\((.*)\) += (.*)", line) for line in lines)
    return [match.groups() for match in matches if match]


def strace(folder, *command, flags=(), **options):
    """The split lines of each thread."""
    run("strace", "-ff", "-y", "-o", folder / "strace", *flags, *command, cwd=folder, **options)
    threads = []
    for path in sorted(folder.glob("strace.*")):
        threads.append(split_lines(path.read_text().splitlines()))
        path.unlink()
    return threads
