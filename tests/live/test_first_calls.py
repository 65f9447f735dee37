"""Stacks that must be whole at their first call, since a crash handler gets no second."""

import platform
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from attaching import background, descriptors_of, thread_stopped
from conda import conda_prefix
from containers import wait_until
from frames import calls_through, holds
from harness import CALLBOARD, WORKLOADS, record, report, run, stacks_of, workload
from tracing import read_calls

pytestmark = pytest.mark.needs("gcc")

ANY = ".*"
FROM_MEMORY = ["getppid", "inner", "plain", "main"]


def only_stack(data):
    (call,) = read_calls(data, "-k", "-e", "getppid")
    assert call["stack_complete"], call["stack"]
    return call["stack"]


@pytest.mark.parametrize("case, names", [
    ("crashes", ["handler", ANY, "crashes"]),
    ("calls_null", ["handler", ANY, "calls_null"]),
    ("calls_null_with_other_stack", ["handler", ANY, "calls_null_with_other_stack"]),
    ("large", ["large"]),
    ("remapped", ["remapped"]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_one_call(case, names, data):
    record(data, workload("one_off.c"), case)
    assert holds(only_stack(data), ["getppid", "inner", *names, "main"])


@pytest.mark.parametrize("case", ["signalled", "signalled_with_info"])
@pytest.mark.parametrize("flags", [["-m32"], ["-m32", "-static"]], ids="".join)
def test_a_32_bit_signal_frame(case, flags, data):
    if platform.machine() != "x86_64":
        pytest.skip("32-bit programs are built only on x86-64")
    record(data, workload("one_off.c", *flags, name="one_off" + "".join(flags)), case)
    stack = only_stack(data)
    assert holds(stack, ["handler", ANY, "__kernel_vsyscall"])
    assert holds(stack, ["raise", case, "main"])


@pytest.fixture(params=["none", "sha1"])
def uncached_program(request, tmp_path, monkeypatch):
    """With and without a build id."""
    monkeypatch.setenv("HOME", str(tmp_path))
    return workload("one_off.c", f"-Wl,--build-id={request.param}", name=f"one_off-{request.param}")


def test_a_program_in_a_memfd_that_ends_before_its_records_are_read(uncached_program, data):
    command = [CALLBOARD, "record", "-o", data, "--", uncached_program, "from_memory", "on_cue"]
    with background(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as recorder:
        program = Path(f"/proc/{int(recorder.stdout.readline())}/exe")
        time.sleep(0.3)  # so that no earlier record is left to read
        with thread_stopped(recorder.pid, "cb-collector"), \
                thread_stopped(recorder.pid, "cb-tracker"):
            recorder.stdin.write(b"\n")
            recorder.stdout.readline()
            wait_until(lambda: "/memfd:program (deleted)" in descriptors_of(recorder.pid),
                       "the recorder to open the program")
            recorder.stdin.close()
            wait_until(lambda: not program.exists(), "the program to end")
        assert recorder.wait(60) == 0
    assert holds(only_stack(data), FROM_MEMORY)


def test_a_short_program_in_a_memfd_is_named_or_marked(uncached_program, data):
    """It can end before any of the recorder's threads gets a CPU. The scheduler decides that."""
    record(data, "xargs", "-n1", uncached_program, input="from_memory\n" * 50)
    result = report(data)
    named = calls_through(result, "getppid", FROM_MEMORY, complete=None)
    unnamed = [row for row in stacks_of(result, "getppid") if not holds(row["frames"], FROM_MEMORY)]
    assert named > 0 and named + sum(row["calls"] for row in unnamed) == 50
    assert not any(row["complete"] for row in unnamed), unnamed


def test_ocaml_5_calls_c_on_another_stack(data, tmp_path):
    """Nothing but its first call's rule says where that stack is."""
    prefix = conda_prefix("ocaml")
    shutil.copy(WORKLOADS / "languages" / "chain.ml", tmp_path)
    run("ocamlopt", "-g", "-I", "+unix", "unix.cmxa", "chain.ml", "-o", "chain", cwd=tmp_path,
        env={"PATH": f"{prefix}/bin:/usr/bin:/bin", "OCAMLLIB": f"{prefix}/lib/ocaml"})
    record(data, tmp_path / "chain")
    names = ["caml_c_call", "camlChain.inner.*", "camlChain.outer.*", "camlChain.entry",
             "caml_program", "caml_start_program"]
    assert calls_through(report(data), "getppid", names) >= 8


@pytest.mark.needs("unshare")
def test_a_short_jit_with_its_own_tmp_and_pids(data):
    """The recorder is stopped while the JIT runs. Its map has no last newline, and spaces."""
    record(data, "unshare", "-m", "sh", "-ec", """
        exec 3<"$0"; mount -t tmpfs none /tmp; sleep 0.2
        kill -STOP $PPID; unshare -pf /dev/fd/3 jitted; kill -CONT $PPID""",
           workload("one_off.c"))
    (call,) = [call for call in read_calls(data, "-k", "-e", "getppid") if call["comm"] == "3"]
    assert holds(call["stack"], ["getppid", ANY, "made at run time"])
