"""A command's outputs as a whole: all are checked before its long work, and all are written."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from medsys.errors import KeptResultError, UsageError
from medsys.storage.files import as_path, is_stream
from medsys.storage.guard import Inputs, Output, as_output, check_folder, check_replaceable


def check_outputs(
    outputs: Iterable[str | Path | Output | None],
    inputs: Inputs = (),
    kind: str | None = None,
    folders: Iterable[str | Path | None] = (),
) -> None:
    """Refuse outputs that cannot be written, or would replace the user's files or each other.

    Args:
        outputs: The files. None is standard output.
        inputs: The files that the command reads.
        kind: That of the outputs given as plain paths; see `Output`.
        folders: Those that are to take files whose names are not yet known.
    """
    wanted = [as_output(output, kind) for output in outputs if output]
    check_replaceable(wanted, inputs)
    needed = [as_path(folder) for folder in folders if folder]
    for folder in needed:
        check_folder(folder)
    files = [output.path for output in wanted if not is_stream(output.path)]
    taken = set(map(_place, {*needed, *(up for path in files + needed for up in path.parents)}))
    for path in files:
        if _place(path) in taken:
            raise UsageError(f"two outputs would both be written to {path}; give each its own name")
        taken.add(_place(path))


def write_each(writers: Iterable[Callable[[], object]]) -> None:
    """Call every writer, so that a file which another program holds costs none of the others."""
    kept = []
    for write in writers:
        try:
            write()
        except KeptResultError as error:
            kept.append(str(error))
    if kept:
        raise KeptResultError("\n".join(kept))


def _place(path: Path) -> str:
    return os.path.normcase(os.path.realpath(path))
