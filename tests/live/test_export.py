"""What an export has of the machine on which it was recorded."""

import re

import pytest

import attaching
from exports import pprof, pprof_start
from harness import ROOT, callboard, record, run, workload
from roots import make_root


@pytest.mark.needs("go")
def test_pprof_has_lines_and_build_ids(data):
    program = workload("odd_names.c")
    record(data, program, "missing")
    callboard("export", "-i", data, "--format", "pprof", "-o", data.with_suffix(".pb.gz"))
    raw = pprof(data.with_suffix(".pb.gz"), "-raw")
    source = (ROOT / "tests/workloads/odd_names.c").read_text().split("\n")
    line = source.index("\t\tgetppid();") + 1
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    assert re.search(rf"ask_parent \S*odd_names\.c:{line}\b", raw)
    assert f"{program} {build_id}" in raw
    assert "PeriodType: wall nanoseconds\nPeriod: 1001001\n" in raw
    assert pprof_start(raw) == pytest.approx(data.stat().st_mtime, abs=60)


@pytest.mark.needs("go")
def test_pprof_labels_the_container(runc, sandbox, tmp_path, data):
    root = make_root(tmp_path / "root", {})
    with attaching.recording(data, "--container", "labelled", "--wait", sandbox=sandbox):
        runc.start("labelled", root, "/bin/sleep", "60")
    callboard("export", "-i", data, "--format", "pprof", "-o", tmp_path / "profile")
    assert re.search(r"container: Total.*\n.*labelled", pprof(tmp_path / "profile", "-tags"))
