"""A `callboard agent` in the background, and a Prometheus that scrapes it. Both are on loopback."""

import http.client
import json
import os
import re
import socket
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from attaching import background
from containers import require, wait_until
from harness import CALLBOARD, run
from roots import unpacked


def fetch(port, path, method="GET", host="127.0.0.1"):
    """The status and the body."""
    connection = http.client.HTTPConnection(host, port, timeout=60)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


class Metrics:
    def __init__(self, text):
        self.text = text
        self.samples = [
            (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", text, re.M)]

    def total(self, name, **wanted):
        return sum(value for found, labels, value in self.samples
                   if found == name and wanted.items() <= labels.items())

    def containers(self):
        """The `container` of each series that has one."""
        return [labels["container"] for _, labels, _ in self.samples if "container" in labels]


class Agent:
    def __init__(self, process, log):
        self.process = process
        self.log = log
        found = wait_until(lambda: self.says(r"listening on (http://(.+):(\d+))\n"), "the agent")
        self.url, self.host, self.port = found[1], found[2].strip("[]"), int(found[3])
        wait_until(lambda: self.says("callboard: recording") and self.get("/healthz")[0] == 200,
                   "the first metrics")

    def messages(self):
        return os.pread(self.log.fileno(), 1 << 20, 0).decode(errors="replace")

    def says(self, pattern):
        assert self.process.poll() is None, self.messages()
        return re.search(pattern, self.messages())

    def get(self, path, method="GET"):
        return fetch(self.port, path, method, self.host)

    def connect(self, request=b""):
        client = socket.create_connection((self.host, self.port), timeout=60)
        client.sendall(request)
        return client

    def metrics(self):
        status, body = self.get("/metrics")
        assert status == 200, body
        return Metrics(body.decode())

    def metrics_once(self, condition, what):
        return wait_until(lambda: condition(metrics := self.metrics()) and metrics, what)

    def server_pid(self):
        """It is the first child."""
        pid = self.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return int(children[0])


@contextmanager
def agent(*flags, prefix=(), program=CALLBOARD, status=0):
    """Yields an Agent that has begun to serve, and ends it with SIGTERM."""
    command = [*prefix, program, "agent", "--listen", "0", *flags]
    with tempfile.TemporaryFile() as log, \
            background(list(map(str, command)), stderr=log) as process:
        yield (running := Agent(process, log))
        process.terminate()
        assert process.wait(60) == status, running.messages()


def prometheus_program(name):
    """Debian's, unpacked and not installed, so that no system daemon appears."""
    require("apt-get")
    architecture = run("dpkg", "--print-architecture").stdout.strip()
    return unpacked(architecture, "prometheus") / "usr" / "bin" / name


def check_with_promtool(metrics):
    run(prometheus_program("promtool"), "check", "metrics", input=metrics.text)


@contextmanager
def prometheus(folder, target):
    """Yields a function that gives the rows of a query, as (labels, value)."""
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
        "job_name": "callboard", "scrape_interval": "200ms", "honor_labels": True,
        "static_configs": [{"targets": [target], "labels": {"pod": "the-agents-own"}}]}]}))
    log = folder / "prometheus.log"
    command = [prometheus_program("prometheus"), f"--config.file={folder}/prometheus.yml",
               f"--storage.tsdb.path={folder}/series", "--web.listen-address=127.0.0.1:0"]
    with open(log, "w") as out, background(command, stderr=out):
        wait_until(lambda: "ready to receive" in log.read_text(), "Prometheus")
        port = int(re.search(r'"Listening on" address=127.0.0.1:(\d+)', log.read_text())[1])

        def query(expression):
            status, body = fetch(port, "/api/v1/query?" + urlencode({"query": expression}))
            assert status == 200, body
            return [(row["metric"], float(row["value"][1]))
                    for row in json.loads(body)["data"]["result"]]

        yield query
