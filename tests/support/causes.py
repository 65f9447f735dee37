"""Puts a server under load, and reads the causes of its report."""

import concurrent.futures
import http.client
import re
import time

from attaching import recording
from harness import WORKLOADS
from servers import serving
from waking import first_screen

CAUSES = WORKLOADS / "causes"
PYTHON = "/usr/bin/python3"
FIRST = ["nice", "-n", "-15"]


def top_cause(data, *flags):
    """The first screen's first cause with its stacks, on one line."""
    screen = first_screen(data, *flags)
    block = re.search(r"^What .*\n((?:.+\n?)+)", screen, re.M)
    assert block, screen
    causes = [" ".join(text.split())
              for text in re.split(r"^(?= +[\d.]+ \S*s +\S+%  )", block[1], flags=re.M) if text]
    # On a busy machine it is true that there was no CPU to be had.
    return next(cause for cause in causes if "waiting for a CPU" not in cause)


def leading(result):
    return next(cause for cause in result["causes"] if cause["kind"] != "no_cpu")


def get(port, path, count=1, clients=1):
    """Returns how long each request took."""
    def ask(_):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.connect()
        start = time.monotonic()
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.status == 200 and response.read() in (b"", b"ok")
        connection.close()
        return time.monotonic() - start

    with concurrent.futures.ThreadPoolExecutor(clients) as pool:
        return list(pool.map(ask, range(count)))


def record_load(data, port, command, path, count, clients=1):
    """Attaches to a server that is warm already, and puts it under load."""
    with serving(port, *FIRST, *command) as server:
        get(port, path, clients, clients)
        with recording(data, "-p", server.pid, "--children"):
            times = get(port, path, count, clients)
            time.sleep(0.3)
    return times
