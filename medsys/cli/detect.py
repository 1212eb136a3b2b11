"""`medsys detect` and `medsys features`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import medsys
from medsys.cli import options as o
from medsys.errors import UsageError

_SEGMENTS = "Finding when events occur"


class Format(StrEnum):
    csv = "csv"
    json = "json"
    webvtt = "webvtt"
    audacity = "audacity"
    raven = "raven"


@o.long_running
def detect(
    model: Annotated[Path, Argument(help="A model file.")],
    media: o.Media,
    output: o.Output = None,
    top: Annotated[int | None, Option(min=1, help="Keep each event's best N rows.")] = None,
    thresholds: o.Thresholds = None,
    segments: Annotated[
        bool, Option("--segments", help="Write a row per occurrence.", rich_help_panel=_SEGMENTS)
    ] = False,
    false_alarms_per_hour: Annotated[
        float | None,
        Option(metavar="N", help="Aim at so many, over all events.", rich_help_panel=_SEGMENTS),
    ] = None,
    merge_gap: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Join occurrences this close.", rich_help_panel=_SEGMENTS),
    ] = None,
    min_duration: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Leave out shorter ones.", rich_help_panel=_SEGMENTS),
    ] = None,
    format: Annotated[
        Format | None,
        Option(help="By default, by -o: .vtt, .txt, .selections.txt.", rich_help_panel=_SEGMENTS),
    ] = None,
    clips: Annotated[
        Path | None,
        Option(metavar="DIR", help="Cut each occurrence out.", rich_help_panel=_SEGMENTS),
    ] = None,
    tracks: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="Write each recording's score track.", rich_help_panel=_SEGMENTS
        ),
    ] = None,
    summary: Annotated[
        Path | None,
        Option(
            metavar="CSV", help="Write counts and times per recording.", rich_help_panel=_SEGMENTS
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="SVG", help="Draw counts by day and hour.", rich_help_panel=_SEGMENTS),
    ] = None,
    join: Annotated[
        bool, Option("--join", help="Read a recorder's pieces as one.", rich_help_panel=_SEGMENTS)
    ] = False,
    clock: o.Clock = None,
    time_zone: o.TimeZone = None,
    zone: o.Zone = None,
    channel: o.Channel = None,
    **run: Any,
) -> None:
    """Run a model on new files."""
    from medsys.data.outputs import check_outputs, write_each
    from medsys.inference.features import lookup_files

    how: dict[str, Any] = {"top": top, "thresholds": thresholds or (), **run}
    how |= {"zone": zone, "channel": channel, "clock": clock, "time_zone": time_zone}
    if plot and not clock:
        raise UsageError("an activity plot needs times of day, which --clock reads")
    if segments or clips or tracks or summary or plot or join:
        from medsys.inference.formats import planned_outputs

        outputs = [*planned_outputs(format, output, media), summary, plot]
        check_outputs(outputs, [model, *media], "text", folders=[clips, tracks])
        occurrences = medsys.locate(
            model,
            media,
            false_alarms_per_hour=false_alarms_per_hour,
            merge_gap_s=merge_gap or 0.0,
            min_duration_s=min_duration or 0.0,
            clips=clips,
            tracks=tracks,
            join=join,
            **how,
        )
        writers = [partial(occurrences.write, output, format)]
        if summary or plot:
            tallies = occurrences.summary()
            writers += [partial(tallies.write, summary)] if summary else []
            writers += [partial(tallies.plot, plot)] if plot else []
        write_each(writers)
        o.finish(occurrences.problems)
        return
    timed = format not in (None, Format.csv, Format.json) or (
        output and output.suffix.lower() == ".vtt"
    )
    if timed or any(one is not None for one in (false_alarms_per_hour, merge_gap, min_duration)):
        raise UsageError("these options or this format concern times, so they need --segments")
    loaded = medsys.load(model)
    check_outputs([output], [model, *media, *lookup_files(loaded.views(loaded.detectors))], "text")
    found = medsys.detect(loaded, media, **how)
    found.write(output, format)
    o.finish(found.problems)


@o.long_running
def features(
    media: o.Media,
    output: Annotated[Path, Option("--output", "-o", help="The .npz file to write.")],
    model: o.ModelFile = None,
    config: o.Preset = None,
    settings: o.Settings = None,
    **run: Any,
) -> None:
    """Write each file's vectors, one matrix per view."""
    from medsys.data.outputs import check_outputs
    from medsys.inference.features import choose_views, lookup_files

    loaded = medsys.load(model) if model else None
    views = choose_views(loaded, config, settings or ())
    check_outputs([output], [model, *media, *lookup_files(views.values())], "features")
    found = medsys.features(media, model=loaded, config=config, settings=settings or (), **run)
    found.write(output)
    o.finish(found.problems)
