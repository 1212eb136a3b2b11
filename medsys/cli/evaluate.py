"""`medsys evaluate`."""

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
    seed: o.Seed = 0,
    **run: Any,
) -> None:
    """Measure how well each event is detected, on items that were not trained on."""
    from medsys.cli.models import print_evaluation
    from medsys.cli.summaries import print_json
    from medsys.data.outputs import check_outputs

    check_outputs([scores, report], [data, model])
    result = medsys.evaluate(
        data,
        configs,
        model=model,
        compare=compare or (),
        settings=settings or (),
        group_by=group_by,
        complete=complete,
        seed=seed,
        **run,
    )
    if scores:
        result.write_scores(scores)
    (print_json if as_json else print_evaluation)(result.summary)
    if report:
        from medsys.report import write_report

        write_report(result, report, seed=seed, **run)
    o.finish(result.problems)
