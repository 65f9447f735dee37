"""A small web application: `wsgi` is for gunicorn and `asgi` for uvicorn."""

import json
import os


def load_stock():
    with open(os.__file__, "rb") as source:
        return len(source.read(512))


def price_list():
    rows = [{"item": item, "price": item * 1.19} for item in range(200)]
    return json.dumps({"stock": load_stock(), "rows": rows}).encode()


def wsgi(environ, start_response):
    body = price_list()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


async def asgi(scope, receive, send):
    body = price_list()
    await send({"type": "http.response.start", "status": 200,
                "headers": [(b"content-length", str(len(body)).encode())]})
    await send({"type": "http.response.body", "body": body})
