"""The measurements behind docs/benchmarks.md. `bench.py PART --help` describes a part."""

import argparse
import importlib
import sys
from pathlib import Path

from benchmarks.measuring import DATA

PARTS = sorted(path.stem for path in Path(__file__).with_name("parts").glob("*.py"))


def main() -> int | None:
    entry = argparse.ArgumentParser(description=__doc__)
    entry.add_argument("part", choices=PARTS)
    name = entry.parse_args(sys.argv[1:2]).part
    del sys.argv[1]
    part = importlib.import_module(f"parts.{name}")  # each needs peers that the others do not
    parser = argparse.ArgumentParser(f"bench.py {name}", description=part.__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of data sets")
    return part.main(parser)


if __name__ == "__main__":
    sys.exit(main())
