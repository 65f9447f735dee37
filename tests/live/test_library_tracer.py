"""Programs that trace through the public API."""

import re
import subprocess

from harness import BUILD, ROOT, WORKLOADS, run

LIBRARIES = re.findall(r" (-\S+)", re.search(r"\nLIBS := .*", (ROOT / "Makefile").read_text())[0])


def build(source, program):
    run("gcc", "-std=c99", "-Wall", "-Werror", "-I", ROOT / "include", source,
        BUILD / "libcallboard.a", *LIBRARIES, "-o", program)
    return program


def test_the_documented_example(tmp_path):
    source = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "library.md").read_text(), re.S)[1]
    (tmp_path / "failures.c").write_text(source)
    program = build(tmp_path / "failures.c", tmp_path / "failures")
    output = run(program, "cat", "/absent").stdout
    assert re.search(r'^openat\(.*"/absent", O_RDONLY\) = -1 ENOENT .* in cat\+0x', output, re.M)
    assert output.endswith("wait status 256\n") and "mmap" not in output
    assert 'no command named "tuoch"' in run(program, "tuoch").stderr


def test_attaching_and_stopping(tmp_path):
    program = build(WORKLOADS / "library_user.c", tmp_path / "library_user")
    script = "import time\nprint(flush=True)\nwhile True: time.sleep(0.01)"
    with subprocess.Popen(["/usr/bin/python3", "-c", script], stdout=subprocess.PIPE) as sleeper:
        try:
            sleeper.stdout.readline()
            lines = run(program, sleeper.pid).stdout.splitlines()
            assert sleeper.poll() is None
        finally:
            sleeper.kill()
    assert lines.count("attached") == 1
    assert lines.count("python3 clock_nanosleep blocked=1 whole=1") >= 9
