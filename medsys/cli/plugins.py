"""`medsys plugins`."""

import inspect
import json
import textwrap
from typing import Annotated, Any

from typer import Argument, Option

from medsys.cli import options as o
from medsys.errors import MedsysError, UsageError, unknown_name


def plugins(
    kind: Annotated[str | None, Argument(help="Show only this kind, such as feature.")] = None,
    check: Annotated[
        bool, Option("--check", help="Test the contract of each part that is not built in.")
    ] = False,
    as_json: o.Json = False,
    plugin: o.Plugins = None,
) -> None:
    """List every plugin with its origin, parameters and defaults."""
    o.start(False, plugin)
    from medsys.registry import KINDS, current

    if kind and kind not in KINDS:
        raise unknown_name("kind of plugin", kind, KINDS)
    kinds = [kind] if kind else list(KINDS)
    if check:
        if as_json:
            raise UsageError("--check prints text, so it does not go with --json")
        _check(kinds)
        return
    listing = {one: {name: _describe(one, name) for name in current().names(one)} for one in kinds}
    if as_json:
        print(json.dumps(listing, indent=2, default=repr))
        return
    for one, parts in listing.items():
        print(f"{one}:")
        for name, facts in parts.items():
            print(f"  {name} ({facts['origin']})")
            settings = [f"{key} (required)" for key in facts["required"]] + [
                f"{key}={json.dumps(value, default=repr, separators=(',', ':'))}"
                for key, value in facts["defaults"].items()
            ]
            for text in (facts["summary"], "  ".join(settings)):
                for line in textwrap.wrap(text, 74, break_on_hyphens=False):
                    print(f"      {line}")
        print()


def _check(kinds: list[str]) -> None:
    from medsys.registry import BUILT_IN, current
    from medsys.testing import check_plugin

    parts = [
        (kind, name)
        for kind in kinds
        for name, entry in current().entries[kind].items()
        if entry.origin != BUILT_IN
    ]
    failed = list(current().failures)
    if not parts and not failed:
        raise UsageError("there is nothing to check; install a plugin, or give --plugin FILE.py")
    for kind, name in parts:
        try:
            print(f"{kind} {name} passes {len(check_plugin(kind, name))} checks")
        except UsageError as error:
            print(f"{kind} {name} was not checked; use medsys.testing.check_plugin: {error}")
        except MedsysError as error:
            print(error)
            failed.append(f"{kind} {name}")
    if failed:
        raise MedsysError(f"mend {', '.join(failed)}")


def _describe(kind: str, name: str) -> dict[str, Any]:
    from medsys.registry import current, defaults

    try:
        cls = current().load(kind, name)
        summary, parameters = (inspect.getdoc(cls) or "").partition("\n")[0], defaults(cls)
    except MedsysError as error:
        summary, parameters = f"error: {error}", {}
    required = [key for key, value in parameters.items() if value is inspect.Parameter.empty]
    return {
        "origin": current().entries[kind][name].origin,
        "summary": summary,
        "required": required,
        "defaults": {key: value for key, value in parameters.items() if key not in required},
    }
