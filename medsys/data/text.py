"""Names a text file that cannot be read, and why."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from medsys.errors import MedsysError


@contextmanager
def reading_text(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise MedsysError(
            f'{path}: not UTF-8 text; save it as UTF-8 ("CSV UTF-8" in a spreadsheet)'
        ) from None
    except OSError as error:
        raise MedsysError(f"{path}: {error.strerror}") from None
