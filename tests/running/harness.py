"""Runs the command line as a user would, and watches the processes that it starts."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

from medsys.media.synthetic import write_clip

CONFIG = """
[detectors.sound]
feature = "log-mel"
[detectors.colour]
feature = { name = "hsv", size = 48, scales = 1 }
[fusion]
name = "mean"
"""
PATIENCE_S = 120  # for what takes a second or two on an idle machine


def make_data(folder, clips_per_event=5):
    """Write folder/clips and folder/config.toml."""
    for number, event in enumerate(("bounce-beep", "roll-rattle")):
        for clip in range(clips_per_event):
            write_clip(folder / "clips" / event / f"{clip}.mp4", event, 100 * number + clip)
    (folder / "config.toml").write_text(CONFIG)
    return folder


def start(*arguments, module="medsys", environment=None, limits=None):
    """`limits` maps names in `resource` to values."""
    launch = ["-m", module]
    if limits:
        setting = "".join(f"r.setrlimit(r.{name}, ({n}, {n}));" for name, n in limits.items())
        running = f"runpy.run_module({module!r}, run_name='__main__')"
        launch = ["-c", f"import resource as r, runpy; {setting} {running}"]
    return subprocess.Popen(
        [sys.executable, *launch, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | (environment or {}),
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and would pass that on.
        preexec_fn=None if os.name == "nt" else _hear_interrupts,
    )


def _hear_interrupts():
    signal.signal(signal.SIGINT, signal.default_int_handler)


def finish(process):
    """Return the exit status, the output and the messages, in which no traceback may show."""
    try:
        output, messages = process.communicate(timeout=PATIENCE_S)
    finally:
        end(process)
    assert "Traceback" not in messages, messages
    return process.returncode, output, messages


def run(*arguments, **options):
    return finish(start(*arguments, **options))


def family(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(process.pid).children(recursive=True)
    return []


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def end(process):
    """Kill a process that `start` began, with those below it."""
    if process.poll() is None:
        for member in [*family(process), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def assert_same_table(found, expected):
    """BLAS sums in another order for another batch, so a score's last digits may differ."""

    def cells(text):
        return [
            float(cell) if re.fullmatch(r"-?\d[\d.e+-]*", cell) else cell
            for line in text.splitlines()
            for cell in line.split(",")
        ]

    assert cells(found) == pytest.approx(cells(expected), abs=1e-5)
