"""The tests that are marked `core`, again with each other build of the program."""

import os
import sys

import pytest

from harness import BUILD, ROOT, run

PROGRAMS = {
    "callboard-asan": "make test-programs",
    "callboard-tsan": "make test-programs",
    "trixie/callboard-rooted": "sudo make trixie",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_core_tests_pass(program, tmp_path):
    if not (BUILD / program).exists():
        pytest.skip(f"{program} is not built: run `{PROGRAMS[program]}`")
    done = run(sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "core",
               f"--basetemp={tmp_path / 'core'}", ROOT / "tests" / "live", status=None, timeout=900,
               env={**os.environ, "CALLBOARD_PROGRAM": program})
    assert done.returncode == 0, done.stdout[-20000:]
