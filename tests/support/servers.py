"""Servers for tests to trace or to call. Each listens on a port or socket of its own."""

import contextlib
import http.server
import os
import shutil
import socket
import subprocess
import threading
import time

import pytest

from attaching import background
from containers import wait_until
from harness import run
from roots import unpacked


def packaged(package, pattern):
    """A program of a Debian package that is not installed, since that would start a service."""
    if not shutil.which("dpkg"):
        pytest.skip(f"{package} is fetched with Debian's tools")
    return max(unpacked(run("dpkg", "--print-architecture").stdout.strip(), package).glob(pattern))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def await_port(port, process):
    def answers():
        assert process.poll() is None, f"{process.args} has ended"
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_until(answers, f"port {port}")


@contextlib.contextmanager
def serving(port, *command, **options):
    """Yields the process of a server that answers on `port`, and ends it with its children."""
    with background(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            await_port(port, process)
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                os.killpg(process.pid, 9)


@contextlib.contextmanager
def upstream(*delays_s):
    """Yields the address of an HTTP server outside any recording. The last delay repeats."""
    delays = iter(delays_s)

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            time.sleep(next(delays, delays_s[-1]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

        def log_message(self, *args):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


class Postgres:
    def __init__(self, process, port, folder):
        self.process, self.port, self.folder = process, port, folder
        self.tcp = f"host=127.0.0.1 port={port} user=test dbname=postgres"
        self.unix = f"host={folder} port={port} user=test dbname=postgres"


@contextlib.contextmanager
def postgres(folder):
    """A new database in `folder`, whose path must be short enough for a Unix socket."""
    programs = packaged("postgresql-15", "usr/lib/postgresql/*/bin")
    # It refuses to run as root, and no other user may read our folders.
    as_user = ["unshare", "--map-user=65534", "--map-group=65534"]
    port = free_port()
    run(*as_user, programs / "initdb", "-D", folder / "db", "-U", "test", "--no-sync",
        "--no-locale", "-A", "trust")
    with serving(port, *as_user, programs / "postgres", "-D", folder / "db", "-p", port, "-k",
                 folder, "-c", "listen_addresses=127.0.0.1", "-c", "fsync=off", "-c", "jit=off",
                 stderr=subprocess.DEVNULL) as process:
        pid_file = folder / "db" / "postmaster.pid"
        wait_until(lambda: "ready" in pid_file.read_text(), "PostgreSQL")
        try:
            yield Postgres(process, port, folder)
        finally:
            process.send_signal(3)  # its children have sessions of their own, and it ends them
            process.wait(30)


def redis(folder, port):
    """The command line. The one binary is the server when it has the server's name."""
    if not shutil.which("redis-check-rdb"):
        pytest.skip("redis-tools is not installed")
    server = folder / "redis-server"
    if not server.exists():
        server.symlink_to(shutil.which("redis-check-rdb"))
    return [server, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder,
            "--loglevel", "warning"]


def nginx(folder, port, location="root .;"):
    """The command line, for a master with two workers."""
    paths = " ".join(f"{kind}_temp_path .;"
                     for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        "daemon off; user root; worker_processes 2; pid server.pid; error_log stderr; events {}\n"
        f"http {{ access_log off; {paths}\n"
        f"server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }} }}\n")
    return [packaged("nginx", "usr/sbin/nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
