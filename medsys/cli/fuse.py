"""`medsys fuse`: fusion of scores that come from anywhere."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from medsys.cli.options import Jobs, Json, Output, Plugins, Quiet, Seed, Thresholds, start

app = Typer(help="Fuse a table of any detectors' scores.", no_args_is_help=True)
log = logging.getLogger(__name__)

_COLUMNS = "Columns"
ScoreTable = Annotated[
    Path, Argument(help="A CSV with a label column and one column of scores per detector.")
]
LabelColumn = Annotated[
    str | None, Option("--label", help="The column of labels.", rich_help_panel=_COLUMNS)
]
IdColumn = Annotated[
    str | None, Option("--id", help="The column that names items.", rich_help_panel=_COLUMNS)
]
Ignored = Annotated[
    list[str] | None,
    Option("--ignore", help="Columns to leave out, with commas between.", rich_help_panel=_COLUMNS),
]


@app.command()
def train(
    table: ScoreTable,
    output: Annotated[Path, Option("--output", "-o", help="The fusion file to write.")],
    method: Annotated[str | None, Option(help="A fusion that `medsys plugins` lists.")] = None,
    label: LabelColumn = None,
    id: IdColumn = None,
    ignore: Ignored = None,
    seed: Seed = 0,
    plugins: Plugins = None,
    quiet: Quiet = False,
) -> None:
    """Learn a fusion, with probabilities and thresholds, from labelled scores."""
    start(quiet, plugins)
    from medsys.data.outputs import check_outputs
    from medsys.fusing.tasks import train_fusion

    check_outputs([output], [table], "fusion")
    fuser = train_fusion(table, method, label=label, id=id, ignore=ignore or (), seed=seed)
    fuser.save(output)
    log.info("wrote %s: a fusion of %s", output, ", ".join(fuser.detectors))


@app.command()
def apply(
    fusion: Annotated[Path, Argument(help="A file from `medsys fuse train`.")],
    table: Annotated[Path, Argument(help="A CSV with the same detectors; it needs no labels.")],
    output: Output = None,
    thresholds: Thresholds = None,
    label: LabelColumn = None,
    id: IdColumn = None,
    ignore: Ignored = None,
    plugins: Plugins = None,
    quiet: Quiet = False,
) -> None:
    """Write a fused score, a probability and a decision for each item and event."""
    start(quiet, plugins)
    from medsys.data.outputs import check_outputs
    from medsys.fusing.tasks import apply_fusion

    check_outputs([output], [fusion, table], "text")
    apply_fusion(
        fusion, table, thresholds=thresholds or (), label=label, id=id, ignore=ignore or ()
    ).write(output)


@app.command()
def compare(
    table: ScoreTable,
    methods: Annotated[
        list[str] | None,
        Option("--method", metavar="NAME,...", help="The fusions to compare; all by default."),
    ] = None,
    as_json: Json = False,
    label: LabelColumn = None,
    id: IdColumn = None,
    ignore: Ignored = None,
    jobs: Jobs = None,
    seed: Seed = 0,
    plugins: Plugins = None,
    quiet: Quiet = False,
) -> None:
    """Rank the fusions on the same folds, with intervals that tell a win from noise."""
    start(quiet, plugins)
    from medsys.cli.summaries import print_comparison, print_json
    from medsys.fusing.tasks import compare_on_table

    names = ",".join(methods or ["all"])
    result = compare_on_table(
        table, names, label=label, id=id, ignore=ignore or (), seed=seed, jobs=jobs
    )
    if as_json:
        print_json(result)
    else:
        print_comparison(result["detectors"], "Each detector alone", "detector")
        print_comparison(result["fusions"], "Fusions", "fusion")
