"""Options that several commands share."""

import functools
import inspect
import logging
from collections.abc import Callable, Sized
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from medsys import messages
from medsys.errors import UsageError, counted

_RUNNING = "Running"


class ExitStatus(IntEnum):
    FAILED = 1
    USAGE = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


class DeviceName(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


Data = Annotated[Path, Argument(help="A folder with one subfolder per event, or a CSV manifest.")]
Media = Annotated[list[Path], Argument(help="Files, or folders to search.")]
Output = Annotated[
    Path | None, Option("--output", "-o", help="Write here instead of to standard output.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
Thresholds = Annotated[
    list[str] | None,
    Option("--threshold", metavar="[EVENT=]P", help="The probability from which to detect."),
]
Preset = Annotated[
    str | None,
    Option("--config", metavar="PRESET|FILE", help="default, offline, text, paper or a TOML file."),
]
ModelFile = Annotated[Path | None, Option("--model", help="A trained model.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one setting of the config.")
]
GroupBy = Annotated[
    str | None,
    Option(metavar="REGEX", help="Keep files whose paths give the same match in the same fold."),
]
Complete = Annotated[bool, Option("--complete", help="Files with intervals are fully annotated.")]
Describe = Annotated[
    list[str] | None,
    Option(metavar="EVENT=TEXT", help="What an event looks like. It downloads 813 MB, once."),
]
Zone = Annotated[
    str | None,
    Option(metavar="X,Y,W,H|MASK", help="Look only in this rectangle, or in a picture's white."),
]
Channel = Annotated[int | None, Option(min=0, help="Listen only to this one, from 1; 0 mixes all.")]
Band = Annotated[str | None, Option(metavar="LOW-HIGH", help="Listen only within these Hz.")]
Clock = Annotated[
    str | None, Option(metavar="name|tags|FORMAT", help="Where files have their times of day.")
]
TimeZone = Annotated[str | None, Option(metavar="ZONE", help="Such as Europe/Oslo or UTC.")]
Seed = Annotated[int, Option(min=0, help="Seed of all random choices.", rich_help_panel=_RUNNING)]
Quiet = Annotated[
    bool, Option("--quiet", "-q", help="Show only warnings and errors.", rich_help_panel=_RUNNING)
]
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE.py", help="Load a plugin file.", rich_help_panel=_RUNNING),
]
Jobs = Annotated[
    int | None, Option(help="Cores to use; all by default, or with -1.", rich_help_panel=_RUNNING)
]
CacheFolder = Annotated[
    Path | None,
    Option("--cache", help="The cache folder; also MEDSYS_CACHE.", rich_help_panel=_RUNNING),
]
Device = Annotated[DeviceName, Option(help="Where networks run.", rich_help_panel=_RUNNING)]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on a dask cluster.", rich_help_panel=_RUNNING),
]


def descriptions(given: list[str] | None) -> dict[str, list[str]]:
    """Return each event's wordings, from the values of `--describe`."""
    texts: dict[str, list[str]] = {}
    for event, equals, text in (one.partition("=") for one in given or ()):
        if not equals:
            raise UsageError(f'--describe takes EVENT=TEXT, such as fox="a red fox", not {event!r}')
        texts.setdefault(event.strip(), []).append(text)
    return texts


def start(quiet: bool, plugins: list[Path] | None) -> None:
    """Send messages to standard error and load plugin files."""
    from medsys.registry import PluginImportError, use_plugin

    messages.show(logging.WARNING if quiet else logging.INFO)
    for plugin in plugins or []:
        try:
            use_plugin(plugin)
        except PluginImportError as error:
            messages.log.warning("%s", error)


def long_running(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of a long run, which it gets in `**run` to pass on."""

    def with_options(
        *,
        jobs: Jobs = None,
        cache: CacheFolder = None,
        device: Device = DeviceName.cpu,
        scheduler: Scheduler = None,
        plugin: Plugins = None,
        quiet: Quiet = False,
        **arguments: Any,
    ) -> None:
        from medsys.execution.local import warm_up

        if not scheduler:
            warm_up(
                jobs if jobs and jobs > 0 else None,
                "medsys.media.reader",
                "medsys.extraction.reduction",
            )
        start(quiet, plugin)
        command(**arguments, jobs=jobs, cache=cache, device=device, scheduler=scheduler)

    parameters = [
        parameter
        for function in (command, with_options)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind is not parameter.VAR_KEYWORD
    ]
    functools.update_wrapper(with_options, command, assigned=("__name__", "__doc__"))
    with_options.__annotations__ = {one.name: one.annotation for one in parameters}
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return with_options


def finish(problems: Sized) -> None:
    """End with the status that says whether every file was read whole."""
    if problems:
        messages.log.warning(
            "done, with %s in the files named above", counted(len(problems), "problem")
        )
        raise Exit(ExitStatus.INCOMPLETE)
