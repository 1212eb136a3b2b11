"""`medsys index`, `medsys search` and `medsys serve`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from medsys import messages
from medsys.cli import options as o

_EXAMPLE = "FILE[@START-END]"

IndexFile = Annotated[Path, Argument(help="A file made by `medsys index`.")]


@o.long_running
def index(
    media: o.Media,
    output: Annotated[Path, Option("--output", "-o", help="The index to make or to add to.")],
    model: o.ModelFile = None,
    config: o.Preset = None,
    settings: o.Settings = None,
    prune: Annotated[
        bool, Option("--prune", help="Drop the files that are absent or changed; keep all marks.")
    ] = False,
    **run: Any,
) -> None:
    """Make files searchable by example. Run it again to add new and changed files."""
    from medsys.data.outputs import check_outputs
    from medsys.retrieval import indexing

    check_outputs([output], [model, *media], "index")
    done = indexing.index(
        media, output, model=model, config=config, settings=settings or (), prune=prune, **run
    )
    messages.log.info(
        "%d files read, %d known already. %s holds %d files (%.2f hours).",
        *(done.read, done.known, output, done.files, done.hours),
    )
    if prune:
        messages.log.info("Files dropped: %d. Every mark is kept.", done.pruned)
    elif done.missing:
        messages.log.info("Files not in their place: %d. They stay until --prune.", done.missing)
    o.finish(done.problems)


@o.long_running
def search(
    index: IndexFile,
    like: Annotated[
        list[str] | None,
        Option(metavar=_EXAMPLE, help="A picture, a sound, a clip or a stretch of one."),
    ] = None,
    text: Annotated[
        list[str] | None, Option(help="A description; the index needs --config text.")
    ] = None,
    unlike: Annotated[
        list[str] | None, Option(metavar=_EXAMPLE, help="An example of what is not wanted.")
    ] = None,
    top: Annotated[int, Option(min=1, help="How many hits to list.")] = 20,
    output: o.Output = None,
    **run: Any,
) -> None:
    """List the moments of an index that are most like some examples, or fit a description."""
    from medsys.data.outputs import check_outputs
    from medsys.retrieval import querying

    check_outputs([output], [index, *map(Path, [*(like or ()), *(unlike or ())])], "text")
    hits = querying.search(index, like or (), text=text or (), unlike=unlike or (), top=top, **run)
    hits.write(output)
    o.finish(hits.problems)


def serve(
    index: IndexFile,
    model: Annotated[Path | None, Option(help="Draw what this model finds.")] = None,
    labels: Annotated[Path | None, Option(help="A manifest to open as marks.")] = None,
    complete: o.Complete = False,
    config: o.Preset = None,
    port: Annotated[
        int, Option(min=0, max=65535, help="The port on this machine; 0 takes a free one.")
    ] = 0,
    cache: o.CacheFolder = None,
    device: o.Device = o.DeviceName.cpu,
    plugin: o.Plugins = None,
    quiet: o.Quiet = False,
) -> None:
    """Start a local page on which to search an index, label on a timeline, and train."""
    o.start(quiet, plugin)
    from medsys.review import server

    server.serve(
        index,
        model=model,
        labels=labels,
        complete=complete,
        config=config,
        port=port,
        cache=cache,
        device=device,
    )
