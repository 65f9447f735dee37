"""What recording adds to an operation of io_uring, beside what it adds to the same syscall."""

from statistics import median

from harness import workload
from peers import Bare, Callboard, Measurement, interleave, print_table, spread

COUNT = 640_000


def cpu_ns(tracer, way):
    """For each read, without what a run of one read costs."""
    def cpu_s(count):
        with Measurement(tracer, [workload("operations.c", "-luring"), way, count]) as measurement:
            done = measurement.finish()
        assert "callboard" not in tracer.name or ", 0 lost" in done.output, done.output
        return done.cpu_s

    return (cpu_s(COUNT) - cpu_s(1)) * 1e9 / COUNT


def main():
    results = interleave([Bare(), Callboard()], lambda tracer, last: {
        way: cpu_ns(tracer, way) for way in ("syscall", "ring")})
    added = {way: [traced[way] - bare[way]
                   for bare, traced in zip(results[Bare.name], results["callboard"])]
             for way in ("syscall", "ring")}
    print_table(
        "One-byte reads of /dev/zero; all CPU time, the recorder's included.",
        ["read by", "ns untraced", "ns added", "of a syscall's"],
        [[name, f"{median(run[way] for run in results[Bare.name]):.0f}", spread(added[way]),
          f"{median(added[way]) / median(added['syscall']):.2f}"]
         for way, name in (("syscall", "a syscall"), ("ring", "io_uring, 32 in a batch"))])
