"""One onnxruntime session per graph and process, on the run's device."""

import os
import sys
from contextlib import redirect_stdout
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from medsys import runtime
from medsys.errors import MedsysError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# onnxruntime reports to Microsoft as it starts, before its API can turn that off.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_CPU_BUILD = (
    "--device cuda needs onnxruntime-gpu in place of onnxruntime: install medsys's extra `cuda`, "
    "then run `pip install --force-reinstall --no-deps onnxruntime-gpu`"
)
_NO_GPU = "--device cuda: CUDA did not start; it needs an NVIDIA GPU and a recent driver"


def check_device() -> None:
    if runtime.settings.device == "cuda":
        import onnxruntime

        if _PROVIDERS["cuda"] not in onnxruntime.get_available_providers():
            raise MedsysError(_CPU_BUILD)


def version_of(path: Path) -> tuple[int, int]:
    """Return what changes when a file is rewritten, for use in a cache's key."""
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def open_session(path: Path) -> "InferenceSession":
    return _open(path, version_of(path), runtime.settings.device)


@lru_cache(maxsize=8)
def _open(path: Path, version: tuple[int, int], device: str) -> "InferenceSession":
    import onnxruntime

    check_device()
    onnxruntime.disable_telemetry_events()  # for a program that imported it before medsys
    if device == "cuda":
        with redirect_stdout(sys.stderr):  # it prints its warnings where results go
            onnxruntime.preload_dlls()  # pip puts CUDA's libraries outside the loader's path
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each core has a worker of its own
    options.log_severity_level = 4  # errors arrive as exceptions
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    provider = _PROVIDERS[device]
    try:
        session = onnxruntime.InferenceSession(path, options, [provider], enable_fallback=False)
    except Exception as error:  # onnxruntime's exceptions share no narrower base
        raise MedsysError(f"cannot load the network {path}: {error}") from error
    if provider not in session.get_providers():  # a provider that fails to start is only logged
        raise MedsysError(_NO_GPU)
    return session
