"""Makes numbered lseek calls from many kinds of stack, and prints Python's own view of each.

Usage: witness.py SCENE...
A line of output is the list [number, scene, frames].
"""

import gc
import itertools
import os
import sys
import threading
import time

NULL = os.open(os.devnull, os.O_RDONLY)
numbers = itertools.count(1_000_000)
seen = []
scene = None


def number():
    frame, frames = sys._getframe(1), []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append(f"{name} at {code.co_filename}:{frame.f_lineno}")
        frame = frame.f_back
    seen.append([value := next(numbers), scene, frames])
    return value


def call(*_):
    return os.lseek(NULL, number(), os.SEEK_SET)


def flush():
    while seen:
        os.write(1, ascii(seen.pop()).encode() + b"\n")


def left():
    call()


def right():
    call()


def shared_native_stack():
    for _ in range(100):
        left()
        right()
        right()


class Größe:
    def __init__(self):
        call()

    def 計算(self):
        sorted([1], key=call)
        list(map(lambda _: [call() for _ in "x"], "x"))

    @property
    def size(self):
        return call()

    def __del__(self):
        call()


def through_c():
    for _ in range(100):  # often enough for the interpreter to specialise its instructions
        thing = Größe()
        thing.計算()
        thing.size


def handlers():
    try:
        try:
            raise KeyError(call())
        finally:
            call()
    except KeyError:
        call(
            call(),

            call())


def generators():
    def inner():
        yield call()
        yield call()

    def outer():
        yield from inner()

    for _ in range(30):
        for _ in outer():
            call()


def coroutines():
    import asyncio

    async def query():
        await asyncio.sleep(0)
        call()

    async def handle():
        await query()
        call()

    async def main():
        await asyncio.gather(*(handle() for _ in range(5)))

    asyncio.run(main())


def threads():
    workers = [threading.Thread(target=shared_native_stack) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def forks():
    global numbers
    flush()
    for child in range(1, 4):
        if os.fork() == 0:
            numbers = itertools.count(1_000_000 * (child + 1))
            left()
            flush()
            os._exit(0)
        os.wait()


def reused_addresses():
    """Each function is freed before the next is made, which differs in just one way."""
    addresses = []
    for name, file, gap in [(i % 3, i // 3 % 3, i // 9 % 3) for i in range(270)]:
        space = {"call": call}
        source = f"def f{name}():\n" + "\n" * gap + " call()"
        exec(compile(source, f"/made/up/{file}.py", "exec"), space)
        addresses.append(id(space[f"f{name}"].__code__))
        for _ in range(3):
            space[f"f{name}"]()
        space.clear()
        gc.collect(0)  # without a GIL, only the collector frees code
    assert len(set(addresses)) < len(addresses) / 2


def long_function():
    """Its line table is larger than a code record."""
    source = "def long(x):\n call()\n" + " x += 1\n" * 8000 + " call()\n time.sleep(0.3)"
    exec(compile(source, "/made/up/long.py", "exec"), globals())
    globals()["long"](0)


def recursion(depth=60):
    return recursion(depth - 1) if depth else call()


def greenlets():
    import greenlet

    def ping(other):
        for _ in range(20):
            sorted([1], key=call)
            other.switch()

    main = greenlet.getcurrent()
    worker = greenlet.greenlet(lambda: ping(main))
    while not worker.dead:
        list(map(lambda _: worker.switch(), "x"))
        call()


def square(x):
    return x * x


def compute():
    """Spends its time entering and leaving the interpreter's loop."""
    end = time.process_time() + 0.3
    while time.process_time() < end:
        sum(map(square, range(20000)))


def nap():
    time.sleep(0.2)


def wait_for_input():
    """All its threads sleep until standard input ends."""
    worker = threading.Thread(target=lambda: os.read(0, 1))
    worker.start()
    os.write(2, b"ready\n")
    worker.join()


def usual():
    global scene
    for scene in ("shared_native_stack through_c handlers generators coroutines reused_addresses "
                  "threads forks long_function recursion").split():
        globals()[scene]()


for scene in sys.argv[1:]:
    globals()[scene]()
flush()
