"""The text, the JSON, the page and the exports of one recording tell the same story."""

import collections
import json
import os
import re

import pytest

from exports import KEPT, folded, pprof
from harness import ROOT, callboard, report

PIPELINE = KEPT / "pipeline.data"  # tar | gzip | wc
UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}


def text(data, *flags, **options):
    return callboard("report", "-i", data, *flags, **options).stdout


def nanoseconds(number, unit):
    return float(number) * UNITS[unit]


def page_data(data):
    return json.loads(re.search(r'id="data">(.*)</script>', text(data, "--html", "-"))[1])


def test_the_top_row_of_a_pipeline_is_the_same_everywhere():
    top = report(PIPELINE)["causes"][0]
    assert (top["kind"], top["on"], top["title"]) == ("code", "gzip", "running gzip")

    number, unit, title = re.search(r"\nWhat .*\n +(\S+) (\S+) +\S+%  ([^:\n]*)",
                                    text(PIPELINE)).groups()
    assert title == top["title"]
    assert nanoseconds(number, unit) == pytest.approx(top["time_ns"], rel=0.01)

    on_page = page_data(PIPELINE)["causes"][0]
    assert (on_page["title"], on_page["ns"]) == (top["title"], top["time_ns"])

    for weight, expected in ("causes", top["title"]), ("busy", "gzip"):
        roots = collections.Counter()
        for stack, ns in folded(PIPELINE, "--weight", weight).items():
            roots[stack[0]] += ns
        assert roots.most_common(1)[0][0] == expected
        assert weight == "busy" or roots[expected] == top["time_ns"]


def test_the_idle_total_of_a_pipeline_is_the_same_everywhere():
    result = report(PIPELINE)
    idle_ns = result["time"]["waiting_ns"]
    # The shell waits for all three, and tar and wc for gzip.
    assert idle_ns > 2 * result["causes"][0]["time_ns"]

    section, = [part for part in text(PIPELINE, "--top", "all").split("\n\n")
                if part.startswith("Waiting for work")]
    rows = re.findall(r"^ {2,5}([\d.]+) (\S+)  \w", section, re.M)
    assert sum(nanoseconds(*row) for row in rows) == pytest.approx(idle_ns, rel=0.01)

    cells = page_data(PIPELINE)["time"]
    idle_kind = max(cells["kind"])
    assert sum(ns for ns, kind in zip(cells["ns"], cells["kind"]) if kind == idle_kind) == idle_ns

    idle = folded(PIPELINE, "--weight", "idle")
    assert sum(idle.values()) == idle_ns
    assert {("wc", "read"), ("tar", "write")} <= {(stack[0], stack[-1]) for stack in idle}


def test_the_leading_causes_of_a_command_add_up_to_its_critical_path():
    result = report(PIPELINE)
    assert result["ranked_by"] == "critical_path"
    assert sum(cause["time_ns"] for cause in result["causes"]) == \
        pytest.approx(sum(part["time_ns"] for part in result["critical_path"]), rel=0.01)


@pytest.mark.needs("go")
def test_pprof_has_the_causes_as_labels(tmp_path):
    callboard("export", "-i", PIPELINE, "-f", "pprof", "--weight", "causes", "-o", tmp_path / "p")
    tags = pprof(tmp_path / "p", "-tags", "-unit=ns")
    ns, title = re.search(r"cause: Total.*\n +([\d.]+)ns \(.*?\): (.*)", tags).groups()
    top = report(PIPELINE)["causes"][0]
    assert (title, float(ns)) == (top["title"], top["time_ns"])


def test_idle_and_busy_hold_for_every_output():
    data = KEPT / "odd_names.data"
    plain, calm = report(data), report(data, "--idle", "^nap$")
    napped_ns = calm["time"]["waiting_ns"] - plain["time"]["waiting_ns"]
    assert napped_ns >= 0.19e9
    assert any("nap" in cause["frames"] for cause in plain["causes"])
    assert not any("nap" in cause["frames"] for cause in calm["causes"])
    assert sum(folded(data, "--weight", "idle", "--idle", "^nap$").values()) == \
        calm["time"]["waiting_ns"]
    assert report(data, "--idle", "^nap$", "--busy", "na")["time"] == plain["time"]


@pytest.mark.parametrize("columns", [72, 100, 160])
def test_the_causes_and_their_stacks_follow_the_width(columns):
    causes = text(PIPELINE, "--by", "cause", env={**os.environ, "COLUMNS": str(columns)})
    widest = max(map(len, causes.split("\n\n", 1)[1].splitlines()))
    assert columns - 15 < widest <= columns


def test_a_recording_without_wakers_is_ranked_by_its_threads():
    result = report(ROOT / "tests" / "files" / "release_0.1" / "plain.data")
    assert result["ranked_by"] == "threads"
    assert result["causes"][0]["kind"] == "sleep" and result["causes"][0]["time_ns"] >= 0.42e9
