"""`medsys evaluate`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import medsys
from medsys.cli import options as o


@o.long_running
def evaluate(
    data: o.Data,
    configs: Annotated[
        list[str] | None,
        Option("--config", metavar="PRESET|FILE", help="Give several to compare them."),
    ] = None,
    model: o.ModelFile = None,
    compare: Annotated[
        str | None, Option(metavar="all|NAME,...", help="More fusions and combiners to try.")
    ] = None,
    scores: Annotated[
        Path | None, Option(metavar="CSV", help="Write the detectors' out-of-fold scores.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="HTML", help="Write a page with curves and the worst mistakes.")
    ] = None,
    as_json: o.Json = False,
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
    """Measure how well each event is detected, on items that were not trained on."""
    from medsys.cli.models import print_evaluation
    from medsys.cli.summaries import print_json
    from medsys.data.outputs import check_outputs, write_each
    from medsys.inference.features import choose_views, lookup_files

    loaded = medsys.load(model) if model else None
    if loaded:
        views = loaded.views(loaded.detectors)
    else:
        chosen = (choose_views(None, config, settings or ()) for config in configs or ["default"])
        views = [view for by_name in chosen for view in by_name.values()]
    check_outputs([scores, report], [data, model, *lookup_files(views)], "text")
    result = medsys.evaluate(
        data,
        configs,
        model=loaded,
        compare=compare or (),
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
    writers: list[Callable[[], None]] = [partial(result.write_scores, scores)] if scores else []
    writers.append(partial(print_json if as_json else print_evaluation, result.summary))
    if report:
        writers.append(partial(medsys.write_report, result, report, seed=seed, **run))
    write_each(writers)
    o.finish(result.problems)
