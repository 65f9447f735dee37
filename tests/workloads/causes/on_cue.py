"""An idle server. At each connection it reads a line from its input: FUNCTION [ARGUMENT].

It starts that function in a thread.
"""

import ctypes
import fcntl
import os
import socket
import sys
import threading
import time

ODD = "\x1b]0;pwn\x07\x1b[2J"
PR_SET_NAME = 15


def fetch_prices(port: str) -> None:
    with socket.create_connection(("127.0.0.1", int(port))) as peer:
        while peer.send(b"?") and peer.recv(1):
            pass


def open_ledger(path: str) -> None:
    with open(path) as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)


def open_ledger_in_child(path: str) -> None:
    os.posix_spawnp("flock", ["flock", path, "true"], os.environ)


def serve_one_holding(path: str) -> None:
    """Never answers the request, and holds the file's lock meanwhile."""
    with open(path, "w") as ledger, socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        client = listener.accept()[0]
        client.recv(1)
        fcntl.flock(ledger, fcntl.LOCK_EX)
        print("locked", flush=True)
        time.sleep(600)


def ask_parent(times: str) -> None:
    for _ in range(int(times)):
        os.getppid()
    print("done", flush=True)


def scribble(folder: str) -> None:
    """Names its thread, its file and itself with escape sequences."""
    ctypes.CDLL(None).prctl(PR_SET_NAME, ("t" + ODD).encode())
    fd = os.open(f"{folder}/f{ODD}".encode() + b"\xff" + "日本".encode(), os.O_CREAT | os.O_WRONLY)
    while True:
        os.pwrite(fd, b"x", 0)
        for _ in range(20):
            os.getsid(0)
        time.sleep(0.01)


scribble.__code__ = scribble.__code__.replace(co_name="g" + ODD, co_qualname="g" + ODD)
bell = socket.create_server(("127.0.0.1", 0))
print(bell.getsockname()[1], flush=True)
while True:
    bell.accept()[0].close()
    name, *arguments = sys.stdin.readline().split()
    threading.Thread(target=globals()[name], args=arguments, daemon=True).start()
