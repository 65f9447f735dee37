"""How `export` and `report --html` treat their flags and the files that they write."""

import resource

import pytest

from foreign import optick_example, xray_example
from harness import callboard

WRITERS = [("export", "--format", "folded", "-o"), ("export", "--format", "pprof", "-o"),
           ("export", "--format", "trace-event", "-o"), ("report", "--html")]


@pytest.fixture
def log(data):
    data.write_bytes(xray_example(5))
    return data


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("writer", WRITERS)
def test_the_file_is_private_and_equals_standard_output(log, writer):
    out = log.with_name("out")
    out.write_text("older")
    callboard(*writer, out, "-i", log)
    assert out.stat().st_mode & 0o777 == 0o600
    assert out.read_bytes() == callboard(*writer, "-", "-i", log, text=False).stdout
    assert names(log.parent) == ["out", "perf.data"]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_failed_write_leaves_the_older_file(log, writer):
    out = log.with_name("out")
    out.write_text("older")
    done = callboard(*writer, out, "-i", log, status=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)))
    assert "File too large" in done.stderr
    assert out.read_text() == "older" and names(log.parent) == ["out", "perf.data"]
    assert "No space left" in callboard(*writer, "/dev/full", "-i", log, status=1).stderr


@pytest.mark.parametrize("writer", [WRITERS[0], WRITERS[-1]])
def test_the_input_is_never_overwritten(log, writer):
    log.with_name("link").symlink_to(log)
    for out in log, log.with_name("link"):
        assert "recording itself" in callboard(*writer, out, "-i", log, status=1).stderr
    with log.open() as stdin:
        callboard(*writer, log, "-i", "-", stdin=stdin, status=1)
    assert log.read_bytes() == xray_example(5)


def test_a_format_that_would_drop_spans_leaves_no_file(data):
    data.write_bytes(optick_example())
    for name in "xray", "optick":
        done = callboard("export", data, "--format", name, "-o", data.with_name("out"), status=1)
        assert "instrumented functions" in done.stderr
    assert names(data.parent) == ["perf.data"]


def test_other_spellings(log):
    plain = callboard("export", log, "--format", "trace-event", "-o", "-").stdout
    assert callboard("export", log, "--format", "Trace_Event", "-o", "-").stdout == plain
    assert "#1 1\n" in callboard("export", log, "-f", "FOLDED", "--weight", "Calls", "-o-").stdout


@pytest.mark.parametrize("flags, message", [
    ("-o -", "choose a --format"),
    ("--format svg -o -", 'no format named "svg"'),
    ("--format folded", "name a file with -o"),
    ("--format folded --weight bytes -o -", "use wall, cpu, blocked or calls"),
    ("--format seccomp --weight cpu -o -", "--weight does not apply"),
    ("--format folded --why -o -", "--why does not apply"),
    ("--format xray -o -", "writes two files"),
])
def test_wrong_usage(log, flags, message):
    assert message in callboard("export", "-i", log, *flags.split(), status=2).stderr
