"""`medsys watch`."""

import signal
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import medsys
from medsys.cli import options as o
from medsys.errors import UsageError


def watch(
    model: Annotated[Path, Argument(help="A model file.")],
    sources: Annotated[
        list[str], Argument(help="A stream's address, - for standard input, a device or a folder.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Add the lines to this file.")
    ] = None,
    clips: Annotated[Path | None, Option(metavar="DIR", help="Keep each event's clip.")] = None,
    command: Annotated[
        str | None, Option("--run", metavar="COMMAND", help="Give it each line on standard input.")
    ] = None,
    thresholds: o.Thresholds = None,
    false_alarms_per_hour: Annotated[
        float | None, Option(metavar="N", help="Aim at so many from each source.")
    ] = None,
    min_duration: Annotated[float, Option(metavar="SECONDS", help="Leave out shorter ones.")] = 0,
    zone: o.Zone = None,
    channel: o.Channel = None,
    clock: o.Clock = None,
    time_zone: o.TimeZone = None,
    jobs: o.Jobs = None,
    cache: o.CacheFolder = None,
    device: o.Device = o.DeviceName.cpu,
    plugin: o.Plugins = None,
    quiet: o.Quiet = False,
) -> None:
    """Write a line of JSON for each event in cameras, microphones or growing folders."""
    o.start(quiet, plugin)
    from medsys.watching.commands import Notifier

    stop = threading.Event()
    sightings = medsys.watch(
        model, sources, thresholds=thresholds or (), false_alarms_per_hour=false_alarms_per_hour,
        min_duration_s=min_duration, clips=clips, zone=zone, channel=channel, clock=clock,
        time_zone=time_zone, stop=stop, jobs=jobs, cache=cache, device=device,
    )  # fmt: skip
    with ExitStack() as opened:
        notifier = opened.enter_context(Notifier(command)) if command is not None else None
        if output:
            _check_appendable(output)
        lines = opened.enter_context(output.open("a", encoding="utf-8")) if output else sys.stdout
        for number in (signal.SIGINT, signal.SIGTERM):
            opened.callback(
                signal.signal, number, signal.signal(number, lambda n, _: _end(n, stop))
            )
        for sighting in sightings:
            print(sighting.json(), file=lines, flush=True)
            if notifier:
                notifier.send(sighting.json())


def _end(number: int, stop: threading.Event) -> None:
    """Write the open events and end; a second signal ends at once."""
    stop.set()
    signal.signal(number, signal.SIG_DFL)


def _check_appendable(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(9) not in (b"", b'{"path": '):
                raise UsageError(
                    f"{path} holds something other than watch's lines; name another file"
                )
