"""Gathers the commands, and turns a user's mistake into one line and an exit status."""

import gc
import io
import os
import signal
import sys

import typer

from medsys.cli import (
    cache,
    demo,
    detect,
    evaluate,
    fuse,
    importing,
    plugins,
    score,
    search,
    train,
    watch,
)
from medsys.cli.options import ExitStatus
from medsys.errors import MedsysError, UsageError
from medsys.messages import printable
from medsys.runtime import GC_THRESHOLD

app = typer.Typer(
    help="Detect events in video, sound and photos. Start with: medsys demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo, train.train, detect.detect, evaluate.evaluate, detect.features, train.inspect,
    score.score, search.index, search.search, search.serve, watch.watch,
):  # fmt: skip
    app.command()(command)
app.command("import")(importing.import_)
app.command()(plugins.plugins)
app.add_typer(fuse.app, name="fuse")
app.add_typer(cache.app, name="cache")


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        app(prog_name="medsys")
    except SystemExit as stop:
        if stop.code == ExitStatus.INTERRUPTED:
            os._exit(ExitStatus.INTERRUPTED)  # threads that are mid-calculation cannot be joined
        raise
    except (MedsysError, OSError, MemoryError) as error:
        print(f"error: {printable(_cause(error))}", file=sys.stderr)
        sys.exit(ExitStatus.USAGE if isinstance(error, UsageError) else ExitStatus.FAILED)
    finally:  # waiting for the workers to end takes a moment, in which Ctrl-C may still come
        signal.signal(signal.SIGINT, lambda *_: os._exit(ExitStatus.INTERRUPTED))
        gc.freeze()  # collecting every library's objects on the way out only takes time


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"out of memory: {error}" if isinstance(error, MemoryError) else str(error)
