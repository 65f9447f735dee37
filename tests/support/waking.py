"""What ended each wait of tests/workloads/waits/wakers.c, here or in a guest."""

import json
from collections import Counter, defaultdict

from harness import callboard, report


def first_screen(data, *flags):
    return "\n".join(callboard("report", "-i", data, *flags).stdout.splitlines()[:30])


def arrows(data):
    """From the trace-event export: (waker's name, its functions, the woken's name, functions)."""
    trace = json.loads(callboard("export", "--format", "trace-event", "-i", data, "-o", "-").stdout)
    names, calls, ends = {}, defaultdict(list), defaultdict(dict)
    for event in trace["traceEvents"]:
        if event["name"] == "thread_name":
            names[event["tid"]] = event["args"]["name"]
        elif event["ph"] == "X":
            calls[event["tid"]].append(event)
        elif event["ph"] in "sf" and event["name"] == "wake":
            ends[event["id"]][event["ph"]] = event

    def place(end):
        functions = []
        for call in calls[end["tid"]]:
            if call["ts"] <= end["ts"] <= call["ts"] + call["dur"]:
                frame = {"parent": str(call.get("sf"))}
                functions.append(call["name"])
                while frame := trace["stackFrames"].get(frame.get("parent")):
                    functions.append(frame["name"])
        return names[end["tid"]], functions

    return [(*place(pair["s"]), *place(pair["f"])) for pair in ends.values()]


def assert_wakers_are_true(data):
    result = report(data)

    def woken_by(function):
        kinds = Counter()
        for part in result["critical_path"]:
            if function in part["frames"]:
                kinds[part["woken_by"]] += part["count"]
        return kinds

    # A short timeout may pass, and a disk may answer, before the thread has left its CPU.
    assert set(woken_by("await_timers")) == {"timer"} and woken_by("await_timers")["timer"] > 25
    assert woken_by("await_disk")["disk"], woken_by("await_disk")
    assert set(woken_by("await_disk")) <= {"disk", "kernel thread"}

    found = arrows(data)
    assert not [arrow for arrow in found if arrow[0] == "busy"
                and {"await_timers", "await_disk", "await_packets"} & set(arrow[3])]
    for waiting, waking in {"await_packets": "send_packet", "await_pipe": "fill_pipe"}.items():
        wakers = [(name, waking in stack) for name, stack, _, woken in found if waiting in woken]
        assert set(wakers) == {("sender", True)} and len(wakers) >= 5, (waiting, wakers)
    assert [stack[0] for _, stack, _, woken in found if woken[:1] == ["wait4"]] == ["exit_group"]


def throttled_ns(data):
    result = report(data)
    return sum(cause["time_ns"] for cause in result["causes"] + result["other_causes"]
               if cause["kind"] == "throttled")


def assert_throttled_as_counted(data, cpu_stat):
    """The kernel adds up over CPUs, and also counts what follows the program's end."""
    stat = dict(line.split() for line in cpu_stat.splitlines())
    counted_ns = int(stat.get("throttled_time") or stat["throttled_usec"] + "000")
    assert 0.4 * counted_ns < throttled_ns(data) < 1.1 * counted_ns
