"""tests/workloads/languages/shop.py behind a real server, on loopback."""

import socket
import subprocess
import urllib.request
from contextlib import contextmanager

from harness import WORKLOADS

DEBIAN = "/usr/bin/python3"


@contextmanager
def serving(server):
    """Yields the server's first process and its address, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        words = {"gunicorn": ["--bind", f"fd://{fd}", "--threads", "2", "shop:wsgi"],
                 "uvicorn": ["--fd", str(fd), "--lifespan", "off", "shop:asgi"]}[server]
        with subprocess.Popen([DEBIAN, "-B", "-m", server, *words], cwd=WORKLOADS / "languages",
                              pass_fds=[fd], stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as process:
            try:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
                fetch(url)
                yield process, url
            finally:
                process.terminate()


def fetch(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=60) as reply:
        assert reply.read().startswith(b'{"stock": 512')
