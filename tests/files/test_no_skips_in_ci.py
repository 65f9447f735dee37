"""conftest.py turns each kind of skip into a failure when CI is set."""

import os
import shutil
import sys

import pytest

from harness import ROOT, run

SKIPS = {
    "in a test": "def test_it():\n    pytest.skip('no tool')\n",
    "at collection": "pytest.importorskip('no_such_module')\n",
}


@pytest.mark.parametrize("skip", SKIPS)
def test_a_skip_fails_only_in_ci(tmp_path, skip):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_skips.py").write_text("import pytest\n" + SKIPS[skip])
    (tmp_path / "test_passes.py").write_text("def test_it():\n    pass\n")

    def pytest_with(ci):
        return run(sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", status=None,
                   cwd=tmp_path,
                   env={**os.environ, "CI": ci, "PYTHONPATH": str(ROOT / "tests" / "support")})

    assert "1 passed, 1 skipped" in pytest_with("").stdout
    in_ci = pytest_with("true")
    assert in_ci.returncode and "CI allows no skip" in in_ci.stdout
