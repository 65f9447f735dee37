"""The stacks of a recording, as our report and as perf show them."""

import collections
import re

from harness import WORKLOADS, run, stacks_of


def holds(frames, names):
    """Whether `names` are consecutive frames. Each is a regular expression for a whole name."""
    return any(all(map(re.fullmatch, names, frames[i:i + len(names)]))
               for i in range(len(frames) - len(names) + 1))


def calls_through(result, syscall, names, complete=True):
    """How many calls have these consecutive frames, in a stack that is whole (None: or not)."""
    return sum(row["calls"] for row in stacks_of(result, syscall)
               if holds(row["frames"], names) and complete in (None, row["complete"]))


def locations_of(result, function):
    """The (function, file name, line) lists of the frames in a function, innermost first."""
    return [[(at["function"], at["file"].rpartition("/")[2], at["line"])
             for at in frame["locations"]] for frame in result["frame_table"]
            if frame["locations"] and frame["locations"][-1]["function"] == function]


def line_of(source, text):
    """The number of the one line of a workload that has `text`."""
    lines = (WORKLOADS / source).read_text().splitlines()
    (number,) = [i + 1 for i, line in enumerate(lines) if text in line]
    return number


def perf_chains(data, event):
    """The stack of each sample of an event, as a list of perf's (address, name)."""
    text = run("perf", "script", "-i", data, "--max-stack", "512", "--no-inline", "-F",
               "event,ip,sym").stdout
    return [[tuple(line.split(None, 1)) for line in chain.splitlines()]
            for chain in re.findall(rf":{event}\w*: *\n((?:\t.*\n)+)", text)]


def perf_stacks(data):
    """Counts the stacks of syscall entries, each a tuple of names."""
    return collections.Counter(tuple(name for _, name in chain)
                               for chain in perf_chains(data, "sys_enter"))


def perf_calls_through(data, names):
    return sum(count for stack, count in perf_stacks(data).items() if holds(stack, names))
