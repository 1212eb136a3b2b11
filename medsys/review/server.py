"""The page's web server."""

import logging
import re
import secrets
import socket
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Unpack

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, Response

from medsys.config import ConfigSource, load_config
from medsys.data.tables import TableSource
from medsys.errors import MediaError, MedsysError, UsageError
from medsys.execution.run import RunOptions
from medsys.model.files import as_model
from medsys.model.model import Model
from medsys.retrieval.database import ConflictError
from medsys.retrieval.store import Store
from medsys.review import routes
from medsys.review.guard import Guard
from medsys.review.manifests import import_labels
from medsys.review.predictions import Predictions
from medsys.review.session import ReviewSession, readable
from medsys.review.training import Trainer

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"
_LAST_PORT = 65535
_STATIC = files("medsys.review") / "static"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_STATUSES = {ConflictError: 409, UsageError: 400, MediaError: 404, Exception: 500}


def serve(
    index: str | Path,
    *,
    model: Model | str | Path | None = None,
    labels: TableSource | None = None,
    complete: bool = False,
    config: ConfigSource | None = None,
    port: int = 0,
    **options: Unpack[RunOptions],
) -> None:
    """Print the page's address, and serve it on this machine alone until interrupted.

    Args:
        index: A file made by `medsys.index`.
        model: Its tracks and segments are drawn on the timeline.
        labels: A manifest whose rows become marks. Its files are indexed if they are not yet.
        complete: The files of `labels` show no event outside their intervals.
        config: For training in the page; by default, the preset that made the index.
        port: The port to listen on; 0 takes a free one.
        **options: Those of any long run, such as `cache` and `device`.

    Raises:
        MedsysError: The index, the model or the labels cannot be opened, or the port is taken.

    Examples:
        >>> medsys.serve("footage.index", model="events.medsys", port=8000)  # doctest: +SKIP
    """
    if not (isinstance(port, int) and 0 <= port <= _LAST_PORT):
        raise UsageError(f"port must be a whole number from 0 to {_LAST_PORT}, not {port!r}")
    if complete and labels is None:
        raise UsageError("--complete speaks of the files in --labels, so it needs them")
    if config is not None:
        load_config(config)
    loaded, token = None if model is None else as_model(model), secrets.token_urlsafe(24)
    with Store(index) as store, tempfile.TemporaryDirectory(prefix="medsys-") as scratch:
        if labels is not None:
            import_labels(store, labels, complete, **options)
        app = make_app(store, token, Path(scratch), loaded, config, **options)
        try:
            listener = socket.create_server((_LOOPBACK, port))
        except OSError as error:
            raise MedsysError(
                f"port {port} is taken or barred; choose another with --port"
            ) from error
        settings = uvicorn.Config(app, log_level="error", ws="none", timeout_graceful_shutdown=1)
        with listener, suppress(KeyboardInterrupt):
            log.info("Open this address in a browser. Marks are saved as you go; Ctrl-C stops.")
            print(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}", flush=True)
            uvicorn.Server(settings).run([listener])
        app.state.predictions.use(None)
        app.state.trainer.cancel()


def make_app(
    store: Store,
    token: str,
    scratch: Path,
    model: Model | None = None,
    config: ConfigSource | None = None,
    **options: Unpack[RunOptions],
) -> FastAPI:
    """Return the application. It keeps previews, uploads and tracks in `scratch`."""
    app, session = FastAPI(openapi_url=None), ReviewSession(store, **options)
    app.add_middleware(Guard, token=token)
    app.state.predictions = predictions = Predictions(store, scratch, **options)
    app.state.trainer = Trainer(
        session, config or store.preset, scratch, predictions.use, **options
    )
    predictions.use(model)

    @app.exception_handler(MedsysError)
    @app.exception_handler(OSError)
    def explain(_: Request, error: Exception) -> Response:
        status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
        return JSONResponse({"detail": readable(str(error))}, status)

    @app.get("/")
    def page() -> Response:
        return static("index.html")

    @app.get("/static/{name}")
    def static(name: str) -> Response:
        if (
            name not in {file.name for file in _STATIC.iterdir()}
            or Path(name).suffix not in _MEDIA_TYPES
        ):
            raise HTTPException(404)
        # A browser asks for styles and modules by the address alone, so each gets the token.
        text = re.sub(
            r'("\./[\w/]+\.(js|css))"', rf'\1?token={token}"', (_STATIC / name).read_text("utf-8")
        )
        return Response(text, media_type=_MEDIA_TYPES[Path(name).suffix])

    routes.add_marking(app, session, scratch)
    routes.add_media(app, session, scratch)
    routes.add_learning(app, session, predictions, app.state.trainer, scratch)
    return app
