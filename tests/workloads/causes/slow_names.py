"""Runs a command with a name server that takes 300 ms. Run it under `unshare --mount --net`."""

import fcntl
import socket
import struct
import subprocess
import sys
import tempfile
import threading

ADDRESS = "127.0.0.77"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def answer(query):
    """127.0.0.1 for a question of type A, and no records for any other."""
    question = query[12:query.index(b"\0", 12) + 5]
    is_a = question[-4:-2] == b"\0\1"
    record = b"\xc0\x0c" + struct.pack("!HHIH4B", 1, 1, 0, 4, 127, 0, 0, 1) if is_a else b""
    return query[:2] + struct.pack("!5H", 0x8180, 1, is_a, 0, 0) + question + record


def serve():
    while True:
        query, client = server.recvfrom(512)
        threading.Timer(0.3, server.sendto, (answer(query), client)).start()


server = socket.socket(type=socket.SOCK_DGRAM)
fcntl.ioctl(server, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
server.bind((ADDRESS, 53))
threading.Thread(target=serve, daemon=True).start()
with tempfile.NamedTemporaryFile("w") as settings:
    print("nameserver", ADDRESS, file=settings, flush=True)
    subprocess.run(["mount", "--bind", settings.name, "/etc/resolv.conf"], check=True)
    sys.exit(subprocess.run(sys.argv[1:]).returncode)
