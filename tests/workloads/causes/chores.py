"""A server that wakes a thread for its chores just before it reads a request.

That thread gets the one CPU only once the request's handler sleeps.
"""

import os
import select
import socket
import threading
import time


def do_chores(bell: int) -> None:
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    while os.read(bell, 1):
        time.sleep(0.2)


def handle(client: socket.socket) -> None:
    client.recv(1)
    time.sleep(0.3)
    client.send(b"!")


os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
bell, rope = os.pipe()
threading.Thread(target=do_chores, args=(bell,), daemon=True).start()
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
with listener.accept()[0] as connection:
    while select.select([connection], [], [])[0]:
        os.write(rope, b".")
        handle(connection)
