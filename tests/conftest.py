import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest_plugins = ["containers"]


@pytest.fixture
def data(tmp_path):
    """A path for a recording, removed afterwards because recordings are large."""
    path = tmp_path / "perf.data"
    yield path
    path.unlink(missing_ok=True)


@pytest.fixture(autouse=True)
def no_sanitizer_reports(monkeypatch):
    """With CALLBOARD_PROGRAM, a report fails the test even if that ignores the exit status."""
    if "CALLBOARD_PROGRAM" not in os.environ:
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in "ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS":
            monkeypatch.setenv(name, f"log_path={folder}/report")
        yield
        if reports := [path.read_text(errors="replace") for path in Path(folder).iterdir()]:
            pytest.fail("\n".join(reports), pytrace=False)


def pytest_configure(config):
    # Under sudo, recordings would belong to its user, and root's perf would refuse them.
    for name in "SUDO_UID", "SUDO_GID", "SUDO_USER", "SUDO_HOME":
        os.environ.pop(name, None)
    # The perf on Ubuntu's PATH works only if the running kernel has its own package of tools.
    for tools in sorted(Path("/usr/lib/linux-tools").glob("*")):
        os.environ["PATH"] = f"{tools}:{os.environ['PATH']}"
    # A shell's background job ignores SIGINT, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "needs(*programs): skip unless these are on the PATH")
    config.addinivalue_line("markers", "core: also run on the builds of test_other_builds.py")


def pytest_runtest_setup(item):
    if item.path.parent.name == "live" and os.geteuid() != 0:
        pytest.skip("loading BPF programs needs root: run `sudo make test`")
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            if not shutil.which(program):
                pytest.skip(f"{program} is not installed")


def fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    fail_if_skipped_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    """A whole file is skipped here, as by pytest.importorskip() among its imports."""
    fail_if_skipped_in_ci((yield).get_result())
