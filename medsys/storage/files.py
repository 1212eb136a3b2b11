"""Where medsys keeps things, and how it writes a file without ever leaving half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from medsys.errors import UsageError

_LARGEST_SETTING = 10**6


def default_cache_folder() -> Path:
    return Path(os.environ.get("MEDSYS_CACHE") or platformdirs.user_cache_path("medsys"))


def weights_folder() -> Path:
    return Path(os.environ.get("MEDSYS_WEIGHTS") or platformdirs.user_cache_path("medsys-weights"))


def environment_number(name: str, default: float) -> float:
    text = os.environ.get(name) or default
    with suppress(ValueError):
        if 0 <= float(text) <= _LARGEST_SETTING:
            return float(text)
    raise UsageError(f"{name} must be a number from 0 to {_LARGEST_SETTING:,}, not {text!r}")


@contextmanager
def replacing(path: str | Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds."""
    path = Path(path)
    if path.exists() and not path.is_file():  # a pipe or a device is written, never replaced
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.draft{path.suffix}")
    try:
        yield draft
        if durable:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # it has been renamed, or could never be made
            draft.unlink()
