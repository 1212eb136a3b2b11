"""The `medsys import` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from medsys.cli.options import ExitStatus, Output, Plugins, Quiet, start


def import_(
    annotations: Annotated[list[Path], Argument(help="Annotation files, in any mix of formats.")],
    media: Annotated[Path, Option(metavar="DIR", help="The folder of the annotated media.")],
    output: Output = None,
    format: Annotated[
        str | None, Option(metavar="NAME", help="The importer; recognised from content by default.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="An importer's setting, such as column=Species."),
    ] = None,
    label: Annotated[str | None, Option(help="The event of annotations with no label.")] = None,
    point_duration: Annotated[
        float, Option(metavar="SECONDS", help="The interval that a point or an onset becomes.")
    ] = 1.0,
    complete: Annotated[
        bool, Option("--complete", help="Recordings with no annotation file are background.")
    ] = False,
    quiet: Quiet = False,
    plugins: Plugins = None,
) -> None:
    """Turn annotations from Audacity, Raven, ELAN, BORIS and other tools into a manifest."""
    start(quiet, plugins)
    from medsys.data.annotations import import_annotations

    imported = import_annotations(
        annotations,
        media,
        output,
        format=format,
        settings=settings,
        label=label,
        point_s=point_duration,
        complete=complete,
    )
    if output is None:
        imported.write_csv(None)
    if imported.skipped:
        raise Exit(ExitStatus.INCOMPLETE)
