"""Routes that show and play a file."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query
from fastapi.responses import FileResponse, Response

from medsys.errors import MediaError
from medsys.media.previews import LONGEST_S, photo_preview, playable_type, write_preview
from medsys.media.spectrograms import Spectrogram
from medsys.media.thumbnails import thumbnail
from medsys.retrieval.store import File, stamp_of
from medsys.review.routes.parameters import Number, Seconds, interval
from medsys.review.session import ReviewSession

_PREVIEWS_KEPT = 100
_TILE = (512, 192)


def add_media(app: FastAPI, session: ReviewSession, scratch: Path) -> None:
    @app.get("/files/{number}")
    def facts(number: Number) -> dict[str, Any]:
        file = session.file(number)
        known = {"playable": playable_type(file.path) is not None, "preview": LONGEST_S}
        if file.has_sound:
            sound = _spectrogram(file)
            return known | {"band": sound.rate_hz / 2, "exponent": sound.exponent}
        return known

    @app.get("/files/{number}/thumbnail")
    def small_picture(number: Number, start: Seconds, end: Seconds) -> Response:
        return _jpeg(thumbnail(session.file(number).path, start, end))

    @app.get("/files/{number}/spectrogram")
    def spectrogram(number: Number, start: Seconds, end: Seconds) -> Response:
        return _jpeg(_spectrogram(session.file(number)).jpeg(*interval(start, end), *_TILE))

    @app.get("/files/{number}/photo")
    def photo(number: Number) -> Response:
        return _jpeg(photo_preview(session.file(number).path))

    @app.get("/files/{number}/original")
    def original(number: Number) -> Response:
        if not (media_type := playable_type(path := session.file(number).path)):
            raise MediaError("browsers cannot play it")
        return FileResponse(path, media_type=media_type)

    @app.get("/files/{number}/preview")
    def preview(
        number: Number, start: Seconds, slowing: Annotated[int, Query(ge=1, le=20)] = 1
    ) -> Response:
        file = session.file(number)
        if not (output := scratch / f"{file.content}-{start}-{slowing}.webm").exists():
            with suppress(OSError):  # another request may be clearing them too
                kept = sorted(scratch.glob("[0-9]*.webm"), key=lambda one: one.stat().st_mtime)
                for old in kept[:-_PREVIEWS_KEPT]:
                    old.unlink()
            write_preview(file.path, start, start + LONGEST_S, output, slowing)
        return FileResponse(output, media_type="video/webm")


def _spectrogram(file: File) -> Spectrogram:
    return Spectrogram.of(file.path, stamp_of(file.path), 0, file.duration_s)


def _jpeg(data: bytes) -> Response:
    return Response(
        data, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"}
    )
