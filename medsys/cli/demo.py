"""`medsys demo`."""

import shlex
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import medsys
from medsys.cli import options as o
from medsys.errors import MedsysError
from medsys.messages import log
from medsys.storage.files import as_path
from medsys.storage.guard import Output, check_replaceable, writing

_CLIPS = {"train": 12, "test": 6}
_MARK = ".medsys-demo"
_ORIGIN = "demo"
_TIMED = ("day.flac", "day.csv", "day.medsys", "night.flac")
_RIVALS = "mean,maximum,logistic"


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to fill.")] = Path(
        "medsys-demo"
    ),
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    cache: o.CacheFolder = None,
    quiet: o.Quiet = False,
) -> None:
    """Make clips and recordings, then train, evaluate, detect and locate. Nothing is downloaded."""
    o.start(quiet, None)
    from medsys.cli.models import print_evaluation
    from medsys.cli.summaries import print_table
    from medsys.report import write_report

    output = as_path(output)
    clips, new = output / "clips", output / "new"
    model_file, report = output / "demo.medsys", output / "report.html"
    _claim(output, [*_clips(output), model_file, report, *(output / name for name in _TIMED)])
    log.info("Making clips in %s: a ball bounces or rolls, and it beeps or rattles.", output)
    _make_clips(output, seed)
    log.info("Training, with the preset that needs no weights.")
    model = medsys.train(clips, "offline", seed=seed, jobs=jobs, cache=cache)
    with _writing(model_file) as draft:
        model.save(draft)
    log.info("Evaluating. No detector can tell all four events apart, but their fusion can.")
    result = medsys.evaluate(clips, "offline", compare=_RIVALS, seed=seed, jobs=jobs, cache=cache)
    print_evaluation(result.summary)
    with _writing(report) as draft:
        write_report(result, draft, seed=seed, jobs=jobs, cache=cache)
    found = [row for row in model.detect(new, jobs=jobs, cache=cache) if row.detected]
    rows = [[Path(row.path).name, row.event, f"{row.probability:.2f}"] for row in found]
    print_table("Detected in new clips", ["file", "event", "probability"], rows)
    _locate(output, seed, jobs=jobs, cache=cache)

    print(f"Open the report in a browser:\n  {report.absolute().as_uri()}")
    print("Next, try:")
    for command in (
        ["detect", model_file, new],
        ["detect", output / "day.medsys", output / "night.flac", "--segments"],
        ["inspect", model_file],
        ["evaluate", clips, "--config", "offline", "--compare", "all"],
    ):
        print(f"  medsys {shlex.join(map(str, command))}")
    print("Or put your own clips in a folder per event:\n  medsys train my-clips -o my.medsys")


def _locate(folder: Path, seed: int, **run: Any) -> None:
    from medsys.cli.summaries import print_table
    from medsys.data.tables import write_table
    from medsys.media.synthetic import write_recording

    day, labels, model_file, night = (folder / name for name in _TIMED)
    log.info("Training on the times of beeps and rattles in one recording, to search another.")
    with _writing(day) as draft:
        labelled = [(day.name, *row) for row in write_recording(draft, 2 * seed)]
    with _writing(night) as draft:
        true = write_recording(draft, 2 * seed + 1)
    with _writing(labels) as draft:
        write_table(draft, ["path", "label", "start", "end"], labelled)
    model = medsys.train(labels, "offline", complete=True, seed=seed, **run)
    with _writing(model_file) as draft:
        model.save(draft)
    rows = []
    for found in model.locate(night, **run):
        real = [
            (a, b) for e, a, b in true if e == found.event and a < found.end and found.start < b
        ]
        times = [f"{a:.1f} to {b:.1f}" for a, b in [(found.start, found.end), *real[:1]]]
        rows.append([found.event, times[0], times[1] if real else "nowhere"])
    title = f"Located in {night.name}, which has {len(true)} occurrences"
    print_table(title, ["event", "found, in seconds", "truly"], rows)


def _claim(folder: Path, files: list[Path]) -> None:
    """Refuse a folder in which the demo would replace a user's files, or mix with them."""
    taken = [name for name in ("clips", "new") if (folder / name).exists()]
    if taken and not (folder / _MARK).exists():
        raise MedsysError(f"{folder / taken[0]} is not the demo's; choose another folder with -o")
    check_replaceable(Output(file, origin=_ORIGIN) for file in files)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()


def _writing(file: Path) -> AbstractContextManager[Path]:
    return writing(Output(file, origin=_ORIGIN))


def _clips(folder: Path) -> dict[Path, str]:
    """Return each clip's event."""
    from medsys.media.synthetic import EVENTS

    labelled = {
        folder / "clips" / split / event / f"{number:02}.mp4": event
        for split, count in _CLIPS.items()
        for event in EVENTS
        for number in range(count)
    }
    return labelled | {folder / "new" / f"{event}.mp4": event for event in EVENTS}


def _make_clips(folder: Path, seed: int) -> None:
    from medsys.media.synthetic import write_clip

    wanted = _clips(folder)
    for number, (path, event) in enumerate(wanted.items()):
        with _writing(path) as draft:
            write_clip(draft, event, seed * len(wanted) + number)
