"""The one way to write a result, which costs the user neither a file nor the result."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from medsys.errors import KeptResultError, MedsysError, UsageError
from medsys.storage import ledger
from medsys.storage.files import (
    as_path,
    content_hash,
    drafting,
    flush_to_disk,
    is_stream,
    move_into_place,
)
from medsys.storage.kinds import describe_other_kind

Inputs = Iterable[str | Path | None]
"""The files that a result was made from."""


@dataclass(frozen=True)
class Output:
    """A file to write.

    Attributes:
        path: Where it goes.
        kind: "text", "model", "fusion", "features", "index" or "media". None is any but media.
        origin: Given if medsys chose the file's name: the recording or the command that it comes
            from. It then replaces only an untouched earlier result of the same origin.
    """

    path: Path
    kind: str | None = "text"
    origin: str | None = None


def as_output(target: str | Path | Output, kind: str | None = "text") -> Output:
    """Take a plain path for a file that the user named."""
    return target if isinstance(target, Output) else Output(as_path(target), kind)


def check_replaceable(outputs: Iterable[Output], inputs: Inputs = ()) -> None:
    """Raise MedsysError unless every output can be written, and without a loss."""
    outputs = list(outputs)
    _check_places(outputs, inputs)
    if foreign := [output.path for output in outputs if _is_foreign(output)]:
        others = f" (one of {len(foreign)} such files)" if len(foreign) > 1 else ""
        raise UsageError(
            f"{foreign[0]} was made or edited elsewhere, or is from another input, so it is not "
            f"overwritten{others}; choose another folder, or move it away"
        )


def check_folder(folder: Path) -> None:
    """Raise MedsysError unless `folder` can be made, if need be, and written in."""
    real = Path(os.path.realpath(folder))
    existing = next(one for one in (real, *real.parents) if one.exists())
    if not existing.is_dir():
        raise UsageError(f"{existing} is a file, where a folder is needed")
    if not os.access(existing, os.W_OK):
        raise MedsysError(f"{folder}: cannot write in {existing}")


@contextmanager
def writing(output: Output, inputs: Inputs = ()) -> Iterator[Path]:
    """Yield a path to write to, which takes the output's place if the block succeeds.

    Raises:
        MedsysError: The place cannot be written, or holds an input or another kind of file.
        KeptResultError: The finished file could not take its place, and lies beside it.
    """
    path = output.path
    _check_places([output], inputs)
    if is_stream(path):
        yield path
        return
    with drafting(path) as draft:
        yield draft
        flush_to_disk(draft)
        if _is_foreign(output) and content_hash(path) != content_hash(draft):
            raise _keep(draft, path, "it holds other work, so it is not overwritten")
        if output.origin is not None:  # first, so that a kill leaves no file unaccounted for
            ledger.record(path, output.origin, draft)
        try:
            move_into_place(draft, path)
        except OSError as error:
            cause = f"it cannot be replaced, and may be open elsewhere ({error.strerror or error})"
            raise _keep(draft, path, cause) from error


def _check_places(outputs: Iterable[Output], inputs: Inputs) -> None:
    read = {_identity(as_path(path)) for path in inputs if path}
    for output in outputs:
        path = output.path
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name the file to write")
        if is_stream(path):
            continue
        check_folder(Path(os.path.realpath(path)).parent)
        if not path.exists():
            continue
        if _identity(path) in read:
            raise UsageError(f"{path} is an input, so it is not overwritten")
        if output.origin is None and (other := describe_other_kind(path, output.kind)):
            raise UsageError(f"{path} is {other}, so it is not overwritten; name another file")
        if not os.access(path, os.W_OK):  # a rename would take no notice
            raise MedsysError(f"{path} is read-only, so it is not overwritten")


def _identity(path: Path) -> tuple[int, int] | None:
    """Return what all links to a file, and all spellings of its name, have in common."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _is_foreign(output: Output) -> bool:
    path, origin = output.path, output.origin
    return origin is not None and path.is_file() and not ledger.is_recorded(path, origin)


def _keep(draft: Path, path: Path, cause: str) -> KeptResultError:
    """Give a finished draft a free name beside `path`, and return the error that tells it."""
    names = (f"{path.stem}.new{number if number > 1 else ''}{path.suffix}" for number in count(1))
    kept = next(one for one in map(draft.with_name, names) if not os.path.lexists(one))
    try:
        draft.rename(kept)
    except OSError:
        kept = draft
    return KeptResultError(f"{path}: {cause}; the finished result is in {kept}")
