"""Whole, named stacks from each kind of program, through our report and through perf."""

import os
from pathlib import Path

import pytest

from frames import calls_through, holds, line_of, locations_of, perf_calls_through, perf_stacks
from harness import BUILD, WORKLOADS, record, report, run, stacks_of, workload

LANGUAGES = WORKLOADS / "languages"
CALLS = 50


def go_build(source, output, *flags, **variables):
    environment = {**os.environ, "GOCACHE": str(BUILD / "go-cache"), **variables}
    run("go", "build", *flags, "-o", output, LANGUAGES / source, env=environment)
    return output


def ends_of(result, complete):
    return {row["frames"][-1] for row in result["stacks"]
            if row["complete"] == complete and row["frames"]}


@pytest.mark.needs("go")
@pytest.mark.parametrize("flags", [
    [], ["-ldflags=-s -w"], ["-buildmode=pie", "-ldflags=-s -w"],
    ["-buildmode=pie", "-ldflags=-linkmode=external -extldflags=-s"],
], ids=["plain", "stripped", "pie", "external"])
def test_go(flags, data, tmp_path):
    record(data, go_build("chain.go", tmp_path / "chain", *flags))
    result = report(data)
    ours = ["main.inner", "main.outer", "main.main", "runtime.main", "runtime.goexit"]
    assert calls_through(result, "getppid", [r"syscall\..*", *ours]) == CALLS
    assert calls_through(result, "getuid", ["main.worker", ".*", "runtime.goexit"]) == CALLS
    assert [row["frames"].count("main.recurse") for row in stacks_of(result, "getgid")] == [101]
    assert calls_through(result, "clone", ["main.spawn", "main.main"]) >= 1
    assert [("main.inlined", "chain.go", line_of("languages/chain.go", "call in inlined")),
            ("main.outer", "chain.go", line_of("languages/chain.go", "call in outer"))
            ] in locations_of(result, "main.outer")
    assert "runtime.systemstack" not in ends_of(result, True)
    assert {"runtime.mstart", "runtime.mcall", "runtime.rt0_go"} <= ends_of(result, True)
    # perf has no names for a stripped Go program, but it has every frame.
    depth = len(stacks_of(result, "getgid")[0]["frames"])
    assert sum(n for stack, n in perf_stacks(data).items() if len(stack) == depth) == CALLS
    if not flags:
        assert perf_calls_through(data, ours[:-1]) == CALLS


@pytest.mark.parametrize("flags", [["-m32"], ["-m32", "-static"], ["-static"]], ids="".join)
def test_32_bit_and_static(flags, data):
    record(data, workload("three_calls.c", *flags, name="three_calls" + "".join(flags)))
    ours = ["inner.*", "outer.*", "main"]
    stub = ["__kernel_vsyscall"] if "-m32" in flags else []
    assert calls_through(report(data), "getppid", [*stub, "getppid", *ours]) == CALLS
    assert perf_calls_through(data, [".*getppid", *ours]) == CALLS


@pytest.mark.needs("musl-gcc")
@pytest.mark.parametrize("flags", [["-static"], []], ids=["static", "dynamic"])
def test_musl(flags, data, tmp_path):
    program = tmp_path / "three_calls"
    run("musl-gcc", "-O2", "-fno-optimize-sibling-calls", *flags, WORKLOADS / "three_calls.c",
        "-o", program)
    record(data, program, "wait", input="\n")
    result = report(data)
    ours = ["getppid", "inner.*", "outer.*", "main"]
    assert calls_through(result, "getppid", ours) == CALLS
    assert calls_through(result, "writev", ["main"]) >= 1
    assert calls_through(result, "read", ["main"]) == 1
    assert perf_calls_through(data, ours) == CALLS


@pytest.mark.needs("musl-gcc")
def test_musl_threads_and_signals(data, tmp_path):
    run("musl-gcc", "-O2", "-fno-optimize-sibling-calls", "-static",
        LANGUAGES / "thread_and_signal.c", "-o", tmp_path / "program")
    record(data, tmp_path / "program")
    result = report(data)
    assert calls_through(result, "getppid", ["getppid", "worker", "start"]) == CALLS
    assert calls_through(result, "getuid", ["getuid", "handler"]) == CALLS
    assert calls_through(result, "getuid", ["raise", "main"]) == CALLS


@pytest.mark.needs("rustc")
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust(flags, data, tmp_path):
    run("rustc", "-O", "-g", *flags, LANGUAGES / "chain.rs", "-o", tmp_path / "chain")
    record(data, tmp_path / "chain")
    result = report(data)
    flush = "<chain::store::Journal as chain::store::Flush>::flush"
    ours = [flush, "chain::store::commit(::<chain::store::Journal>)?", "chain::main"]
    assert calls_through(result, "getppid", ours) == CALLS
    assert any(nest[-2][0] == "chain::store::parent" and
               nest[-1][1:] == ("chain.rs", line_of("languages/chain.rs", "call in flush"))
               for nest in locations_of(result, flush) if len(nest) > 1)
    assert perf_calls_through(data, [".*flush.*", ".*commit.*", ".*main.*"]) == CALLS


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cpp(compiler, data, tmp_path):
    source = "languages/chain.cpp"
    run(compiler, "-O2", "-g", WORKLOADS / source, "-o", tmp_path / "chain")
    record(data, tmp_path / "chain")
    result = report(data)
    ours = [r"store::Journal<long>::operator\(\)", "store::commit", "main"]
    assert calls_through(result, "getppid", ours) == CALLS
    operator = "store::Journal<long>::operator()"
    assert [("store::Journal<long>::parent", "chain.cpp", line_of(source, "call in parent")),
            (operator, "chain.cpp", line_of(source, "call in the operator"))
            ] in locations_of(result, operator)
    assert perf_calls_through(data, ours) == CALLS


def check_jit(data, syscall, names, calls, our_names=None):
    """perf needs the map. Our report must not."""
    pid = run("perf", "script", "-i", data, "-F", "pid").stdout.split()[-1]
    try:
        assert calls == sum(count for stack, count in perf_stacks(data).items()
                            if syscall in stack[0] and holds(stack, names))
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink()
    assert calls_through(report(data), syscall, our_names or names) == calls


@pytest.mark.needs("node")
def test_node(data, tmp_path):
    record(data, "node", "--perf-basic-prof", "--interpreted-frames-native-stack",
           "--no-turbo-inlining", LANGUAGES / "chain.js", cwd=tmp_path)
    check_jit(data, "chdir", [r".*inner .*chain\.js.*", r".*outer .*chain\.js.*"], 3000,
              ["inner", "outer"])
    assert calls_through(report(data, "--native"), "chdir", [r".*inner .*chain\.js.*"]) == 3000


@pytest.mark.needs("java", "javac")
def test_java_with_a_map_written_at_exit(data, tmp_path):
    run("javac", "-d", tmp_path, LANGUAGES / "Chain.java")
    record(data, "java", "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
           "-XX:+DumpPerfMapAtExit", "-Xcomp", "-XX:CompileCommand=compileonly,Chain::*",
           "-XX:-Inline", "-XX:TieredStopAtLevel=1", "-cp", tmp_path, "Chain")
    check_jit(data, "access", [r".*Chain\.inner.*", r".*Chain\.outer.*", r".*Chain\.main.*"], CALLS)
