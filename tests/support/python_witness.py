"""Compares recorded stacks with what tests/workloads/languages/witness.py says of them."""

import ast
import re

from harness import WORKLOADS, callboard

WITNESS = WORKLOADS / "languages" / "witness.py"


def traced_stacks(text):
    """The frames of each of the witness's calls in the output of `trace -k`, by its number."""
    return {int(number): re.findall(r"^ > (.*)", frames, re.M) for number, frames in re.findall(
        r"lseek\(.*, (\d{7,}), SEEK_SET.*\n((?: > .*\n)*)", text)}


def python_frames(frames):
    return [frame for frame in frames if re.search(r" at (\S*\.py|<.*>)(:\d+)?$", frame)]


def check_against_witness(output, trace):
    stacks = traced_stacks(trace)
    told = [ast.literal_eval(line) for line in output.splitlines()]
    assert len(told) == len(stacks) > 0
    for number, scene, frames in told:
        assert python_frames(stacks[number]) == frames, scene


def check_recording(output, data):
    check_against_witness(output, callboard("trace", "-i", data, "-k", "-e", "lseek").stdout)
