"""`report` and `diff` on other tools' recordings, and their usage errors."""

import csv
import json

import pytest

from harness import SHARED, callboard, report

CORPUS = SHARED / "perf-data"


@pytest.mark.parametrize("words, message", [
    (["report", "--by", "colour"], "syscall, stack, file, process, thread or container"),
    (["report", "--top", "some"], "--top"),
    (["report", "a.data", "b.data"], "callboard diff"),
    (["diff", "a.data"], "two recordings"),
    (["diff", "-", "-"], "only one"),
])
def test_wrong_usage_names_the_way_out(words, message):
    assert message in callboard(*words, status=2).stderr


def test_a_missing_file_is_named(tmp_path):
    done = callboard("report", cwd=tmp_path, status=1)
    assert "perf.data" in done.stderr and done.stdout == ""


@pytest.mark.skipif(not CORPUS.exists(), reason="the public recordings are not here")
def test_every_view_of_every_public_recording():
    with open(CORPUS / "files.tsv") as table:
        paths = [CORPUS / row[0] for row in csv.reader(table, delimiter="\t")]
    paths = [path for path in paths if path.is_file()]
    assert paths
    for path in paths:
        result = report(path, "--by", "process")
        events = result["sampled_events"]
        assert sum(event["samples"] for event in events) == result["samples"]["total"], path
        overview = callboard("report", path).stdout
        for event in events:
            assert f" of {event['name']}\n" in overview, path
        for view in ("stack", "process"):
            assert callboard("report", path, "--by", view).stdout.replace("\n", "").isprintable()
        same = json.loads(callboard("diff", path, path, "--json").stdout)
        assert not any(row["changes"] for row in same["stacks"]), path
