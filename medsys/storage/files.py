"""Where medsys keeps things, and how it writes a file without ever leaving half of one."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from medsys.errors import KeptResultError, UsageError

_LARGEST_SETTING = 10**6


def as_path(path: str | os.PathLike[str]) -> Path:
    """Return a path that a user gave, in which a leading `~` is the home folder."""
    path = Path(path)
    if len(path.parts) == 1 and path.name != "~":  # a file, which Windows would take for a user
        return path
    return Path(os.path.expanduser(path))  # noqa: PTH111 - it leaves an unknown user's ~ alone


def default_cache_folder() -> Path:
    return as_path(os.environ.get("MEDSYS_CACHE") or platformdirs.user_cache_path("medsys"))


def weights_folder() -> Path:
    usual = platformdirs.user_cache_path("medsys-weights")
    return as_path(os.environ.get("MEDSYS_WEIGHTS") or usual)


def state_folder() -> Path:
    return as_path(os.environ.get("MEDSYS_STATE") or platformdirs.user_state_path("medsys"))


def environment_number(name: str, default: float) -> float:
    text = os.environ.get(name) or default
    with suppress(ValueError):
        if 0 <= float(text) <= _LARGEST_SETTING:
            return float(text)
    raise UsageError(f"{name} must be a number from 0 to {_LARGEST_SETTING:,}, not {text!r}")


def content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_stream(path: Path) -> bool:
    """Say whether `path` is a pipe or a device, which is written to and never replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def replacing(path: str | Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds.

    This is for medsys's own stores. A user's results go through `guard.writing`.
    """
    path = Path(path)
    if is_stream(path):
        yield path
        return
    with drafting(path) as draft:
        yield draft
        if durable:
            flush_to_disk(draft)
        move_into_place(draft, path)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`. What is left under it is deleted, unless it is kept."""
    real = path.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    draft = real.with_name(f".{secrets.token_hex(8)}.draft{real.suffix}")
    kept = False
    try:
        yield draft
    except OSError as error:
        kept = isinstance(error, KeptResultError)
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(real)
        raise
    finally:
        with suppress(OSError):  # it has been renamed, or could never be made
            if not kept:
                draft.unlink()


def flush_to_disk(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def move_into_place(draft: Path, path: Path) -> None:
    if path.exists():
        with suppress(OSError):  # some file systems have no modes
            draft.chmod(path.stat().st_mode)
    draft.replace(path.resolve())
