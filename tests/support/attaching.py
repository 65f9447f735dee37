"""Recording what already runs: a recorder in the background, and a workload behind a gate."""

import ctypes
import os
import re
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from containers import wait_until
from harness import CALLBOARD, report, stacks_of, workload


def tenant(work="tenant_work"):
    return workload("tenant.c", f"-DWORK={work}", name=work)


class Gate:
    """Holds tests/workloads/tenant.c back. A container mounts `folder` and is given `inside`."""

    def __init__(self, folder, name="gate"):
        self.folder = folder
        self.path = folder / name
        self.inside = f"/gates/{name}"
        self.mounts = {"/gates": folder}

    def await_arrival(self):
        wait_until(Path(f"{self.path}.ready").exists, "the workload")

    def open(self):
        self.path.touch()


@contextmanager
def background(*command, popen=subprocess.Popen, **options):
    """A process that is gone when the block ends."""
    with popen(*command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def recording(data, *flags, sandbox=None, prefix=(), program=CALLBOARD, ends_itself=False,
              **options):
    """Records during the block. Yields the recorder's process."""
    command = [*prefix, program, "record", "-o", data, *flags]
    popen = sandbox.popen if sandbox else (
        lambda *words, **more: subprocess.Popen(list(map(str, words)), **more))
    with tempfile.TemporaryFile() as log, \
            background(*command, popen=popen, stderr=log, **options) as recorder:
        def messages():
            return os.pread(log.fileno(), 1 << 20, 0).decode(errors="replace")

        def is_attached():
            has_ended = recorder.poll() is not None
            if "callboard: recording" in messages() or "callboard: waiting" in messages():
                return True
            assert not has_ended, messages()

        wait_until(is_attached, "the recorder to attach")
        yield recorder
        if not ends_itself:
            recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0, messages()


@contextmanager
def thread_stopped(pid, name):
    """Stops one thread of a process during the block, which a signal cannot do."""
    seize, interrupt, detach, any_child = 0x4206, 0x4207, 17, 0x40000000
    (tid,) = [int(path.parent.name) for path in Path(f"/proc/{pid}/task").glob("*/comm")
              if path.read_text() == name + "\n"]
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, tid, None, None) == 0 and ptrace(interrupt, tid, None, None) == 0
    os.waitpid(tid, any_child)
    try:
        yield
    finally:
        ptrace(detach, tid, None, None)


def descriptors_of(pid):
    """Nothing if the process ends or closes one meanwhile."""
    with suppress(FileNotFoundError):
        return [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
    return []


def bpf_objects(pid):
    """The kinds and ids of the programs, links and maps that a process's threads hold."""
    found = set()
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):  # the thread has ended
            for path in list((thread / "fdinfo").iterdir()):
                with suppress(OSError):
                    text = path.read_text()
                    found.update(re.findall(r"^(prog|link|map)_id:\s+(\d+)", text, re.M))
    return found


def processes(data, column):
    return [row[column] for row in report(data, "--by", "process")["processes"]]


def whole_calls_from(result, function, syscall="getppid"):
    return sum(row["calls"] for row in stacks_of(result, syscall)
               if row["complete"] and function in row["frames"])


def calls_by_caller(result, syscall="getppid"):
    """Calls by the function above libc's stub. Every stack must be whole."""
    counts = {}
    for row in stacks_of(result, syscall):
        assert row["complete"], row["frames"]
        counts[row["frames"][1]] = counts.get(row["frames"][1], 0) + row["calls"]
    return counts
