"""The CPU time that each tracer adds to a server's request, under load on loopback."""

import os
import re
import signal
import tempfile
import time
from pathlib import Path
from statistics import median

import servers
from harness import run
from peers import (Bare, Callboard, Measurement, Perf, cpu_ns, interleave, percent, print_table,
                   process_tree, spread)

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


def redis(folder, port):
    return ([*servers.redis(folder, port), "--pidfile", folder / "server.pid"],
            ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-n", REQUESTS, "-t", "set", "-q"])


def nginx(folder, port):
    (folder / "nginx.conf").write_text(NGINX_CONFIG.format(port=port))
    (folder / "index.html").write_text("x" * 1000)
    return ([servers.packaged("nginx", "usr/sbin/nginx"), "-p", folder, "-c", "nginx.conf", "-e",
             "stderr"],
            ["ab", "-q", "-k", "-c", 50, "-n", REQUESTS, f"http://127.0.0.1:{port}/index.html"])


def wait_for_pid(path):
    for _ in range(1000):
        if path.exists() and (pid := re.match(r"\d+", path.read_text())):
            return int(pid[0])
        time.sleep(0.01)
    raise TimeoutError("the server did not start")


def measure(recipe, tracer, is_last):
    with tempfile.TemporaryDirectory(prefix="callboard-bench-") as name:
        folder = Path(name)
        server, load = recipe(folder, servers.free_port())
        with Measurement(tracer, server, cwd=folder) as measurement:
            pid = wait_for_pid(folder / "server.pid")
            time.sleep(0.3)  # for the tracer to finish with the server's start
            start_s = cpu_ns(process_tree(measurement.process.pid)) / 1e9
            run(*load)
            os.kill(pid, signal.SIGTERM)
            done = measurement.finish()
            kept, whole = tracer.quality(measurement.data, done.output) if is_last else (0, None)
            return {"all_us": done.cpu_s * 1e6 / REQUESTS,
                    "running_us": (done.cpu_s - start_s) * 1e6 / REQUESTS,
                    "kept": kept or 0, "whole": whole}


def compare(recipe):
    tracers = [Bare(), Callboard(), Callboard("--last", "1s"), Callboard("--summary"),
               Callboard("--sampled"), Perf("fp"), Perf("dwarf")]
    results = interleave(tracers, lambda tracer, is_last: measure(recipe, tracer, is_last))
    bare = results.pop(Bare.name)
    bare_us = median(each["running_us"] for each in bare)

    def added(name, key):
        return [each[key] - median(each[key] for each in bare) for each in results[name]]

    def of_perf(name, key):
        return f"{median(added(name, key)) / median(added('perf fp', key)):.2f}"

    print_table(
        f"{recipe.__name__}, {REQUESTS:,} requests; {bare_us:.1f} µs of CPU each untraced.",
        ["tracer", "CPU µs added to a request", "of untraced", "of perf fp",
         "the same with the start", "calls kept", "whole stacks"],
        [[name, spread(added(name, "running_us"), 1),
          f"{median(added(name, 'running_us')) / bare_us:.0%}", of_perf(name, "running_us"),
          of_perf(name, "all_us"), f"{runs[-1]['kept']:,}", percent(runs[-1]["whole"])]
         for name, runs in results.items()])


def main():
    compare(redis)
    compare(nginx)
