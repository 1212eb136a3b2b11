"""A plugin file that stands in for a faulty decoder, by the names of the files that it opens."""

import os
import time
from pathlib import Path

import av

import medsys

_open = getattr(av.open, "real", av.open)


def _faulty_open(file, *arguments, **options):
    path = Path(str(file).removeprefix("file:"))
    if path.stem == "crashes":
        os._exit(139)
    if path.stem == "hangs":
        time.sleep(600)
    if path.stem == "waits" and not (gate := path.with_suffix(".go")).exists():
        path.with_suffix(f".{os.getpid()}.waiting").touch()
        while not gate.exists():
            time.sleep(0.02)
    return _open(file, *arguments, **options)


_faulty_open.real = _open
av.open = _faulty_open


@medsys.hookimpl
def medsys_register(registry):
    pass
