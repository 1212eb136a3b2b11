"""Reads one array from a user's .npy, .npz or .mat file. Nothing is ever unpickled."""

import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from medsys.errors import MedsysError, unknown_name


def read_array(file: Path, key: str | None, ignore: Collection[str] = ()) -> np.ndarray:
    """Return the array named `key`, or else the only one that is not to be ignored."""
    with _reading(file):
        if file.suffix.lower() == ".mat":
            return _read_matlab(file, key)
        with file.open("rb") as stream:
            content = np.load(stream, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return content
            return np.asarray(content[_choose(file, key, set(content.files) - set(ignore))])


def read_matrix(file: Path, key: str | None, ignore: Collection[str] = ()) -> np.ndarray:
    array = read_array(file, key, ignore)
    if array.ndim != 2 or array.dtype.kind not in "fiub" or not array.size:
        raise MedsysError(
            f"{file}: expected a matrix of numbers, but found {array.dtype} of shape {array.shape}"
        )
    return array


def _read_matlab(file: Path, key: str | None) -> np.ndarray:
    from scipy import io

    with file.open("rb") as stream:
        try:
            key = _choose(file, key, [name for name, _, _ in io.whosmat(stream)])
            return np.asarray(io.loadmat(stream, variable_names=[key])[key])
        except NotImplementedError:
            raise MedsysError(f"{file}: a MATLAB 7.3 file; save it again with -v7") from None
        except (io.matlab.MatReadError, IndexError, TypeError) as error:
            raise ValueError(error) from None


def _choose(file: Path, key: str | None, names: Collection[str]) -> str:
    if key is None and len(names) != 1:
        raise MedsysError(f"{file}: set key to one of its arrays: {', '.join(sorted(names))}")
    if key is not None and key not in names:
        raise unknown_name(f"array in {file},", key, names)
    return next(iter(names)) if key is None else key


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MedsysError(f"{file}: {error.strerror or error}") from None
    except (ValueError, EOFError, BadZipFile, zlib.error):
        raise MedsysError(
            f"{file}: not a readable .npy, .npz or .mat file of plain numbers or text"
        ) from None
