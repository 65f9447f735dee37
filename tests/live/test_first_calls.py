"""Stacks that must be whole at their first call, since a crash handler gets no second."""

import platform
import shutil

import pytest

from conda import conda_prefix
from frames import calls_through, holds
from harness import WORKLOADS, record, report, run, workload
from tracing import read_calls

pytestmark = pytest.mark.needs("gcc")

ANY = ".*"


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


@pytest.mark.parametrize("style", ["none", "sha1"])
def test_a_short_program_in_a_memfd(style, data, tmp_path, monkeypatch):
    """Its file is caught in a race, which a busy machine can make us lose. That is then counted."""
    monkeypatch.setenv("HOME", str(tmp_path))
    program = workload("one_off.c", f"-Wl,--build-id={style}", name=f"one_off-{style}")
    record(data, "sh", "-c", 'for i in 1 2 3 4 5 6 7 8 9 10; do "$0" from_memory; done', program)
    assert calls_through(report(data), "getppid", ["getppid", "inner", "plain", "main"]) >= 7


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
