"""The CPU time that each tracer adds to a server's request, under load on loopback."""

import os
import re
import signal
import socket
import tempfile
import time
from pathlib import Path
from statistics import median

from harness import BUILD, run
from peers import Bare, Callboard, Measurement, Perf, interleave, percent, print_table, spread

REQUESTS = 200_000
NGINX_CONFIG = """
daemon off; master_process off; pid server.pid; error_log stderr;
events {{}}
http {{
    access_log access.log; keepalive_requests 1000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""


def unpacked(package, path):
    """A file of a Debian package that is not installed, since that would start a service."""
    folder = BUILD / "bench" / package
    if not (folder / path).exists():
        folder.mkdir(parents=True, exist_ok=True)
        run("apt-get", "download", package, cwd=folder)
        run("dpkg-deb", "-x", next(folder.glob("*.deb")), folder)
    return folder / path


def redis(folder, port):
    server = folder / "redis-server"
    if not server.exists():
        server.symlink_to("/usr/bin/redis-check-rdb")  # one binary, which goes by its name
    return ([server, "--bind", "127.0.0.1", "--port", port, "--save", "",
             "--pidfile", "server.pid"],
            ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-n", REQUESTS, "-t", "set", "-q"])


def nginx(folder, port):
    (folder / "nginx.conf").write_text(NGINX_CONFIG.format(port=port))
    (folder / "index.html").write_text("x" * 1000)
    return ([unpacked("nginx", "usr/sbin/nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
            ["ab", "-q", "-k", "-c", 50, "-n", REQUESTS, f"http://127.0.0.1:{port}/index.html"])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for_pid(path):
    for _ in range(1000):
        if path.exists() and (pid := re.match(r"\d+", path.read_text())):
            return int(pid[0])
        time.sleep(0.01)
    raise TimeoutError("the server did not start")


def measure(recipe, tracer, is_last):
    with tempfile.TemporaryDirectory(prefix="callboard-bench-") as name:
        folder = Path(name)
        server, load = recipe(folder, free_port())
        with Measurement(tracer, server, cwd=folder) as measurement:
            pid = wait_for_pid(folder / "server.pid")
            run(*load)
            os.kill(pid, signal.SIGTERM)
            done = measurement.finish()
            return (done.cpu_s * 1e6 / REQUESTS,
                    tracer.quality(measurement.data, done.output) if is_last else None)


def compare(recipe):
    results = interleave([Bare(), Callboard(), Callboard("--summary"), Perf("fp"), Perf("dwarf")],
                         lambda tracer, is_last: measure(recipe, tracer, is_last))
    bare_us = median(us for us, _ in results.pop(Bare.name))
    added = {name: [us - bare_us for us, _ in runs] for name, runs in results.items()}
    print_table(
        f"{recipe.__name__}, {REQUESTS:,} requests; {bare_us:.1f} µs of CPU each untraced.",
        ["tracer", "CPU µs added to a request", "of perf fp", "of perf dwarf", "calls kept",
         "whole stacks"],
        [[name, spread(added[name], 1), f"{median(added[name]) / median(added['perf fp']):.2f}",
          f"{median(added[name]) / median(added['perf dwarf']):.2f}", f"{runs[-1][1][0]:,}",
          percent(runs[-1][1][1])] for name, runs in results.items()])


def main():
    compare(redis)
    compare(nginx)
