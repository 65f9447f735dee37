"""Runs tests/replay/replay.c, which needs neither root nor a kernel."""

import os
import re

from harness import BUILD, run


def figures(text):
    """The NAME=NUMBER words of the replay's output, or of a run with CALLBOARD_DEBUG."""
    return {name: int(value) for name, value in re.findall(r"\b([a-z_]+)=(\d+)\b", text)}


def debugging(**variables):
    return {**os.environ, "CALLBOARD_DEBUG": "1", **variables}


def replay(mode, data, scenario, argument, program="replay"):
    done = run(BUILD / program, mode, data, scenario, argument, env=debugging())
    return figures(done.stdout + done.stderr)
