"""`medsys cache`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

from medsys.cli import options as o

if TYPE_CHECKING:
    from medsys.storage.cache import Cache

app = Typer(help="Look after cached features and downloaded weights.", no_args_is_help=True)


@app.command()
def info(cache: o.CacheFolder = None) -> None:
    """Show where features and weights are kept, and their size."""
    from medsys.storage.files import weights_folder

    store = _open(cache)
    sizes = [status.st_size for status in store.files().values()]
    weights = sum(path.stat().st_size for path in weights_folder().rglob("*") if path.is_file())
    print(f"features: {store.folder}")
    print(f"  {len(sizes):,} entries, {_size(sum(sizes))} of at most {_size(store.limit_bytes)}")
    print(f"weights: {weights_folder()}\n  {_size(weights)}")


@app.command()
def clear(cache: o.CacheFolder = None) -> None:
    """Delete the cached features. Weights, and files that medsys did not write, stay."""
    print(f"Freed {_size(_open(cache).clear())}.")


@app.command()
def fetch(
    preset: Annotated[str, Argument(help="A preset or a TOML file.")] = "default",
    device: o.Device = o.DeviceName.cpu,
    plugin: o.Plugins = None,
    quiet: o.Quiet = False,
) -> None:
    """Download a configuration's weights now, for use without a network."""
    o.start(quiet, plugin)
    from medsys.extraction.views import fetch_weights

    print(f"Ready for use without a network; weights are in {fetch_weights(preset, device)}")


def _open(folder: Path | None) -> "Cache":
    from medsys.storage.cache import Cache

    return Cache(folder) if folder else Cache()


def _size(count: float) -> str:
    return f"{count / 2**20:,.1f} MB"
