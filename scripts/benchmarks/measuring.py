"""What the measuring scripts share: running a command under watch, and printing a table."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


@dataclass(frozen=True)
class Measured:
    output: str
    seconds: float
    peak_bytes: int
    """Of the process and its workers together, sampled five times a second."""


def run_python(*arguments: object) -> Measured:
    started, peak_bytes = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=output)
        for tick in range(sys.maxsize):
            if process.poll() is not None:
                break
            with contextlib.suppress(psutil.NoSuchProcess):
                if tick % 40 == 0:
                    family = [process, *process.children(recursive=True)]
                    peak_bytes = max(peak_bytes, sum(one.memory_info().rss for one in family))
            time.sleep(0.005)
        seconds = time.perf_counter() - started
        if process.returncode not in (0, 3):
            raise subprocess.CalledProcessError(process.returncode, process.args)
        output.seek(0)
        return Measured(output.read(), seconds, peak_bytes)


def run_medsys(*arguments: object) -> Measured:
    return run_python("-m", "medsys", *arguments)


def table(rows: Mapping[str, Mapping[str, str]]) -> str:
    """Return a Markdown table of cells given by row, then by column."""
    columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    lines += [
        [name, *(cells.get(column, "") for column in columns)] for name, cells in rows.items()
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
