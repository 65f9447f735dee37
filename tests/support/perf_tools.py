"""What perf and `callboard dump` say of a perf.data."""

import json
import re
from collections import Counter

from harness import callboard, run


def dump(path, *flags, **options):
    return json.loads(callboard("dump", "-i", path, "--json", *flags, **options).stdout)


def samples_by_event(path):
    return {row["event"]: row["count"] for row in dump(path, "--stats")["samples"] if row["count"]}


def perf(command, path, *flags, **options):
    """Runs a reading command of perf's, which must not complain: it exits with 0 regardless."""
    done = run("perf", command, "-f", "-i", path, *flags, **options)
    assert not re.search("fail|error|invalid|corrupt|incompatible|order", done.stderr, re.I), (
        done.stderr)
    return done.stdout


def perf_samples_by_event(path):
    return Counter(re.findall(r"^ *(\S+):(?: |$)", perf("script", path, "-F", "event"), re.M))


def perf_trace_counts(path):
    """Finished calls by name. perf trace mounts tracefs, so it gets its own mount namespace."""
    done = run("unshare", "-m", "perf", "trace", "-s", "-i", path)
    counts = Counter()
    for name, calls in re.findall(r"^ +(\w+) +(\d+) +\d+ +\d+\.\d+ ", done.stdout + done.stderr,
                                  re.M):
        counts[name] += int(calls)
    return counts
