"""Builds perf.data streams byte by byte, for what no recorder here would write."""

import struct

MMAP, LOST, COMM, SAMPLE, ATTR, FINISHED_ROUND, FEATURE, COMPRESSED = 1, 2, 3, 9, 64, 68, 80, 81
IP, TID, TIME, CALLCHAIN, PERIOD = 1, 2, 4, 1 << 5, 1 << 8
EVERY_FIELD = (1 << 24) - 1
SAMPLE_ID_ALL = 18


class Stream:
    """Pipe mode, in either byte order."""

    def __init__(self, order="<"):
        self.order = order
        self.bytes = self.pack("QQ", 0x32454c4946524550, 16)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def add(self, kind, layout="", *values, misc=2):
        body = self.pack(layout, *values)
        self.bytes += self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add_attr(self, sample_type, read_format=0, branch_type=0, registers=0, size=128):
        flags = 1 << (SAMPLE_ID_ALL if self.order == "<" else 63 - SAMPLE_ID_ALL)
        fields = self.pack("IIQQQQQIIQQQQIiQ", 1, size, 0, 1000000, sample_type, read_format, flags,
                           0, 0, 0, 0, branch_type, registers, 16, 0, registers)
        self.add(ATTR, f"{size}sQ", fields, 77)


def every_field(order):
    """A sample with each field of the kernel's, in the kernel's order. Values are distinct."""
    stream = Stream(order)
    stream.add_attr(EVERY_FIELD, read_format=31, branch_type=1 << 17, registers=0b101, size=144)
    stream.add(SAMPLE, "QQIIQQQQIIQ" "6Q" "3Q" "I4s" "5Q" "3Q" "Q16sQ" "3Q" "3Q" "4Q" "Q8s",
               77, 0x1000, 10, 11, 12, 0x13, 77, 14, 15, 0, 16,
               1, 17, 18, 19, 20, 21,
               2, 2**64 - 512, 0x22,
               4, b"\1\2\3\4",
               1, 23, 0x24, 0x25, 0,
               2, 0x26, 0x27,
               16, b"", 8,
               28, 0x29, 0x30,
               2, 0x31, 0x32,
               0x33, 34, 35, 36,
               8, b"")
    return stream


def out_of_order():
    """Two CPUs' buffers in turn, over three rounds, with a record of an unknown type."""
    stream = Stream()
    stream.add_attr(IP | TID | TIME | PERIOD)
    stream.add(COMM, "II8sIIQ", 5, 5, b"made-up", 5, 5, 0)
    for times in ([1100, 1400, 1000], [1500, 1300], [1450, 1600]):
        for time in times:
            stream.add(SAMPLE, "QIIQQ", 0x1000, 5, 5, time, 1)
        stream.add(999, "Q", 0)
        stream.add(FINISHED_ROUND)
    stream.add(LOST, "QQIIQ", 77, 3, 5, 5, 1600)
    return stream


def cycles_profile():
    """Of 150 listed threads, two ran. The one with fewer samples has 80% of the cycles."""
    stream = Stream()
    is_frequency = 1 << 10
    fields = stream.pack("IIQQQQQ", 0, 128, 0, 4000, IP | TID | TIME | PERIOD, 0,
                         1 << SAMPLE_ID_ALL | is_frequency)
    stream.add(ATTR, "128sQ", fields, 77)
    for tid in range(1, 151):
        name = {1: b"few", 2: b"many"}.get(tid, b"idle")
        stream.add(COMM, "II8sIIQ", tid, tid, name, tid, tid, 0)
    for i in range(100):
        tid, period = (1, 3000) if i % 5 < 2 else (2, 500)
        stream.add(SAMPLE, "QIIQQ", 0x1000 * tid, tid, tid, 1_000_000 + 250_000 * i, period)
    return stream


def endless_zstd(byte, records):
    """Each record holds 16,000 blocks that repeat a byte 128 K times: 2 GB from 64 KB."""
    block = (128 * 1024 << 3 | 2).to_bytes(3, "little") + bytes([byte])
    stream = Stream()
    stream.add_attr(IP | TID | TIME)
    stream.add(COMPRESSED, "6s", b"\x28\xb5\x2f\xfd\x00\x88")
    for _ in range(records):
        stream.add(COMPRESSED, "64000s", block * 16000)
    return stream
