"""Time each stage beside the fastest peer, in one run, and print a Markdown table.

Stages run on one thread and whole commands on all cores, for both sides alike. A figure is the
best of up to five runs, taken in turn with the peer's.
"""

import argparse
import contextlib
import importlib
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.measuring import table
from threadpoolctl import threadpool_limits

STAGES = ("pictures", "sound", "networks", "classifiers", "commands")
_ENOUGH_S = 6.0


def best_seconds(*calls: Callable[[], object]) -> list[float]:
    best, started = [float("inf")] * len(calls), time.perf_counter()
    for attempt in range(5):
        for number, call in enumerate(calls):
            before = time.perf_counter()
            call()
            best[number] = min(best[number], time.perf_counter() - before)
        # A short first round may hold imports and compiling, so it is never the only one.
        if time.perf_counter() - started > _ENOUGH_S * (1 if attempt else 2):
            break
    return best


def main(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument(
        "--sizes", nargs="+", choices=["small", "large"], default=["small", "large"]
    )
    parser.add_argument("--only", default="", help="a regular expression for the rows to run")
    options = parser.parse_args()
    scripts = str(Path(__file__).parents[1].absolute())
    os.environ["PYTHONPATH"] = os.pathsep.join([scripts, *filter(None, [os.getenv("PYTHONPATH")])])
    rows = {}
    for stage in options.stages:
        cases = importlib.import_module(f"benchmarks.{stage}").cases
        with contextlib.nullcontext() if stage == "commands" else threadpool_limits(1):
            for size in options.sizes:
                for name, peer_name, *calls in cases(options.data.absolute(), size == "large"):
                    if re.search(options.only, row := f"{name} ({size}) | {peer_name}"):
                        ours_s, peer_s = best_seconds(*calls)
                        rows[row] = {
                            "medsys": f"{ours_s:.3g} s",
                            "peer": f"{peer_s:.3g} s",
                            "peer / medsys": f"{peer_s / ours_s:.2f}",
                        }
                        print(row, *rows[row].values(), sep=" | ", file=sys.stderr)
    print(table({name.replace(" | ", ", against "): cells for name, cells in rows.items()}))
