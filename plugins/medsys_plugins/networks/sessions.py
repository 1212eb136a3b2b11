"""One onnxruntime session per graph and process, on the run's device and threads."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from medsys import runtime
from medsys.errors import MedsysError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_NO_CUDA = (
    "--device cuda needs an NVIDIA GPU with its CUDA libraries, and the package onnxruntime-gpu "
    "in place of onnxruntime"
)


def check_device() -> None:
    if runtime.settings.device == "cuda":
        import onnxruntime

        if _PROVIDERS["cuda"] not in onnxruntime.get_available_providers():
            raise MedsysError(_NO_CUDA)


def version_of(path: Path) -> tuple[int, int]:
    """Return what changes when a file is rewritten, for use in a cache's key."""
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def open_session(path: Path) -> "InferenceSession":
    return _open(path, version_of(path), runtime.settings.device, runtime.settings.threads)


@lru_cache(maxsize=8)
def _open(path: Path, version: tuple[int, int], device: str, threads: int) -> "InferenceSession":
    import onnxruntime

    check_device()
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors arrive as exceptions
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    provider = _PROVIDERS[device]
    try:
        session = onnxruntime.InferenceSession(path, options, [provider], enable_fallback=False)
    except Exception as error:  # onnxruntime's exceptions share no narrower base
        raise MedsysError(f"cannot load the network {path}: {error}") from error
    if provider not in session.get_providers():  # a provider that fails to start is only logged
        raise MedsysError(_NO_CUDA)
    return session
