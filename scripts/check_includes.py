"""Checks that every #include follows MAY_INCLUDE, and that files form no circle.

Usage: check_includes.py [ROOT]
"""

import os
import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A folder may include its own files and these. A subfolder without a row belongs to its parent.
BASE = ["src/base", "include/callboard/error.h"]
MODEL = [*BASE, "src/syscalls", "src/model"]
FORMATS = ["src/formats", "src/formats/optick", "src/formats/perf", "src/formats/xray"]
RECORD = [*MODEL, "src/binary", "src/unwind", "src/scope", "src/runtimes", "src/record",
          "bpf/abi.h", "bpf/runtime_abi.h", "bpf/operation_abi.h"]
RENDER = [*MODEL, "src/analysis", "src/render"]
API = [*RECORD, *FORMATS, *RENDER, "src/resolve", "src/store", "src/live", "src/export",
       "src/api", "include"]
MAY_INCLUDE = {
    "vmlinux": [],
    "bpf": ["vmlinux", "libbpf", "src/syscalls/fetch.h", "src/syscalls/signal_info.h",
            "src/syscalls/operation_ids.h"],
    "include": [],
    "src/base": BASE,
    "src/syscalls": BASE,
    "src/model": MODEL,
    "src/binary": MODEL,
    "src/unwind": [*MODEL, "src/binary"],
    "src/scope": BASE,
    "src/runtimes": [*MODEL, "src/binary", "src/unwind", "bpf"],
    **{folder: [*MODEL, "src/formats"] for folder in FORMATS},
    "src/formats/xray": [*MODEL, "src/formats", "src/binary/demangle.h"],
    "src/record": [*RECORD, "libbpf", "src/formats/perf/container/task_records.h"],
    "src/resolve": [*MODEL, "src/binary", "src/unwind"],
    "src/store": [*MODEL, *FORMATS, "src/resolve/resolver.h"],
    "src/analysis": MODEL,
    "src/live": [*MODEL, "src/analysis", "src/resolve/resolver.h", "src/store/start_clamp.h"],
    "src/render": RENDER,
    "src/export": [*RENDER, *FORMATS],
    "src/api": API,
    "src/agent": [*RENDER, "src/live", "src/export/pprof.h", "src/binary/worker.h"],
    "src/cli": [*API, "src/agent"],
}


def layer_of(path):
    return next((str(folder) for folder in path.parents if str(folder) in MAY_INCLUDE), None)


def includes(root, source):
    """Yields (line number, file, layer) for each header of the project or of libbpf."""
    for number, line in enumerate((root / source).read_text().splitlines(), 1):
        if not (match := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)):
            continue
        places = (Path(os.path.normpath(folder / match[1]))
                  for folder in (source.parent, Path("include"), Path("src"), Path()))
        if header := next((place for place in places if (root / place).is_file()), None):
            yield number, str(header), layer_of(header)
        elif match[1].startswith("bpf/"):
            yield number, match[1], "libbpf"


def module_graph(included):
    """NAME.c and NAME.h are one module. Any other header counts as part of whoever includes it."""
    def uses(file):
        for header in included.get(file, ()):
            yield from [header[:-2]] if header[:-1] + "c" in included else uses(header)

    return {file[:-2]: {*uses(file), *uses(file[:-1] + "h")} - {file[:-2]}
            for file in included if file.endswith(".c")}


def circles(included):
    try:
        TopologicalSorter(included).prepare()
        TopologicalSorter(module_graph(included)).prepare()
    except CycleError as error:
        yield "these files use each other in a circle: " + " -> ".join(reversed(error.args[1]))


def violations(root):
    included = {}
    for top in ("vmlinux", "bpf", "include", "src"):
        for source in sorted(path.relative_to(root) for path in (root / top).rglob("*.[ch]")):
            own = layer_of(source)
            if not own or own == "src/formats" and len(source.parts) > 3:
                yield f"{source}: its folder has no row in MAY_INCLUDE"
                continue
            included[str(source)] = []
            for number, header, layer in includes(root, source):
                included[str(source)].append(header)
                if not {header, layer} & {own, *MAY_INCLUDE[own]}:
                    yield f"{source}:{number}: {own} may not include {header}"
    yield from circles(included)


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(*sys.argv[1:]))) or 0)
