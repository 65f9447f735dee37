"""An ASGI service with slow handlers, idle workers and a background thread. Usage: PORT [DSN]"""

import asyncio
import concurrent.futures
import sys
import threading
import time

import uvicorn

pool = concurrent.futures.ThreadPoolExecutor(4)
local = threading.local()


def load_balance(cursor, order):
    cursor.execute("select %s, pg_sleep(0.001)", (order,))  # the query
    return cursor.fetchone()


def orders():
    import psycopg2
    if not hasattr(local, "database"):
        local.database = psycopg2.connect(sys.argv[2])
        local.database.autocommit = True
    with local.database.cursor() as cursor:
        for order in range(200):
            load_balance(cursor, order)  # the handler's line


def legacy_ratelimit():
    time.sleep(0.1)  # holds up the loop


def refresh_cache():
    while True:
        time.sleep(0.4)


async def app(scope, receive, send):
    if scope["path"] == "/orders":
        await asyncio.get_running_loop().run_in_executor(pool, orders)
    elif scope["path"] == "/limited":
        legacy_ratelimit()
    elif scope["path"] == "/later":
        await asyncio.sleep(0.2)
    await send({"type": "http.response.start", "status": 200,
                "headers": [(b"content-length", b"2")]})
    await send({"type": "http.response.body", "body": b"ok"})


list(pool.map(time.sleep, [0.02] * 4))
for _ in range(3):
    threading.Thread(target=refresh_cache, daemon=True).start()
uvicorn.run(app, port=int(sys.argv[1]), lifespan="off", log_level="error")
