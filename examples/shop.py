"""A small HTTP service with two planted faults. run_shop.py starts it and gives it customers.

Usage: shop.py PRICES_PORT PAYMENTS_PORT. It prints the port that it listens on.
"""

import json
import sys
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

CART = range(20)
stock = dict.fromkeys(CART, 1_000_000)
stock_lock = threading.Lock()


def fetch_price(prices: HTTPConnection, item: int) -> int:
    prices.request("GET", f"/price/{item}")
    return json.load(prices.getresponse())


def show_cart(prices: HTTPConnection) -> int:
    total = 0
    for item in CART:
        total += fetch_price(prices, item)  # The first fault: a round trip for each item.
    return total


def charge_card(payments: HTTPConnection) -> int:
    payments.request("POST", "/charge")
    return json.load(payments.getresponse())


def checkout(payments: HTTPConnection) -> int:
    with stock_lock:
        for item in CART:
            stock[item] -= 1
        return charge_card(payments)  # The second fault: the lock is still held.


class Shop(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # A reply's headers and body leave together.

    def setup(self) -> None:
        super().setup()
        self.prices = HTTPConnection("127.0.0.1", int(sys.argv[1]))
        self.payments = HTTPConnection("127.0.0.1", int(sys.argv[2]))

    def do_GET(self) -> None:
        self.reply(show_cart(self.prices))

    def do_POST(self) -> None:
        self.reply(checkout(self.payments))

    def reply(self, value: int) -> None:
        body = json.dumps(value).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingTCPServer(("127.0.0.1", 0), Shop)
    print(server.server_address[1], flush=True)
    server.serve_forever()
