"""What ended each wait of tests/workloads/waits/wakers.c, here or in a guest."""

import json
import re
from collections import Counter, defaultdict

from harness import callboard, report, run

WAKERS = ["unknown", "thread", "outside", "timer", "disk", "network", "device", "kernel thread"]


def first_screen(data, *flags):
    return "\n".join(callboard("report", "-i", data, *flags).stdout.splitlines()[:30])


class Timeline:
    """The calls of a recording, from its trace-event export."""

    def __init__(self, data):
        self.trace = json.loads(
            callboard("export", "--format", "trace-event", "-i", data, "-o", "-").stdout)
        self.names, self.calls, self.arrows = {}, defaultdict(list), defaultdict(dict)
        for event in self.trace["traceEvents"]:
            if event["name"] == "thread_name":
                self.names[event["tid"]] = event["args"]["name"]
            elif event["ph"] == "X":
                self.calls[event["tid"]].append(event)
            elif event["ph"] in "sf" and event["name"] == "wake":
                self.arrows[event["id"]][event["ph"]] = event

    def stack_at(self, tid, time_us):
        """The syscall, and then its callers."""
        functions = []
        for call in self.calls[tid]:
            if call["ts"] <= time_us <= call["ts"] + call["dur"]:
                frame = {"parent": str(call.get("sf"))}
                functions.append(call["name"])
                while frame := self.trace["stackFrames"].get(frame.get("parent")):
                    functions.append(frame["name"])
        return functions


def wakeups(data):
    """For each: the waker's name or kind, the waker's stack, and the stack of the woken."""
    timeline = Timeline(data)
    found = [(timeline.names[ends["s"]["tid"]],
              *(timeline.stack_at(ends[end]["tid"], ends[end]["ts"]) for end in "sf"))
             for ends in timeline.arrows.values()]
    script = run("perf", "script", "-i", data, "-G", "--ns", "-F", "trace:tid,time,trace").stdout
    for tid, seconds, kind in re.findall(r"(\d+) +([\d.]+): +kind=0 waker=([^1])", script):
        time_ns = int(seconds.replace(".", "")) - timeline.trace["otherData"]["origin_ns"]
        found.append((WAKERS[int(kind)], [], timeline.stack_at(int(tid), time_ns / 1000)))
    return found


def assert_wakers_are_true(data):
    everything = wakeups(data)
    # Now and then the kernel does not run a program, and that must never name a wrong waker.
    found = [wakeup for wakeup in everything if wakeup[0] != "unknown"]
    assert len(found) > 0.9 * len(everything)
    skipped_hooks = report(data)["lost"]["skipped_hooks"]

    def woken_by(function, syscall):
        return Counter(waker for waker, _, woken in found
                       if function in woken and woken[0] == syscall)

    # A short timeout may pass, and a disk may answer, before the thread has left its CPU.
    for syscall in "clock_nanosleep", "recvfrom":
        wakers = woken_by("await_timers", syscall)
        assert set(wakers) == {"timer"} and wakers["timer"] >= 10, wakers
    wakers = woken_by("await_disk", "pread64")
    assert {"disk"} <= set(wakers) <= {"disk", "kernel thread"}, wakers
    for waiting, waking in {"await_packets": "send_packet", "await_pipe": "fill_pipe"}.items():
        # A kernel that is short of time leaves a packet to ksoftirqd.
        wakers = [(name, stack) for name, stack, woken in found
                  if waiting in woken and name != "network"]
        assert {name for name, _ in wakers} == {"sender"}, (waiting, wakers)
        # A call whose entry hook was skipped is known only from its end, after the wakeup.
        stacks = [stack for _, stack in wakers if stack or not skipped_hooks]
        assert all(waking in stack for stack in stacks) and len(stacks) >= 5, (waiting, wakers)
    assert [stack[0] for _, stack, woken in found if woken[:1] == ["wait4"]] == ["exit_group"]


def throttled_ns(data):
    result = report(data)
    return sum(cause["time_ns"] for cause in result["causes"] + result["other_causes"]
               if cause["kind"] == "throttled")


def assert_throttled_as_counted(data, cpu_stat):
    """The kernel adds up over CPUs, and also counts what follows the program's end."""
    stat = dict(line.split() for line in cpu_stat.splitlines())
    counted_ns = int(stat.get("throttled_time") or stat["throttled_usec"] + "000")
    assert 0.4 * counted_ns < throttled_ns(data) < 1.1 * counted_ns
