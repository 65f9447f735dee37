"""Finds the programs of scripts/conda-packages.txt."""

import os
from pathlib import Path

import pytest

PREFIX = Path(os.environ.get("CALLBOARD_CONDA", "/var/cache/callboard-tests/conda"))


def conda_prefix(name):
    """The folder of one row, with bin/, lib/ and include/. Skips the test if it is missing."""
    if not (PREFIX / name / "installed").exists():
        pytest.skip(f"{name} is not installed: run `scripts/install-conda-packages {name}`")
    return PREFIX / name


def conda_program(name, program=None):
    """The path of a program in that row's bin/; by default the one named as the row is."""
    return conda_prefix(name) / "bin" / (program or name)
