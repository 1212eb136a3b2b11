"""Finds plugins and builds parts from their names and parameters."""

import hashlib
import inspect
import logging
import pkgutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, get_type_hints

import pluggy

from medsys.errors import MedsysError, UsageError, unknown_name

KINDS = (
    "feature", "encoder", "kernel", "combiner", "classifier", "normaliser", "fusion", "importer"
)  # fmt: skip

Spec = str | Mapping[str, Any]
"""A part's name, or a mapping of `name` and parameters."""

hookimpl = pluggy.HookimplMarker("medsys")
log = logging.getLogger(__name__)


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
        self._origin = "this program"

    def add(self, kind: str, name: str, target: type | str) -> None:
        """Register a class, or a "module:Class" that is imported when first used."""
        if kind not in KINDS:
            raise unknown_name("kind of plugin", kind, KINDS)
        if taken := self.entries[kind].get(name):
            raise MedsysError(f"{kind} {name!r} comes from both {taken.origin} and {self._origin}")
        self.entries[kind][name] = Entry(target, self._origin)

    def add_module(self, module: object, origin: str) -> None:
        """Run one plugin's hook. A manager of its own keeps its faults from the others."""
        manager = pluggy.PluginManager("medsys")
        manager.add_hookspecs(_Hooks)
        manager.register(module)
        manager.check_pending()
        if not manager.hook.medsys_register.get_hookimpls():
            raise MedsysError("it has no function medsys_register marked with @medsys.hookimpl")
        self._origin = origin
        try:
            manager.hook.medsys_register(registry=self)
        finally:
            self._origin = "this program"

    def add_source(self, filename: str, source: str) -> None:
        """Run a single-file plugin, unless this very source has been run."""
        if self.sources.get(filename) == source:
            return
        for entries in self.entries.values():
            for name in [name for name, entry in entries.items() if entry.origin == filename]:
                del entries[name]
        # The name holds the source's hash, so editing the file outdates what it cached.
        module = ModuleType(f"medsys_plugin_{hashlib.sha256(source.encode()).hexdigest()[:16]}")
        module.__file__ = filename
        sys.modules[module.__name__] = module
        try:
            exec(compile(source, filename, "exec"), module.__dict__)
            self.add_module(module, filename)
        except Exception as error:
            raise MedsysError(f"plugin {filename} failed to load: {error}") from error
        self.sources[filename] = source

    def names(self, kind: str) -> list[str]:
        return list(self.entries[kind])

    def load(self, kind: str, name: str) -> type:
        if kind not in KINDS:
            raise unknown_name("kind of plugin", kind, KINDS)
        if name not in self.entries[kind]:
            raise unknown_name(kind, name, self.entries[kind])
        entry = self.entries[kind][name]
        if not isinstance(entry.target, str):
            return entry.target
        try:
            return pkgutil.resolve_name(entry.target)
        except Exception as error:
            raise MedsysError(
                f"{kind} {name!r} from {entry.origin} failed to import: {error}"
            ) from error

    def identify(self, part: object) -> tuple[str, str] | None:
        """Return the kind and name under which a part's class is registered."""
        cls = type(part)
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
        except Exception as error:
            log.warning("plugin %s failed to load: %s", origin, error)
    return registry


def use_plugin(path: str | Path) -> None:
    """Load a single-file plugin into this process and the workers that it starts."""
    path = Path(path).absolute()
    current().add_source(str(path), path.read_text(encoding="utf-8-sig"))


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


@cache
def _annotations(cls: type) -> dict[str, Any]:
    return get_type_hints(cls.__init__, include_extras=True)  # type: ignore[misc]


@cache
def _validator(cls: type, key: str) -> Any:
    import pydantic

    wrapped = tuple[_annotations(cls).get(key, Any)]  # type: ignore[misc,valid-type]
    return pydantic.TypeAdapter(wrapped, config={"arbitrary_types_allowed": True})


def _checked(cls: type, key: str, value: Any, owner: str) -> Any:
    import pydantic

    try:
        return _validator(cls, key).validate_python((value,))[0]
    except pydantic.ValidationError as error:
        cause = error.errors()[0]["msg"].replace("Input", "it", 1)
        raise UsageError(f"{owner}: {key} cannot be {value!r}: {cause}") from None
