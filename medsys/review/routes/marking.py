"""Routes that list moments, and that change marks, events and examples."""

import secrets
import tempfile
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response
from pydantic import BaseModel

from medsys.data.folders import is_media
from medsys.errors import UsageError
from medsys.review.manifests import export_marks
from medsys.review.marks import Edit, Mark, Verdict
from medsys.review.routes.parameters import Name, Number, Seconds
from medsys.review.session import ReviewSession

MAX_EXAMPLE_BYTES = 2**30


class SentMark(BaseModel):
    event: Name
    file: Number
    start: Seconds
    end: Seconds
    verdict: Verdict
    digest: Name = ""
    """Only a mark that the server has sent out has one."""


class SentEdit(BaseModel):
    remove: list[SentMark] = []
    add: list[SentMark] = []
    replaying: bool = False
    """It undoes or redoes another, so it puts back exactly what was there."""


def add_marking(app: FastAPI, session: ReviewSession, scratch: Path) -> None:
    app.get("/overview")(session.overview)

    @app.get("/browse")
    def browse(text: str = "", page: Number = 0) -> dict[str, Any]:
        return session.browse(text, page)

    @app.get("/hits")
    def hits(
        event: Name, top: Annotated[int, Query(ge=1, le=1000)] = 12, text: str = ""
    ) -> dict[str, Any]:
        return session.hits(event, top, text.strip())

    @app.get("/marks")
    def marked(event: Name, page: Number = 0) -> dict[str, Any]:
        return session.marked(event, page)

    @app.get("/files/{number}/marks")
    def marks_in(number: Number) -> list[dict[str, Any]]:
        file = session.file(number)
        return [m._asdict() for m in session.marks.stored(file=file) if m.digest == file.digest]

    @app.post("/edits")
    def edit(sent: SentEdit) -> dict[str, Any]:
        def added(one: SentMark) -> Mark:
            if sent.replaying:
                return Mark(**one.model_dump())._replace(file=session.file(one.file).id)
            return session.new_mark(one.event, one.file, one.start, one.end, one.verdict)

        wanted = Edit([Mark(**one.model_dump()) for one in sent.remove], [*map(added, sent.add)])
        return _as_json(session.marks.apply(wanted, superseding=not sent.replaying))

    @app.get("/events/check")
    def check_name(name: Name) -> None:
        session.marks.check_name(name)

    @app.post("/events/rename")
    def rename(event: Name, name: Name, merging: bool = False) -> dict[str, Any]:
        return _as_json(session.marks.rename(event, name, merging=merging))

    @app.delete("/events")
    def delete_event(event: Name) -> dict[str, Any]:
        return _as_json(session.marks.delete_event(event))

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
            is_needed = await run_in_threadpool(session.add_example, event, name, path)
        finally:
            if not is_needed:
                path.unlink(missing_ok=True)

    @app.delete("/examples/{number}")
    def remove_example(number: Number) -> None:
        session.marks.remove_example(number)

    @app.get("/marks.csv")
    def export() -> Response:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            export_marks(session.store, session.marks, path := Path(folder, "marks.csv"))
            return Response(path.read_bytes(), media_type="text/csv")


def _as_json(edit: Edit) -> dict[str, Any]:
    return {side: [mark._asdict() for mark in marks] for side, marks in vars(edit).items()}
