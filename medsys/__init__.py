"""Detect events in video, sound and photos by fusing what is seen and heard."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from medsys.contracts.encoders import Encoder as Encoder
    from medsys.contracts.estimators import Classifier as Classifier
    from medsys.contracts.estimators import Fusion as Fusion
    from medsys.contracts.features import Descriptors as Descriptors
    from medsys.contracts.features import Feature as Feature
    from medsys.contracts.features import FrameNeed as FrameNeed
    from medsys.contracts.features import Frames as Frames
    from medsys.contracts.features import Sound as Sound
    from medsys.contracts.features import SoundNeed as SoundNeed
    from medsys.contracts.kernels import Kernel as Kernel
    from medsys.errors import MedsysError as MedsysError
    from medsys.registry import create as create
    from medsys.registry import hookimpl as hookimpl
    from medsys.registry import use_plugin as use_plugin

# Names load on first use, so that `medsys --help` imports no numerical library.
_EXPORTS = {
    "contracts.encoders": ["Encoder"],
    "contracts.estimators": ["Classifier", "Fusion"],
    "contracts.features": ["Descriptors", "Feature", "FrameNeed", "Frames", "Sound", "SoundNeed"],
    "contracts.kernels": ["Kernel"],
    "errors": ["MedsysError"],
    "registry": ["create", "hookimpl", "use_plugin"],
}
__all__ = [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"medsys.{module}"), name)
    raise AttributeError(f"module 'medsys' has no attribute {name!r}")
