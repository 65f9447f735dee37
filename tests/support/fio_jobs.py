"""fio's own counts, as the truth about io_uring's and aio's operations."""

import json
from collections import Counter

ENGINES = {
    "io_uring": "--ioengine=io_uring",
    "fixed": "--ioengine=io_uring --registerfiles --fixedbufs",
    "sqpoll": "--ioengine=io_uring --registerfiles --sqthread_poll",
    "workers": "--ioengine=io_uring --force_async=1 --nonvectored=0",
    "libaio": "--ioengine=libaio --iodepth_batch=4",
}


def fio_command(engine, path, size):
    return (f"fio --name=job --filename={path} --size={size} --rw=randrw --bsrange=4k-16k "
            f"--iodepth=8 --output-format=json {ENGINES[engine]}").split()


def assert_equals_fio(result, fio_output, path, engine):
    """`result` is the report's JSON."""
    job, = json.loads(fio_output[fio_output.index("{"):])["jobs"]
    found = Counter()
    for row in result["operations"]:
        direction = "read" if "read" in row["name"] else "write"
        assert row["on"] == str(path) and not row["errors"] and not row["unfinished"]
        assert row["interface"] == ("aio" if engine == "libaio" else "io_uring")
        assert not row["frames"] if engine == "sqpoll" else (
            row["complete"] and "fio_backend" in row["frames"])
        found[direction, "total_ios"] += row["calls"]
        found[direction, "io_bytes"] += row["bytes_read"] + row["bytes_written"]
    assert found == {(direction, what): job[direction][what]
                     for direction in ("read", "write") for what in ("total_ios", "io_bytes")}
    return job
