"""Runs every bench_NAME.py beside this file, or those named: `make bench ONLY="loop servers"`."""

import importlib
import os
import platform
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "support"))


def main():
    known = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    names = sys.argv[1:] or known
    if set(names) - set(known):
        sys.exit(f"the benchmarks are: {', '.join(known)}")
    print(f"{os.cpu_count()} CPUs, {platform.machine()}, Linux {platform.release()}")
    for name in names:
        print(f"\n## {name}\n", flush=True)
        importlib.import_module(f"bench_{name}").main()


if __name__ == "__main__":
    main()
