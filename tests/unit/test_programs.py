"""Runs each cmocka program, and each fuzz target for a moment, under ASan and UBSan."""

import pytest

from harness import BUILD, ROOT, run


def names(folder, pattern):
    return sorted(path.stem for path in (ROOT / "tests" / folder).glob(pattern))


@pytest.mark.parametrize("name", names("unit", "test_*.c"))
def test_unit(name):
    assert "PASSED" in run(BUILD / "unit" / name, cwd=ROOT).stderr


@pytest.mark.parametrize("name", names("fuzz", "fuzz_*.c"))
def test_fuzz(name, tmp_path):
    seeds = ROOT / "tests" / "fuzz" / "seeds" / name.removeprefix("fuzz_")
    done = run(BUILD / "fuzz" / name, "-seed=1", "-runs=20000", "-max_total_time=5", tmp_path,
               *([seeds] if seeds.is_dir() else []), cwd=tmp_path)
    assert "DONE" in done.stderr
