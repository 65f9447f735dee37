"""Threads that compute, or that share a lock, beside idle ones."""

import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

ledger = threading.Lock()
accounts = threading.Lock()
both_hold_one = threading.Barrier(2)


def score():
    end = time.monotonic() + 0.6
    while time.monotonic() < end:
        sum(number * number for number in range(500))


def post():
    for _ in range(10):
        with ledger:
            time.sleep(0.01)
        time.sleep(0.001)


def cross(first, second):
    with first:
        both_hold_one.wait()
        print(flush=True)
        with second:
            pass


pool = ThreadPoolExecutor(1)
pool.submit(int).result()
for wait in queue.Queue().get, queue.SimpleQueue().get, threading.Event().wait:
    threading.Thread(target=wait, daemon=True).start()
if sys.argv[1] == "cross":
    threading.Thread(target=cross, args=(ledger, accounts), daemon=True).start()
    cross(accounts, ledger)
threads = [threading.Thread(target=globals()[sys.argv[1]]) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
