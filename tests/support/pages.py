"""The commands and programs that the documentation shows."""

import re

from harness import ROOT

# The tests are root already, and a machine need not have sudo.
SUDO = 'sudo() { "$@"; }\n'


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def commands(page):
    """In order: the lines of `sh` blocks, and quoted commands that open a line or follow a :."""
    found = re.findall(r"^```sh\n(.*?)^```|: `((?:sudo )?callboard [^`]+)`|^`(callboard [^`]+)`",
                       (ROOT / page).read_text(), re.S | re.M)
    return [line for parts in found for line in "".join(parts).replace("\\\n", "").splitlines()
            if line]
