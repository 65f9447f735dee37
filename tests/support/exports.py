"""What the tests of `export` and of the HTML report share."""

import collections
import os
import re
import shutil

from harness import ROOT, callboard, report, run

KEPT = ROOT / "tests" / "files" / "recordings"  # see keep_recordings.py
# A thread's name is the first 15 bytes.
ODD_NAME = os.fsdecode(b"</script>;\n\"\x1b\xff<img src=x onerror=alert(1)><!--\\ 1")
ODD_FUNCTION = os.fsdecode(b"f</script><script>alert(2)</script>;\n\"\x1b[2J\xfe\xc3\xa9 7")
# As every output for people shows them.
SHOWN_NAME = "</script>;\\n\"\\x1b\\xff<img src=x onerror=alert(1)><!--\\\\ 1"
SHOWN_THREAD = "</script>;\\n\"\\x1b\\xff<"
SHOWN_FUNCTION = "f</script><script>alert(2)</script>;\\n\"\\x1b[2J\\xfeé 7"


class Recording:
    """A kept run of tests/workloads/odd_names.c, with its report."""

    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "perf.data"
        shutil.copy(KEPT / "odd_names.data", self.data)
        self.report = report(self.data)

    def export(self, name, *flags):
        path = self.folder / "-".join([name, *flags])
        callboard("export", "-i", self.data, "--format", name, *flags, "-o", path)
        return path

    def by_syscall(self, key):
        return {row["name"]: row[key] for row in self.report["syscalls"]}

    def totals(self):
        """By weight."""
        time = self.report["time"]
        return {"wall": time["wall_ns"], "cpu": time["user_ns"] + time["kernel_ns"],
                "blocked": time["blocked_in_call_ns"] + time["blocked_outside_ns"],
                "calls": sum(self.by_syscall("calls").values())}


def folded(data, *flags):
    """Weights by stack, each a tuple from the root."""
    text = callboard("export", "-i", data, "--format", "folded", *flags, "-o", "-").stdout
    stacks = collections.Counter()
    for line in text.split("\n")[:-1]:
        stack, weight = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(weight)
    return stacks


def pprof_start(raw):
    """Seconds since 1970, from the output of -raw."""
    return int(run("date", "+%s", "-d", re.search(r"Time: (\S+ \S+ \S+)", raw)[1]).stdout)


def pprof(path, *flags):
    done = run("go", "tool", "pprof", "-symbolize=none", *flags, path)
    assert "\x1b" not in done.stdout
    return done.stdout
