"""The weights folder: files that are made once, by one process, and then need no network."""

import logging
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medsys import runtime
from medsys.errors import MedsysError
from medsys.storage.files import replacing, weights_folder
from medsys_plugins.networks.catalogue import Weights
from medsys_plugins.networks.sessions import check_device, open_session

log = logging.getLogger(__name__)

_TENSORS = "model.safetensors"
_GRAPH_VERSION = 2  # raise it when a builder changes, so that stored graphs are built again


class DownloadError(MedsysError):
    """The hub cannot be reached, or lacks a file."""


def download(weights: Weights, filename: str) -> Path:
    """Return a file of a hub repository, from the hub client's own cache if it is there."""
    from huggingface_hub import hf_hub_download

    from medsys_plugins.networks.failures import explain

    size = f" ({weights.megabytes} MB)" * bool(weights.megabytes and filename == _TENSORS)
    log.info("fetching %s of %s%s, once", filename, weights.repo, size)
    try:
        return Path(hf_hub_download(weights.repo, filename, revision=weights.revision))
    except Exception as error:  # the client raises its own, its HTTP library's and the system's
        raise DownloadError(
            f"cannot download {filename} of {weights.repo}: {explain(error)}\n"
            f"Use --config offline, which needs no weights, or fill {weights_folder()} from a "
            "machine where `medsys cache fetch` has run."
        ) from error


def stored(name: str, write: Callable[[Path], object]) -> Path:
    """Return a file of the weights folder, having `write` make it first if it is absent."""
    path = weights_folder() / name
    if not path.is_file():
        from filelock import FileLock

        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(f".{path.name}.lock")):
                if not path.is_file():
                    with replacing(path) as draft:
                        write(draft)
        except OSError as error:
            raise MedsysError(
                f"cannot write {path}: {error.strerror}; MEDSYS_WEIGHTS chooses another folder"
            ) from error
    return path


@dataclass(frozen=True)
class Network:
    """Published weights, and the module here whose `build` lays them out as an ONNX graph."""

    weights: Weights
    builder: str
    options: tuple[int, ...] = ()
    int8: bool = True  # on the CPU only: CUDA has no kernels for these operators

    def fingerprint(self) -> str:
        return f"{self.weights}, graph {_GRAPH_VERSION}"

    def run(self, **inputs: np.ndarray) -> np.ndarray:
        """Run one item. There is no batch, since its items would share their 8-bit ranges."""
        return open_session(self.path()).run(None, inputs)[0]

    def path(self) -> Path:
        """Return the graph for the run's device, downloading and building it the first time."""
        check_device()
        int8 = self.int8 and runtime.settings.device == "cpu"
        name = "-".join(
            [
                self.weights.repo.partition("/")[2],
                self.weights.revision[:8],
                *map(str, self.options),
                "int8" if int8 else "fp32",
                f"v{_GRAPH_VERSION}.onnx",
            ]
        )
        return stored(name, lambda path: self._build(path, int8))

    def _build(self, path: Path, int8: bool) -> None:
        from safetensors import SafetensorError, safe_open

        from medsys_plugins.networks.graph import Graph

        source = download(self.weights, _TENSORS)
        try:
            with safe_open(source, "numpy") as tensors:
                graph = Graph(tensors.get_tensor, int8)
                pkgutil.resolve_name(f"{__package__}.{self.builder}:build")(graph, *self.options)
        except SafetensorError as error:
            raise MedsysError(f"{source.resolve()} is damaged; delete it: {error}") from error
        graph.save(path)
