"""Finds plugins and builds parts from their names and parameters."""

import copy
import hashlib
import inspect
import logging
import pkgutil
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any, get_type_hints

import pluggy

from medsys.errors import MedsysError, UsageError, unknown_name

KINDS = (
    "feature", "encoder", "kernel", "combiner", "classifier", "frame-detector", "normaliser",
    "fusion", "segmenter", "importer",
)  # fmt: skip

Spec = str | Mapping[str, Any]
"""A part's name, or a mapping of `name` and parameters."""

BUILT_IN, BY_HAND = "medsys", "this program"
"""The origins of parts that come from neither a plugin file nor another package."""

_FILE_PREFIX = "medsys_plugin_"

hookimpl = pluggy.HookimplMarker("medsys")
log = logging.getLogger(__name__)


class PluginImportError(MedsysError):
    """A plugin's code does not run. Whatever does not need its parts can go on."""


class _Hooks:
    @pluggy.HookspecMarker("medsys")
    def medsys_register(self, registry: "Registry") -> None:
        """Announce parts with `registry.add(kind, name, cls)`."""


@dataclass(frozen=True)
class Entry:
    target: type | str
    origin: str


class Registry:
    """Every known part, by kind and name."""

    def __init__(self) -> None:
        self.entries: dict[str, dict[str, Entry]] = {kind: {} for kind in KINDS}
        self.sources: dict[str, str] = {}  # plugin files, which tasks carry to workers
        self.failures: dict[str, str] = {}  # why each plugin that did not load failed
        self.roles: dict[str, Any] = {}  # what stands in wherever a config names no part
        self._origin = BY_HAND

    def add(self, kind: str, name: str, target: type | str) -> None:
        """Register a class, or a "module:Class" that is imported when first used."""
        if kind not in KINDS:
            raise unknown_name("kind of plugin", kind, KINDS)
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w.+-]*", name)) or name == "all":
            raise MedsysError(f"{name!r} cannot name a {kind}; use a word such as my-{kind}")
        if not isinstance(target, type | str):
            raise MedsysError(f'{kind} {name!r}: register a class or "module:Class", not an object')
        if taken := self.entries[kind].get(name):
            raise MedsysError(f"{kind} {name!r} comes from both {taken.origin} and {self._origin}")
        self.entries[kind][name] = Entry(target, self._origin)

    def add_module(self, module: object, origin: str) -> None:
        """Run one plugin's hook. If that fails, none of its parts stays registered."""
        manager = pluggy.PluginManager("medsys")
        manager.add_hookspecs(_Hooks)
        manager.register(module)
        manager.check_pending()
        if not manager.hook.medsys_register.get_hookimpls():
            raise MedsysError("it has no function medsys_register marked with @medsys.hookimpl")
        before = {kind: dict(entries) for kind, entries in self.entries.items()}
        self._origin = origin
        try:
            manager.hook.medsys_register(registry=self)
        except BaseException:
            self.entries = before
            raise
        finally:
            self._origin = BY_HAND

    def add_source(self, filename: str, source: str) -> None:
        """Run a single-file plugin, unless this very source has been run."""
        if self.sources.get(filename) == source:
            return
        self.sources.pop(filename, None)
        self.failures.pop(filename, None)
        for entries in self.entries.values():
            for name in [name for name, entry in entries.items() if entry.origin == filename]:
                del entries[name]
        # The name holds the source's hash, so editing the file outdates what it cached.
        module = ModuleType(_FILE_PREFIX + hashlib.sha256(source.encode()).hexdigest()[:16])
        module.__file__ = filename
        sys.modules[module.__name__] = module
        try:
            exec(compile(source, filename, "exec"), module.__dict__)
        except (Exception, SystemExit) as error:
            raise PluginImportError(self.note_failure(filename, error)) from error
        try:
            self.add_module(module, filename)
        except Exception as error:
            raise MedsysError(self.note_failure(filename, error)) from error
        self.sources[filename] = source

    def note_failure(self, origin: str, error: BaseException) -> str:
        """Remember that a plugin did not load, and return the message that says so."""
        lines = [at.lineno for at in extract_tb(error.__traceback__) if at.filename == origin]
        place = f" at line {lines[-1]}" if lines else ""
        self.failures[origin] = f"plugin {origin} failed to load{place}: {_cause(error)}"
        return self.failures[origin]

    def names(self, kind: str) -> list[str]:
        return list(self.entries[kind])

    def load(self, kind: str, name: str) -> type:
        if kind not in KINDS:
            raise unknown_name("kind of plugin", kind, KINDS)
        if name not in self.entries[kind]:
            hint = f" (or is it in {' or '.join(self.failures)}, which failed to load?)"
            raise UsageError(
                f"{unknown_name(kind, name, self.entries[kind])}{hint if self.failures else ''}"
            )
        entry = self.entries[kind][name]
        if not isinstance(entry.target, str):
            return entry.target
        try:
            return pkgutil.resolve_name(entry.target)
        except (Exception, SystemExit) as error:
            raise PluginImportError(
                f"{kind} {name!r} from {entry.origin} failed to import: {_cause(error)}"
            ) from error

    def identify(self, part: object) -> tuple[str, str] | None:
        """Return the kind and name under which a part's class is registered."""
        return self.identify_class(type(part))

    def identify_class(self, cls: type) -> tuple[str, str] | None:
        for kind, entries in self.entries.items():
            for name, entry in entries.items():
                if entry.target is cls or (
                    isinstance(entry.target, str)
                    and entry.target.endswith(f":{cls.__qualname__}")
                    and self.load(kind, name) is cls
                ):
                    return kind, name
        return None


@cache
def current() -> Registry:
    """Return this process's registry, which starts with the installed plugins."""
    registry = Registry()
    for point in sorted(entry_points(group="medsys"), key=lambda point: point.name != "builtin"):
        origin = point.dist.name if point.dist else point.name
        try:
            registry.add_module(point.load(), origin)
        except (Exception, SystemExit) as error:
            log.warning("%s", registry.note_failure(origin, error))
    return registry


def use_plugin(path: str | Path) -> None:
    """Load a single-file plugin into this process and the workers that it starts.

    Args:
        path: A Python file with a function `medsys_register`.

    Raises:
        MedsysError: The file does not run, or registers a name that is taken.

    Examples:
        >>> _ = Path("none.py").write_text("x = 1")
        >>> medsys.use_plugin("none.py")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        medsys.errors.MedsysError: ... no function medsys_register ...
    """
    path = Path(path).expanduser().resolve()
    try:
        source = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise MedsysError(f"plugin {path}: not a Python file in UTF-8") from None
    current().add_source(str(path), source)


@cache
def code_key(cls: type) -> str:
    """Identify the code of a part, so that editing an outside plugin outdates what it cached."""
    found = current().identify_class(cls)
    if found and current().entries[found[0]][found[1]].origin == BUILT_IN:
        return cls.__module__  # built-ins raise their `version` instead
    hashes = []
    for name in dict.fromkeys(base.__module__ for base in cls.__mro__):
        file = getattr(sys.modules.get(name), "__file__", None)
        # A plugin file's hash is in its name, and the file may have changed since it was run.
        if file and not name.startswith((_FILE_PREFIX, "medsys.")) and Path(file).is_file():
            name += hashlib.sha256(Path(file).read_bytes()).hexdigest()
        hashes.append(name)
    return " ".join(hashes)


def role(name: str) -> Any:
    """Return the spec of the part that plays a role, such as the default "fusion"."""
    return copy.deepcopy(current().roles[name])


def name_of(spec: Spec) -> str:
    return spec if isinstance(spec, str) else spec["name"]


def defaults(cls: type) -> dict[str, Any]:
    """Return a part's parameters with their defaults (`inspect.Parameter.empty` if required)."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def parameters(part: object) -> dict[str, Any]:
    return {name: getattr(part, name) for name in defaults(type(part))}


def create(kind: str, spec: Spec, /, **settings: Any) -> Any:
    """Build a part, checking its parameters' names and types.

    A parameter named after a kind, such as `kernel`, holds a spec and is checked too.

    Args:
        kind: Such as "feature", "classifier" or "fusion".
        spec: The part's name, or a mapping of `name` and parameters.
        **settings: More parameters.

    Raises:
        UsageError: A name is unknown, or a value is out of its range.

    Examples:
        >>> medsys.create("fusion", "mean", normaliser="rank")
        MeanFusion(normaliser='rank')
    """
    settings = {**({"name": spec} if isinstance(spec, str) else spec), **settings}
    name = settings.pop("name", None)
    if not isinstance(name, str):
        raise UsageError(f"a {kind} needs a name, one of: {', '.join(current().names(kind))}")
    cls = current().load(kind, name)
    known = defaults(cls)
    for key, value in settings.items():
        if key not in known:
            raise unknown_name(f"parameter of {kind} {name},", key, known)
        if key in KINDS and key in _annotations(cls) and isinstance(value, str | Mapping):
            create(key, value)
        elif key in KINDS and isinstance(value, Mapping) and list(value) == ["name"]:
            settings[key] = value["name"]  # a plain word that a config took for a part, as in SVC
        elif value is not known[key]:
            settings[key] = _checked(cls, key, value, f"{kind} {name}")
    for key, default in known.items():
        if default is inspect.Parameter.empty and key not in settings:
            raise UsageError(f"{kind} {name} needs the parameter {key!r}")
    return cls(**settings)


def create_seeded(kind: str, spec: Spec, seed: int) -> Any:
    """Build a part whose `random_state`, unless the spec sets it, is the run's seed."""
    part = create(kind, spec)
    if "random_state" in defaults(type(part)) and (
        isinstance(spec, str) or "random_state" not in spec
    ):
        part.random_state = seed
    return part


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, MedsysError) else f"{type(error).__name__}: {error}"


@cache
def _annotations(cls: type) -> dict[str, Any]:
    return get_type_hints(cls.__init__, include_extras=True)  # type: ignore[misc]


@cache
def _validator(cls: type, key: str) -> Any:
    import pydantic

    wrapped: Any = tuple[_annotations(cls).get(key, Any)]  # type: ignore[misc]
    return pydantic.TypeAdapter(wrapped, config={"arbitrary_types_allowed": True})


def _checked(cls: type, key: str, value: Any, owner: str) -> Any:
    import pydantic

    try:
        return _validator(cls, key).validate_python((value,))[0]
    except pydantic.ValidationError as error:
        cause = error.errors()[0]["msg"].replace("Input", "it", 1)
        raise UsageError(f"{owner}: {key} cannot be {value!r}: {cause}") from None
