"""Builds Optick captures and XRay logs byte by byte, as other programs write them.

Run as a program, it writes the seeds of their fuzz targets into the folder that it is given.
"""

import gzip
import sys
import zlib
from pathlib import Path
from struct import pack

ENTER, EXIT, TAIL_EXIT, ENTER_ARGS = range(4)


def xray_meta(kind, layout="", *values):
    return pack("<B" + layout, kind * 2 + 1, *values).ljust(16, b"\0")


def xray_function(kind, number, delta):
    return pack("<II", number << 4 | kind << 1, delta)


def xray_buffer(version, tid, ticks, *records):
    body = b"".join([xray_meta(0, "i", tid), xray_meta(4, "QI", 77, 5),
                     xray_meta(9, "i", 7) if version >= 3 else b"",
                     xray_meta(2, "HQ", 1, ticks), *records])
    if version == 1:
        return (body + xray_meta(1)).ljust(512, b"\xee")
    return xray_meta(7, "Q", len(body)) + body


def xray_log(version, *buffers):
    """Its ticks last 2 ns."""
    return pack("<HHIQQ8x", version, 1, 3, 500_000_000, 512) + b"".join(buffers)


def xray_example(version):
    """Function 1 runs for 2^33 + 100 ticks and calls 2 twice, for 20 ticks and for 30.

    Its second buffer comes first in the file. Another thread runs 2 for 5 ticks.
    """
    if version >= 5:
        events = [xray_meta(5, "ii", 3, 4), b"a\x1b\0", xray_meta(8, "iiH", 2, 6, 42), b"ty"]
    else:
        events = [xray_meta(5, "iQH", 3, 1015, 1), b"a\x1b\0"]
    return xray_log(
        version,
        xray_buffer(version, 7, 1060, xray_function(ENTER, 2, 0), xray_function(TAIL_EXIT, 2, 30),
                    xray_meta(3, "Q", 2**33 + 1100), xray_function(EXIT, 1, 0)),
        xray_buffer(version, 8, 1000, xray_function(ENTER, 2, 0), xray_function(EXIT, 2, 5)),
        xray_buffer(version, 7, 1000, xray_function(ENTER, 1, 0), xray_function(ENTER_ARGS, 2, 10),
                    xray_meta(6, "Q", 0xabc), *events,
                    xray_function(EXIT, 2, 10 if version >= 5 else 20)))


def counted(items):
    return pack("<I", len(items)) + b"".join(items)


def text(string, encoding="ascii"):
    return pack("<I", len(string.encode(encoding))) + string.encode(encoding)


def response(kind, *parts):
    payload = pack("<I", 1) + b"".join(parts)
    return pack("<IIHH", 26, len(payload), kind, 0xB50F) + payload


def optick_example(compression=0):
    """A Windows thread with 10 MHz ticks, with what Optick's reader drops, ignores and sorts."""
    def entry(start, finish, description=-1):
        return pack("<qqi", start, finish, description)

    def stack(tid, time, *addresses):
        return pack(f"<QQQ{len(addresses)}Q", tid, time, len(addresses), *addresses)

    symbols = {0x1010: "RtlUserThreadStart", 0x1020: "int invoke_main(void)", 0x1030: "WinMain",
               0x1040: "Läden", 0x1050: "Draw"}
    stacks = b"".join([
        stack(5, 2500, 0x1010, 0x1030, 0x1050),  # inside a call, but not at its start
        stack(5, 2000, 0x1010, 0x1020, 0x1030, 0x1040, 0x1234),
        stack(5, 4000, 0x1030, 0x1050),  # at the start of an invalid call
        stack(6, 2000, 0x1030),  # of no known thread
        stack(5, 5500, 0x1030, 0x1050)])
    body = b"".join([
        response(0, pack("<qqiqq", 10_000_000, 0, 0, 1000, 9000),
                 counted([pack("<QI", 5, 4) + text("Main") + pack("<iii", 1, 0, 1)]),
                 counted([]), pack("<i", -1),
                 counted([text(name) + text("a.cpp") + bytes(17) for name in ("Frame", "Physics")]),
                 bytes(16), pack("<I", 0x10013), counted([]), counted([]), pack("<ii", 4, 1)),
        response(259, counted([counted([entry(1000, 9000) + pack("<Q", 5)])])),
        response(1, pack("<iiqqi", 0, -1, 1000, 9000, 0), counted([]),
                 counted([entry(1000, 9000, 0), entry(1500, 3500, 1), entry(6000, 7000, 1),
                          entry(7500, -1, 1)])),
        response(257, counted([entry(start, finish) + pack("<QQ", 5, 77) for start, finish in
                               [(2000, 3000), (4000, -1), (4600, 4500), (5000, 5000)]])),
        response(9, counted([text("C:\\game\\game.exe") + pack("<QQ", 0x1000, 0x1000)]),
                 counted([pack("<Q", address) + text(name, "utf-16-le") + text("", "utf-16-le")
                          + pack("<i", 3) for address, name in symbols.items()])),
        response(10, pack("<I", len(stacks) // 8), stacks),
        pack("<IIHH", 26, 0, 3, 0xB50F)])
    squeeze = [bytes, lambda data: gzip.compress(data, mtime=0), zlib.compress][compression]
    return pack("<IHH", 0xB50FB50F, 0, compression) + squeeze(body)


def brofiler_example():
    """Two threads with 10 MHz ticks. The SysCallBoard comes last, and names no thread."""
    def part(kind, *parts):
        payload = pack("<I", 1) + b"".join(parts)
        return pack("<III", 12, len(payload), kind) + payload

    def words(*values):
        return pack(f"<I{len(values)}Q", len(values), *values)

    symbols = {0x10: "RtlUserThreadStart", 0x20: "WinMain", 0x30: "Load", 0x40: "Draw",
               0x50: "Mix"}
    return b"".join([
        part(0, pack("<qqq", 10_000_000, 1000, 9000),
             counted([pack("<Q", 5) + text("Main"), pack("<Q", 6) + text("Audio")]),
             counted([pack("<Q", 99)]), pack("<i", 0),
             counted([text(name) + text("a.cpp") + bytes(9) for name in ("Frame", "Physics")])),
        part(1, pack("<iiqq", 0, -1, 1000, 9000), counted([pack("<qqi", 1000, 9000, 0)]),
             counted([pack("<qqi", 1000, 9000, 0), pack("<qqi", 1500, 3500, 1)])),
        part(3, pack("<i", 0), counted([pack("<qqQBQ", 1000, 4000, 1, 6, 6),
                                        pack("<qqQBQ", 6000, 9000, 1, 32, 0)])),
        part(5, text("Resolving symbols")),
        part(7, counted([pack("<Q", address) + b"".join(
            text(string, "utf-16-le") for string in ("game.exe", name, "a.cpp")) + pack("<i", 3)
            for address, name in symbols.items()])),
        part(8, words(5, 2000, 3, 0x10, 0x20, 0x30, 5, 2001, 2, 0x20, 0x40,
                      6, 3000, 1, 0x50, 5, 7000, 2, 0x20, 0x40)),
        # The second repeats a time, and the last has no stack.
        part(9, words(2000, 77, 2000, 78, 3000, 79, 8000, 77)),
        pack("<III", 12, 0, 4)])


if __name__ == "__main__":
    seeds = Path(sys.argv[1])
    for number in 1, 2, 4, 5:
        (seeds / "xray" / f"version{number}").write_bytes(xray_example(number))
    for number in 0, 1:
        (seeds / "optick" / f"compression{number}").write_bytes(optick_example(number))
    (seeds / "optick" / "brofiler").write_bytes(brofiler_example())
