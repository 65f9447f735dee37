"""Made-up ring records go through the recorder's three threads, under the sanitizers."""

from resource import RLIMIT_DATA, setrlimit

import pytest

from harness import BUILD, call_counts, callboard, report, run
from replaying import replay

SANITIZED = ["replay-asan", "replay-tsan"]


def frame_names(result):
    return {name for row in result["stacks"] for name in row["frames"]}


@pytest.mark.parametrize("program", SANITIZED)
@pytest.mark.parametrize("mode", ["plain", "z", "summary"])
def test_every_call_of_half_an_hour_of_churn_comes_out(data, mode, program):
    # Their 7,200 names and libraries make the tables forget several times.
    assert replay(mode, data, "churn", 7200, program)["calls"] == 8 * 7200
    result = report(data, "--by", "process")
    assert call_counts(result) == {"getppid": 8 * 7200}
    assert {"job-0.so+0x1", "job-7199.so+0x1"} <= frame_names(result)


@pytest.mark.parametrize("program", SANITIZED)
def test_the_last_of_an_hour_is_whole_and_named(data, program):
    replay("last", data, "churn", 14400, program)
    result = report(data)
    assert 8 * 4 * 30 <= call_counts(result)["getppid"] <= 8 * 4 * 40
    assert "job-14399.so+0x1" in frame_names(result) and "job-0.so+0x1" not in frame_names(result)
    assert any(frame["locations"] for frame in result["frame_table"])


def test_a_rotated_file_has_names_that_were_first_seen_long_before(data):
    replay("rotate", data, "churn", 14400, "replay-asan")
    result = report(sorted(data.parent.glob("perf.data.2*"))[0])
    assert call_counts(result)["getppid"] == pytest.approx(8 * 4 * 600, abs=16)
    assert any(frame["locations"] for frame in result["frame_table"])


@pytest.mark.parametrize("scenario", ["mappings", "stacks"])
def test_a_summary_that_forgets_its_sums_keeps_its_counts(data, scenario):
    replay("summary", data, scenario, 50000, "replay-asan")
    assert call_counts(report(data)) == {"getppid": 50000}


@pytest.mark.parametrize("mode, count", [("plain", 1), ("z", 0)])
def test_a_recording_that_grows_fast_names_z_once(mode, count):
    said = run(BUILD / "replay", mode, "/dev/null", "calls", 1_000_000).stderr
    assert said.count("over 100 MB a second; -z") == count


def test_too_much_for_optick_is_refused_in_little_memory(data):
    replay("z", data, "calls", 11_800_000)
    done = callboard("export", "--format", "optick", "-i", data, "-o", data.with_name("out"),
                     status=1, preexec_fn=lambda: setrlimit(RLIMIT_DATA, (200 << 20, 200 << 20)))
    assert "at most 2 GB" in done.stderr and not data.with_name("out").exists()
