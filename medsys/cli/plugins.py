"""`medsys plugins`."""

import inspect
import json
import textwrap
from typing import Annotated, Any

from typer import Argument

from medsys.cli import options as o
from medsys.errors import MedsysError, unknown_name


def plugins(
    kind: Annotated[str | None, Argument(help="Show only this kind, such as feature.")] = None,
    as_json: o.Json = False,
    plugin: o.Plugins = None,
) -> None:
    """List every plugin with its origin, parameters and defaults."""
    o.start(False, plugin)
    from medsys.registry import KINDS, current

    if kind and kind not in KINDS:
        raise unknown_name("kind of plugin", kind, KINDS)
    listing = {
        one: {name: _describe(one, name) for name in current().names(one)}
        for one in ([kind] if kind else KINDS)
    }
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
