"""The check of includes finds what it is there to find."""

import sys

import pytest

from harness import ROOT, run


@pytest.mark.parametrize("source, include, message", [
    ("src/render/html/a.c", '"model/event.h"', None),
    ("src/record/a.c", '"bpf/abi.h"', None),
    ("src/base/a.c", '"model/event.h"', "a.c:1: src/base may not include src/model/event.h"),
    ("src/base/a.c", '"../model/event.h"', "may not include src/model/event.h"),
    ("src/record/a.c", '"bpf/walk.h"', "may not include bpf/walk.h"),
    ("src/cli/a.c", "<bpf/libbpf.h>", "may not include bpf/libbpf.h"),
    ("src/formats/xray/a.c", '"formats/perf/reader.h"', "may not include"),
    ("src/new/a.c", "<stdio.h>", "no row"),
    ("src/formats/new/a.c", "<stdio.h>", "no row"),
])
def test_a_planted_include(source, include, message, tmp_path):
    for name in source, "src/model/event.h", "bpf/abi.h", "bpf/walk.h", "src/formats/perf/reader.h":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / source).write_text(f"#include {include}\n")
    done = run(sys.executable, ROOT / "scripts" / "check_includes.py", tmp_path,
               status=1 if message else 0)
    assert (message or "") in done.stderr


@pytest.mark.parametrize("files, is_circle", [
    ({"a.h": "b", "b.h": "a"}, True),
    ({"a.c": "b", "a.h": "", "b.c": "a", "b.h": ""}, True),
    ({"a.c": "b", "a.h": "", "b.c": "private", "b.h": "", "private.h": "a"}, True),
    ({"a.c": "private", "a.h": "", "b.c": "private", "b.h": "", "private.h": "a"}, False),
])
def test_a_planted_circle(files, is_circle, tmp_path):
    (tmp_path / "src/base").mkdir(parents=True)
    for name, used in files.items():
        (tmp_path / "src/base" / name).write_text(used and f'#include "base/{used}.h"\n')
    done = run(sys.executable, ROOT / "scripts" / "check_includes.py", tmp_path, status=is_circle)
    assert ("in a circle: src/base/" in done.stderr) == is_circle
