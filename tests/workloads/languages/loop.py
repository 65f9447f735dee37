"""Usage: loop.py CALLS. Calls getppid beneath 20 different Python functions."""

import os
import sys
import time

DEPTH = 20


def level_1(calls):
    getppid = os.getppid
    started = time.thread_time_ns()
    for _ in range(calls):
        getppid()
    return (time.thread_time_ns() - started) / calls


for level in range(2, DEPTH):
    exec(f"def level_{level}(calls): return level_{level - 1}(calls)")
print("ns_per_call", globals()[f"level_{DEPTH - 1}"](int(sys.argv[1])))
