"""`medsys train` and `medsys inspect`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import medsys
from medsys.cli import options as o
from medsys.messages import log


@o.long_running
def train(
    data: Annotated[
        Path | None, Argument(help="A folder with one subfolder per event, or a CSV manifest.")
    ] = None,
    *,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    config: o.Preset = "default",
    settings: o.Settings = None,
    group_by: o.GroupBy = None,
    complete: o.Complete = False,
    describe: o.Describe = None,
    zone: o.Zone = None,
    channel: o.Channel = None,
    band: o.Band = None,
    seed: o.Seed = 0,
    **run: Any,
) -> None:
    """Learn to detect the events in labelled clips, photos or recordings."""
    from medsys.cli.models import print_model
    from medsys.data.outputs import check_outputs

    check_outputs([output], [data], "model")
    model = medsys.train(
        data,
        config or "default",
        settings=settings or (),
        group_by=group_by,
        complete=complete,
        describe=o.descriptions(describe),
        zone=zone,
        channel=channel,
        band=band,
        seed=seed,
        **run,
    )
    model.save(output)
    if log.isEnabledFor(logging.INFO):
        print_model(model)
    o.finish(model.problems)


def inspect(
    model: Annotated[Path, Argument(help="A model file.")],
    as_json: o.Json = False,
    plugin: o.Plugins = None,
) -> None:
    """Show a model's events, quality and detectors."""
    o.start(False, plugin)
    from medsys.cli.models import print_model, print_parts
    from medsys.cli.summaries import print_json
    from medsys.model.inspection import describe
    from medsys.watching.live import look_ahead_s

    loaded = medsys.load(model)
    if as_json:
        print_json(describe(loaded) | {"look_ahead_s": look_ahead_s(loaded)})
    else:
        print_model(loaded)
        print_parts(loaded)
        print(f"Look-ahead: `watch` reports an event within {look_ahead_s(loaded):g} s of its end.")
