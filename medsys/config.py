"""Which detectors and which fusion to use: presets, TOML files and `--set`."""

import copy
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from medsys.contracts.features import TextFeature
from medsys.contracts.truth import BACKGROUND
from medsys.errors import MedsysError, UsageError, unknown_name
from medsys.registry import KINDS, Spec, create, current, name_of, role
from medsys.storage.files import as_path

ConfigSource = str | Path | Mapping[str, Any]
"""A preset's name, a TOML file, or the table that such a file would hold."""

Settings = Mapping[str, Any] | Sequence[str]
"""Changes to a config: values by dotted key, or texts such as "fusion=mean"."""

Describe = Mapping[str, str | Sequence[str]]
"""By event, what it looks like: in one wording or several."""

DESCRIPTION = "description"
"""The name of the detector that descriptions make."""

MAX_CHARACTERS = 1_000_000

_VIEW_KEYS = ("feature", "encoder", "kernel")
_WINDOW_KEYS = ("encoder", "views", "combiner", "classifier", "intervals")
_DETECTOR_KEYS = ("feature", *_WINDOW_KEYS, "frame-detector", "enabled")
_RESERVED_NAMES = ("paths", "file", "id", "event", "label", "group", "split", "fold")


@dataclass(frozen=True)
class ViewConfig:
    feature: Spec
    encoder: Spec
    kernel: Spec = ""
    """Used when the view is combined with others."""


@dataclass(frozen=True)
class DetectorConfig:
    views: dict[str, ViewConfig]
    classifier: dict[str, Any]
    combiner: Spec
    combines: bool
    """The views' kernels are combined, in place of the classifier's own."""
    intervals: bool = True
    """Whether it is used when the labels have times."""
    descriptions: dict[str, list[str]] = field(default_factory=dict)
    """By event. With any, they take the classifier's place."""


@dataclass(frozen=True)
class FrameDetectorConfig:
    feature: Spec
    detector: Spec


@dataclass(frozen=True)
class Config:
    name: str
    detectors: dict[str, DetectorConfig]
    """Those that classify a clip, or a window, as a whole."""
    frame_detectors: dict[str, FrameDetectorConfig]
    fusion: dict[str, Any]
    segmenters: list[dict[str, Any]]
    """Cross-validation chooses among them."""
    draft: bool = False
    """Whether training on recordings gives up some accuracy to finish within seconds."""

    @property
    def views(self) -> dict[str, ViewConfig]:
        return {name: view for one in self.detectors.values() for name, view in one.views.items()}


def presets() -> dict[str, Any]:
    found = files("medsys_presets").iterdir()
    return {file.name.removesuffix(".toml"): file for file in found if file.name.endswith(".toml")}


def load_config(
    source: ConfigSource = "default", settings: Settings = (), describe: Describe | None = None
) -> Config:
    """Read a configuration, apply the settings, and check every part that it names."""
    name = "custom" if isinstance(source, Mapping) else str(source)
    try:
        table = _read(source, Path(), ())
        settings = [settings] if isinstance(settings, str) else settings
        changes = settings.items() if isinstance(settings, Mapping) else map(_parse, settings)
        for path, value in changes:
            for key in reversed(str(path).strip().split(".")):
                value = {key: value}
            table = _extend(table, _anchor(value, Path()))
        table = _merge(table, {"descriptions": dict(describe)} if describe else {})
        return _build(Path(name).name, table)  # reports are passed around, and folders are private
    except RecursionError:
        raise UsageError(f"config {name}: it is nested too deeply") from None
    except UsageError as error:
        raise UsageError(f"config {name}: {error}") from None


def _read(source: ConfigSource, folder: Path, parents: tuple[Path, ...]) -> dict[str, Any]:
    if isinstance(source, Mapping):
        table = dict(source)
    elif isinstance(source, str) and source in presets():
        table = tomllib.loads(presets()[source].read_text(encoding="utf-8"))
    else:
        path = folder / as_path(source)
        if not os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it never raises
            if not path.suffix:
                raise unknown_name("preset", str(source), presets())
            raise MedsysError(f"{path}: no such config file")
        if path.resolve() in parents:
            raise MedsysError(f"{path}: it extends itself")
        table = _read_file(path)
        folder, parents = path.parent, (*parents, path.resolve())
    base = table.pop("extends", {})
    if base != {} and not isinstance(base, str):
        raise UsageError("extends must name a preset or a file")
    return _extend(_read(base, folder, parents) if base else {}, _anchor(table, folder))


def _read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise MedsysError(f"{path}: a config may hold at most {MAX_CHARACTERS:,} characters")
        return tomllib.loads(text)
    except OSError as error:
        raise MedsysError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise MedsysError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise MedsysError(f"{path}: not valid TOML: {error}") from None


def _extend(base: dict[str, Any], change: dict[str, Any]) -> dict[str, Any]:
    """Merge, refusing to switch off a detector that is not there: its name is misspelt."""
    known, changed = base.get("detectors", {}), change.get("detectors", {})
    if isinstance(known, dict) and isinstance(changed, dict):
        for name, section in changed.items():
            if section is False and name not in known:
                raise unknown_name("detector", name, known)
    return _merge(base, change)


def _anchor(value: Any, folder: Path, key: str = "") -> Any:
    """Write each part as a table, and make each `file` absolute."""
    if key == "descriptions":  # its keys are the user's own names
        return value
    if isinstance(value, Mapping):
        return {inner: _anchor(item, folder, inner) for inner, item in value.items()}
    if isinstance(value, list):
        return [_anchor(item, folder) for item in value]
    if isinstance(value, str | Path) and key == "file":
        return str((folder / as_path(value)).absolute())
    return {"name": value} if isinstance(value, str) and key in KINDS else value


def _merge(base: Any, change: Any) -> Any:
    """Merge tables key by key. Naming another plugin drops the old one's parameters."""
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return copy.deepcopy(change)
    if "name" in change and change["name"] != base.get("name"):
        base = {}
    return base | {key: _merge(base.get(key), value) for key, value in change.items()}


def _parse(setting: str) -> tuple[str, Any]:
    path, equals, text = str(setting).partition("=")
    if not equals or not path.strip():
        raise UsageError(f"--set takes KEY=VALUE, such as fusion=mean, not {setting!r}")
    try:
        return path, tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        return path, text.strip()  # a bare word


def _build(name: str, table: dict[str, Any]) -> Config:
    _check_table(
        table,
        ("detectors", "fusion", "segmenter", "draft", "descriptions", "extends"),
        "the top level",
    )
    if not isinstance(table.get("draft", False), bool):
        raise UsageError("draft must be true or false, without quotes")
    if "extends" in table:
        raise UsageError("extends belongs in a file; choose a preset with --config")
    sections = table.get("detectors", {})
    _check_table(sections, sections, "detectors")
    sections = {key: section for key, section in sections.items() if section is not False}
    for key, section in sections.items():
        _check_table(section, _DETECTOR_KEYS, f"detectors.{key}")
        if key in _RESERVED_NAMES:
            raise UsageError(f"a detector cannot be called {key!r}, which output files use")
        for switch in ("enabled", "intervals"):
            if not isinstance(section.get(switch, True), bool):
                raise UsageError(f"detectors.{key}.{switch} must be true or false, without quotes")
        if not section.keys() & {"feature", "views"}:
            complete = [other for other in sections if sections[other] != section]
            raise UsageError(
                f"{unknown_name('detector', key, complete)} (a new one needs a feature)"
            )
    enabled = [key for key in sections if sections[key].get("enabled", True)]
    if not (enabled or table.get("descriptions")):
        raise UsageError('it has no detectors; add some, or start it with extends = "default"')
    framewise = [key for key in enabled if "frame-detector" in sections[key]]
    segmenters = table.get("segmenter") or role("segmenters")
    return Config(
        name,
        {key: _detector(key, sections) for key in enabled if key not in framewise}
        | _described(table.get("descriptions", {}), sections),
        {key: _frame_detector(key, sections[key]) for key in framewise},
        _part(table, "fusion"),
        [
            _part({"segmenter": spec}, "segmenter")
            for spec in (segmenters if isinstance(segmenters, list) else [segmenters])
        ],
        table.get("draft", False),
    )


def _described(descriptions: Any, sections: dict[str, Any]) -> dict[str, DetectorConfig]:
    """Descriptions are read by the config's first feature that can, or else by a built-in one."""
    _check_table(descriptions, descriptions, "descriptions")
    texts = {event: [t] if isinstance(t, str) else t for event, t in descriptions.items()}
    for event, wordings in texts.items():
        if event.strip().lower() in ("", BACKGROUND):
            raise UsageError(f"a described event needs a name, and {BACKGROUND} stands for none")
        is_list = isinstance(wordings, Sequence) and len(wordings) > 0
        if not (is_list and all(isinstance(text, str) and text.strip() for text in wordings)):
            raise UsageError(f"the description of {event} must be a text, or a list of texts")
    if not texts:
        return {}
    features = [one["feature"] for one in sections.values() if "feature" in one]
    readers = (one for one in features if isinstance(create("feature", one), TextFeature))
    view = ViewConfig(next(readers, role("text feature")), role("text encoder"), role("kernel"))
    return {
        DESCRIPTION: DetectorConfig(
            {DESCRIPTION: view}, role("classifier"), role("combiner"), False, descriptions=texts
        )
    }


def _frame_detector(name: str, section: dict[str, Any]) -> FrameDetectorConfig:
    if others := [key for key in _WINDOW_KEYS if key in section]:
        raise UsageError(f"detectors.{name}: a frame-detector takes a feature, and no {others[0]}")
    return FrameDetectorConfig(_part(section, "feature"), _part(section, "frame-detector"))


def _detector(name: str, sections: dict[str, Any]) -> DetectorConfig:
    section = sections[name]
    classifier = _part(section, "classifier")
    if ("encoder" if "views" in section else "combiner") in section:
        raise UsageError(f"detectors.{name}: an encoder goes with a feature, a combiner with views")
    if "views" not in section:
        views = {name: _view(section)}
    elif not isinstance(section["views"], list) or not section["views"] or "feature" in section:
        raise UsageError(f"detectors.{name} needs either a feature or a list of views")
    else:
        views = {}
        create("classifier", classifier, kernel=role("kernel"))  # it must take a kernel
        for number, entry in enumerate(section["views"], 1):
            if not isinstance(entry, str):
                _check_table(entry, _VIEW_KEYS, f"detectors.{name}.views")
                views[f"{name}.{number}"] = _view(entry)
            elif entry in sections:
                views[entry] = _view(sections[entry])
            else:
                raise unknown_name("detector", entry, sections)
    combiner = _part(section, "combiner")
    return DetectorConfig(
        views, classifier, combiner, "views" in section, section.get("intervals", True)
    )


def _view(section: dict[str, Any]) -> ViewConfig:
    if "feature" not in section:
        raise UsageError("each of a detector's views needs a feature")
    classifier = create("classifier", _part(section, "classifier"))
    kernel = getattr(classifier, "kernel", None) if "classifier" in section else None
    return ViewConfig(
        _part(section, "feature"),
        _part(section, "encoder"),
        _part(section, "kernel", kernel),
    )


def _part(section: dict[str, Any], kind: str, default: Spec | None = None) -> dict[str, Any]:
    default = default or (role(kind) if kind in current().roles else {})
    spec = section.get(kind, default)
    if not isinstance(spec, str | Mapping):
        raise UsageError(f"{kind} must be a name or a table, not {spec!r}")
    spec = {"name": spec} if isinstance(spec, str) else dict(spec)
    if "name" not in spec and default:
        spec["name"] = name_of(default)
    if kind in section:
        create(kind, spec)
    return spec


def _check_table(table: Any, keys: Any, where: str) -> None:
    if not isinstance(table, dict):
        raise UsageError(f"{where} must be a table, not {table!r}")
    for key in table:
        if key not in keys:
            raise unknown_name(f"key in {where},", key, keys)
