#!/usr/bin/python3
"""Usage: run_shop.py [COMMAND...]

Runs shop.py, its two backends and its customers, all on loopback ports that the kernel picks.
COMMAND runs meanwhile, with the shop's process id in place of the word PID, and then all of it
stops. Without a command it runs until Ctrl-C.
"""

import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

CUSTOMERS = 4


def start_backend(seconds: float) -> int:
    """Starts a service that takes `seconds` for each answer, and returns its port."""
    class Backend(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def handle(self) -> None:
            with suppress(ConnectionError):  # The shop has stopped.
                super().handle()

        def do_GET(self) -> None:
            time.sleep(seconds)
            self.send_response_only(200)
            self.send_header("Content-Length", "1")
            self.end_headers()
            self.wfile.write(b"7")

        do_POST = do_GET

    server = ThreadingTCPServer(("127.0.0.1", 0), Backend)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_address[1]


def be_a_customer(port: int, served: threading.Barrier) -> None:
    shop = HTTPConnection("127.0.0.1", port)

    def buy() -> None:
        for method, path in ("GET", "/cart"), ("POST", "/checkout"):
            shop.request(method, path)
            shop.getresponse().read()

    buy()
    served.wait()
    with suppress(ConnectionError, HTTPException):  # The shop has stopped.
        while True:
            buy()


def main(command: list[str]) -> int:
    prices, payments = start_backend(0.003), start_backend(0.060)
    words = [sys.executable, "shop.py", str(prices), str(payments)]
    with subprocess.Popen(words, cwd=Path(__file__).parent, stdout=subprocess.PIPE,
                          start_new_session=True) as shop:
        try:
            port = int(shop.stdout.readline())
            served = threading.Barrier(CUSTOMERS + 1)
            for _ in range(CUSTOMERS):
                threading.Thread(target=be_a_customer, args=(port, served), daemon=True).start()
            served.wait(timeout=60)
            print(f"The shop is process {shop.pid}, on port {port}. It calls a price service on "
                  f"port {prices} and a payment service on port {payments}.", file=sys.stderr)
            if not command:
                return shop.wait()
            return subprocess.call([str(shop.pid) if word == "PID" else word for word in command])
        finally:
            shop.terminate()


if __name__ == "__main__":
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    sys.exit(main(sys.argv[1:]))
