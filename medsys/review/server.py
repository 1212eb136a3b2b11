"""The page's web server. Files are asked for by their numbers in the index, never by path."""

import logging
import secrets
import socket
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Unpack

import uvicorn
from fastapi import FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, Field, StringConstraints

from medsys.data.folders import is_media
from medsys.errors import MediaError, MedsysError, UsageError
from medsys.execution.run import RunOptions
from medsys.media.previews import photo_preview, playable_type, write_preview
from medsys.media.thumbnails import thumbnail
from medsys.retrieval.database import LATEST_S
from medsys.retrieval.store import Store
from medsys.review.desk import Desk, readable
from medsys.review.guard import Guard

log = logging.getLogger(__name__)

MAX_EXAMPLE_BYTES = 2**30

_LOOPBACK = "127.0.0.1"
_LAST_PORT = 65535
_STATIC = files("medsys.review") / "static"
_PREVIEWS_KEPT = 100
_CACHED = {"Cache-Control": "private, max-age=600"}

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
Number = Annotated[int, Field(ge=0, lt=2**32)]
Seconds = Annotated[float, Field(ge=0, le=LATEST_S)]


class Marking(BaseModel):
    event: Name
    file: Number
    start: Seconds
    end: Seconds
    present: bool | None


def serve(index: str | Path, *, port: int = 0, **options: Unpack[RunOptions]) -> None:
    """Print the page's address, and serve it on this machine alone until interrupted.

    Args:
        index: A file made by `medsys.index`.
        port: The port to listen on; 0 takes a free one.
        **options: Those of any long run, such as `cache` and `device`.

    Raises:
        MedsysError: The index cannot be opened, or the port is taken.

    Examples:
        >>> medsys.serve("footage.index", port=8000)  # doctest: +SKIP
    """
    if not (isinstance(port, int) and 0 <= port <= _LAST_PORT):
        raise UsageError(f"port must be a whole number from 0 to {_LAST_PORT}, not {port!r}")
    token = secrets.token_urlsafe(24)
    with Store(index) as store, tempfile.TemporaryDirectory(prefix="medsys-") as scratch:
        app = make_app(Desk(store, **options), token, Path(scratch))
        try:
            listener = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise MedsysError(
                f"port {port} is taken or barred; choose another with --port"
            ) from error
        config = uvicorn.Config(app, log_level="error", ws="none", timeout_graceful_shutdown=1)
        with listener, suppress(KeyboardInterrupt):
            log.info("Open this address in a browser. Marks are saved as you go; Ctrl-C stops.")
            print(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}", flush=True)
            uvicorn.Server(config).run([listener])


def make_app(desk: Desk, token: str, scratch: Path) -> FastAPI:
    """Return the application. It keeps previews and uploads in `scratch`."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, token=token)

    @app.exception_handler(MedsysError)
    @app.exception_handler(OSError)
    def explain(_: Request, error: Exception) -> Response:
        status = (
            400 if isinstance(error, UsageError) else 404 if isinstance(error, MediaError) else 500
        )
        return JSONResponse({"detail": readable(str(error))}, status)

    @app.get("/")
    def page() -> Response:
        return HTMLResponse((_STATIC / "index.html").read_text("utf-8").replace("{token}", token))

    @app.get("/static/{name}")
    def static(name: Literal["page.css", "common.js", "player.js", "page.js"]) -> Response:
        media_type = "text/css" if name.endswith(".css") else "text/javascript"
        return Response((_STATIC / name).read_bytes(), media_type=media_type)

    _add_marking(app, desk, scratch)
    _add_media(app, desk, scratch)
    return app


def _add_marking(app: FastAPI, desk: Desk, scratch: Path) -> None:
    app.get("/overview")(desk.overview)

    @app.get("/browse")
    def browse(text: str = "", page: Number = 0) -> dict[str, Any]:
        return desk.browse(text, page)

    @app.get("/hits")
    def hits(event: Name, top: Annotated[int, Query(ge=1, le=1000)] = 12) -> dict[str, Any]:
        return desk.hits(event, top)

    @app.get("/marks")
    def marked(event: Name) -> dict[str, Any]:
        return desk.marked(event)

    @app.post("/marks")
    def mark(said: Marking) -> None:
        desk.mark(said.event, said.file, said.start, said.end, said.present)

    @app.post("/rename")
    def rename(event: Name, name: Name) -> None:
        desk.marks.rename(event, name)

    @app.post("/examples")
    async def add_example(event: Name, name: Name, request: Request) -> None:
        suffix = Path(name).suffix if is_media(Path(name)) else ""
        path = scratch / f"example-{secrets.token_hex(8)}{suffix}"
        is_needed = False
        try:
            with path.open("wb") as file:
                async for part in request.stream():
                    if file.tell() + len(part) > MAX_EXAMPLE_BYTES:
                        raise UsageError(f"{name} is over 1 GB; cut a short example from it")
                    file.write(part)
            is_needed = await run_in_threadpool(desk.add_example, event, name, path)
        finally:
            if not is_needed:
                path.unlink(missing_ok=True)

    @app.delete("/examples/{number}")
    def remove_example(number: Number) -> None:
        desk.marks.remove_example(number)

    @app.get("/marks.csv")
    def export() -> Response:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            desk.marks.export(path := Path(folder, "marks.csv"))
            headers = {"Content-Disposition": 'attachment; filename="marks.csv"'}
            return Response(path.read_bytes(), media_type="text/csv", headers=headers)


def _add_media(app: FastAPI, desk: Desk, scratch: Path) -> None:
    @app.get("/files/{number}/thumbnail")
    def small_picture(number: Number, start: Seconds, end: Seconds) -> Response:
        jpeg = thumbnail(desk.file(number).path, start, end)
        return Response(jpeg, media_type="image/jpeg", headers=_CACHED)

    @app.get("/files/{number}/photo")
    def photo(number: Number) -> Response:
        jpeg = photo_preview(desk.file(number).path)
        return Response(jpeg, media_type="image/jpeg", headers=_CACHED)

    @app.get("/files/{number}/playable")
    def playable(number: Number) -> bool:
        return playable_type(desk.file(number).path) is not None

    @app.get("/files/{number}/original")
    def original(number: Number) -> Response:
        if not (media_type := playable_type(path := desk.file(number).path)):
            raise MediaError("browsers cannot play it")
        return FileResponse(path, media_type=media_type)

    @app.get("/files/{number}/preview")
    def preview(number: Number, start: Seconds, end: Seconds) -> Response:
        if end <= start:
            raise UsageError("the end must be after the start")
        file = desk.file(number)
        if not (output := scratch / f"{file.content}-{start}-{end}.webm").exists():
            with suppress(OSError):  # another request may be clearing them too
                kept = sorted(scratch.glob("[0-9]*.webm"), key=lambda one: one.stat().st_mtime)
                for old in kept[:-_PREVIEWS_KEPT]:
                    old.unlink()
            write_preview(file.path, start, end, output)
        return FileResponse(output, media_type="video/webm")
