"""Debian's arm64 CPython, whose C library keeps a thread's keys elsewhere than on x86-64."""

import os

from containers import require
from frames import calls_through
from guest import Guest
from harness import BUILD, ROOT, report, run
from python_witness import WITNESS, check_recording
from roots import unpacked

SCRIPT = """
export LD_LIBRARY_PATH=/lib/aarch64-linux-gnu
mkfifo /input
/usr/bin/python3.11 -S /witness.py wait_for_input nap through_c handlers generators forks \
    </input >told 2>ready &
python=$!
exec 3>/input
until grep -q ready ready; do sleep 1; done
callboard record -o data -p $python 2>log 3>&- &
until grep -q 'callboard: ' log; do sleep 1; done
exec 3>&-
wait
"""


def test_frames_and_lines(tmp_path):
    require("aarch64-linux-gnu-gcc")
    run("make", "-j2", "arm64", f"BUILD={os.path.relpath(BUILD, ROOT)}", cwd=ROOT, timeout=900)
    root = unpacked("arm64", "python3.11-minimal", "libpython3.11-minimal", "libc6", "libexpat1",
                    "zlib1g")
    files = {f"/{path.relative_to(root)}": path for path in root.rglob("*")
             if path.is_file() and not {"share", "gconv"} & set(path.relative_to(root).parts)}
    files.update({"/opt/callboard": BUILD / "arm64" / "callboard-static", "/witness.py": WITNESS})
    out = Guest("linux-image-cloud-arm64", "arm64", cpus=2).boot(tmp_path, SCRIPT, files)
    assert (out / "data").exists(), (out / "log").read_text()
    check_recording((out / "told").read_text(), out / "data")
    result = report(out / "data")
    assert calls_through(result, "read", ["wait_for_input.<locals>.<lambda>", "Thread.run"]) == 1
    assert calls_through(result, "lseek", ["call", "Größe.size", "through_c"]) == 100
