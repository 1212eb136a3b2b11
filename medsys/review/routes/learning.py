"""Routes that train a model, show what it finds, and hand it out."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query
from fastapi.responses import Response

from medsys.errors import UsageError
from medsys.review.predictions import Predictions
from medsys.review.routes.parameters import Name, Number, Seconds, interval
from medsys.review.session import ReviewSession
from medsys.review.training import Trainer


def add_learning(
    app: FastAPI, session: ReviewSession, predictions: Predictions, trainer: Trainer, scratch: Path
) -> None:
    @app.get("/files/{number}/tracks")
    def tracks(
        number: Number,
        event: Name,
        start: Seconds,
        end: Seconds,
        columns: Annotated[int, Query(ge=1, le=4000)],
    ) -> dict[str, Any]:
        return predictions.view(session.file(number), event, interval(start, end), columns)

    @app.get("/files/{number}/segments")
    def segments(number: Number) -> list[dict[str, Any]]:
        return predictions.segments(session.file(number))

    @app.get("/training")
    def status() -> dict[str, Any]:
        model = predictions.model
        return asdict(trainer.status) | {"known": model.events if model else []}

    @app.post("/training")
    def start(draft: bool = False) -> None:
        trainer.start(draft=draft)

    app.delete("/training")(trainer.cancel)

    @app.get("/events.medsys")
    def model_file() -> Response:
        if not (model := predictions.model):
            raise UsageError("train a model first")
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            model.save(path := Path(folder, "events.medsys"))
            return Response(path.read_bytes(), media_type="application/octet-stream")
