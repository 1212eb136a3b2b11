"""`medsys score`: measures anyone's detections."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from medsys.cli.fuse import IdColumn, LabelColumn
from medsys.cli.options import Json, Quiet, start
from medsys.errors import UsageError

_NIST = "NIST's MED files"
_INTERVALS = "Detections with a start and an end"


def score(
    detections: Annotated[
        Path, Argument(help="A CSV from `detect`, `fuse apply` or any other detector.")
    ],
    truth: Annotated[
        Path | None, Option(help="A folder of events, a manifest, or a table with labels.")
    ] = None,
    as_json: Json = False,
    label: LabelColumn = None,
    id: IdColumn = None,
    collar: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="How far an onset may be off; by default a fifth of each event's median length.",
            rich_help_panel=_INTERVALS,
        ),
    ] = None,
    segment_length: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="The segments of segment F1; by default a fifth of each event's median length.",
            rich_help_panel=_INTERVALS,
        ),
    ] = None,
    nist_ref: Annotated[
        Path | None, Option(help="Each trial's truth.", rich_help_panel=_NIST)
    ] = None,
    nist_index: Annotated[
        Path | None, Option(help="Each trial's event.", rich_help_panel=_NIST)
    ] = None,
    nist_thresh: Annotated[
        Path | None, Option(help="Each event's threshold.", rich_help_panel=_NIST)
    ] = None,
    write_nist: Annotated[
        Path | None,
        Option(metavar="DIR", help="With --truth: also write MED files.", rich_help_panel=_NIST),
    ] = None,
    quiet: Quiet = False,
) -> None:
    """Measure detections against the truth."""
    start(quiet, None)
    from medsys.cli import summaries
    from medsys.scoring.detections import score_detections
    from medsys.scoring.nist import score_nist

    if truth and not (nist_ref or nist_index or nist_thresh):
        summary = score_detections(
            detections,
            truth,
            label=label,
            id=id,
            collar_s=collar,
            segment_length_s=segment_length,
            write_nist_to=write_nist,
        )
    elif nist_ref and nist_index and nist_thresh and not (truth or write_nist):
        if collar is not None or segment_length is not None:
            raise UsageError("NIST's files have no times; leave out --collar and --segment-length")
        summary = score_nist(detections, ref=nist_ref, index=nist_index, thresh=nist_thresh)
    else:
        raise UsageError(
            "give either --truth, or all of --nist-ref, --nist-index and --nist-thresh"
        )
    if as_json:
        summaries.print_json(summary)
    elif nist_ref:
        summaries.print_nist(summary)
    elif "segments" in summary:
        summaries.print_segments(summary["segments"])
    else:
        summaries.print_summary(summary)
