"""The file that holds a model or a fusion: one zip of JSON and .npy arrays."""

import hashlib
import json
import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from medsys.errors import MedsysError
from medsys.storage import state
from medsys.storage.files import as_path
from medsys.storage.guard import as_output, writing
from medsys.storage.kinds import CONTENTS

MAX_BYTES = 32 * 2**30
MAX_JSON_BYTES = 256 * 2**20
MAX_EXPANSION = 200  # members are stored as they are; this allows for a user's re-zipping

_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile expands the others unchecked


Migrations = Sequence[Callable[[Any], Any]]
"""Each turns one format's content into the next's, from 1. The last format is the current one."""


def save(path: str | Path, kind: str, content: Any, migrations: Migrations = ()) -> None:
    """Write `content` atomically. The same content gives the same bytes."""
    arrays: dict[int, tuple[str, np.ndarray]] = {}

    def keep_array(array: np.ndarray) -> str:
        return arrays.setdefault(id(array), (f"arrays/{len(arrays)}.npy", array))[0]

    tree = state.flatten(content, keep_array)
    if sum(array.nbytes for _, array in arrays.values()) > MAX_BYTES:
        raise MedsysError(f"{path}: a {kind} may hold at most {MAX_BYTES // 2**30} GB")
    with writing(as_output(path, kind)) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.values():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        header = {"kind": kind, "format_version": len(migrations) + 1, "content": tree}
        header["checksum"] = checksum(tree, archive)
        archive.writestr(zipfile.ZipInfo(CONTENTS), json.dumps(header))


def checksum(tree: Any, archive: zipfile.ZipFile) -> str:
    """Tie the members to each other; the zip's own checksums cover each of them alone."""
    arrays = {one.filename: one.CRC for one in archive.infolist() if one.filename.endswith(".npy")}
    return hashlib.sha256(json.dumps([tree, sorted(arrays.items())]).encode()).hexdigest()


def load(path: str | Path, kind: str, migrations: Migrations = ()) -> Any:
    """Read what `save` wrote, in the current format. No code from the file is run."""
    path = as_path(path)
    with path.open("rb") as file, reading(path, kind), zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > min(MAX_BYTES, MAX_EXPANSION * path.stat().st_size):
            raise MedsysError(f"it would expand to {size / 2**20:,.0f} MB, which is past the limit")
        if any(member.compress_type not in _COMPRESSIONS for member in archive.infolist()):
            raise MedsysError("it has been zipped again with a method other than deflate")
        if (json_bytes := archive.getinfo(CONTENTS).file_size) > MAX_JSON_BYTES:
            raise MedsysError(f"its description is over {MAX_JSON_BYTES // 2**20} MB")
        with archive.open(CONTENTS) as member:
            header = json.loads(member.read(json_bytes))  # it may hold more than it declares
        if header["kind"] != kind:
            raise MedsysError(f"it holds a {header['kind']}, not a {kind}")
        if (version := header["format_version"]) > len(migrations) + 1:
            raise MedsysError(
                f"it was written by a newer medsys (format {version}, and this "
                f"one reads up to {len(migrations) + 1}); upgrade medsys"
            )
        arrays: dict[str, np.ndarray] = {}

        def fetch_array(name: str) -> np.ndarray:
            if name not in arrays:
                arrays[name] = _read_array(archive, name)
            return arrays[name]

        content = state.restore(header["content"], fetch_array)
        if header["checksum"] != checksum(header["content"], archive):
            raise MedsysError("it was changed after it was written, so its parts may not fit")
        for migrate in migrations[version - 1 :]:
            content = migrate(content)
        return content


@contextmanager
def reading(path: str | Path, kind: str) -> Iterator[None]:
    """Turn whatever a damaged file makes the block raise into one error that names the file."""
    try:
        yield
    except MedsysError as error:
        raise MedsysError(f"{path}: {error}") from error
    except MemoryError as error:
        raise MedsysError(f"{path}: there is too little memory to load it") from error
    except Exception as error:
        raise MedsysError(
            f"{path}: not a medsys {kind}, or a damaged one ({error!s:.200})"
        ) from error


@contextmanager
def using(part: str) -> Iterator[None]:
    """Give one clear error if a fitted part fails on input of the kind that it was fitted to."""
    try:
        yield
    except (MedsysError, MemoryError, OSError):
        raise
    except Exception as error:
        raise MedsysError(
            f"{part} failed ({type(error).__name__}: {error!s:.200}); "
            "a plugin is at fault, or the parts in the saved file do not fit together"
        ) from error


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # NumPy would allocate whatever the header claims.
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell():
            raise ValueError(f"{name} is not as long as its header says")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
