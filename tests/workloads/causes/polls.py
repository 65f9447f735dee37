"""Sleeps again and again while a child or a thread works, for the reason in its argument."""

import subprocess
import sys
import threading
import time

CHILD = [sys.executable, "-S", __file__, "work"]


def crunch(seconds=0.6):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(1000))


def doze():
    time.sleep(0.6)


def pace():
    for _ in range(20):
        time.sleep(0.04)


if sys.argv[1] == "work":
    crunch()
elif sys.argv[1] == "child":
    subprocess.Popen(CHILD).wait(timeout=60)
elif sys.argv[1] == "thread":
    worker = threading.Thread(target=doze)
    worker.start()
    while worker.is_alive():
        time.sleep(0.02)
elif sys.argv[1] == "paced":
    threading.Thread(target=crunch, args=(0.2,)).start()
    pace()
