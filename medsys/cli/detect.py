"""`medsys detect` and `medsys features`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import medsys
from medsys.cli import options as o


def detect(
    model: Annotated[Path, Argument(help="A model file.")],
    media: o.Media,
    output: o.Output = None,
    top: Annotated[int | None, Option(min=1, help="Keep each event's best N rows.")] = None,
    thresholds: o.Thresholds = None,
    jobs: o.Jobs = None,
    cache: o.CacheFolder = None,
    device: o.Device = o.DeviceName.cpu,
    scheduler: o.Scheduler = None,
    plugin: o.Plugins = None,
    quiet: o.Quiet = False,
) -> None:
    """Run a model on new files."""
    o.start(quiet, plugin)
    from medsys.storage.files import check_outputs

    check_outputs([output], [model, *media])
    found = medsys.detect(
        model,
        media,
        top=top,
        thresholds=thresholds or (),
        jobs=jobs,
        cache=cache,
        device=device,
        scheduler=scheduler,
    )
    found.write_csv(output)
    o.finish(found.problems)


def features(
    media: o.Media,
    output: Annotated[Path, Option("--output", "-o", help="The .npz file to write.")],
    model: o.ModelFile = None,
    config: o.Preset = None,
    settings: o.Settings = None,
    jobs: o.Jobs = None,
    cache: o.CacheFolder = None,
    device: o.Device = o.DeviceName.cpu,
    scheduler: o.Scheduler = None,
    plugin: o.Plugins = None,
    quiet: o.Quiet = False,
) -> None:
    """Write each file's vectors, one matrix per view."""
    o.start(quiet, plugin)
    from medsys.storage.files import check_outputs

    check_outputs([output], [model, *media])
    found = medsys.features(
        media,
        model=model,
        config=config,
        settings=settings or (),
        jobs=jobs,
        cache=cache,
        device=device,
        scheduler=scheduler,
    )
    found.save(output)
    o.finish(found.problems)
