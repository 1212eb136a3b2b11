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
    from medsys.contracts.importers import Importer as Importer
    from medsys.contracts.kernels import Kernel as Kernel
    from medsys.data.annotations import import_annotations as import_annotations
    from medsys.errors import MedsysError as MedsysError
    from medsys.evaluating.evaluation import evaluate as evaluate
    from medsys.fusing.tasks import apply_fusion as apply_fusion
    from medsys.fusing.tasks import compare_on_table as compare_on_table
    from medsys.fusing.tasks import train_fusion as train_fusion
    from medsys.locating.occurrences import Occurrences as Occurrences
    from medsys.locating.occurrences import locate as locate
    from medsys.pipeline.detection import detect as detect
    from medsys.pipeline.features import features as features
    from medsys.pipeline.model import Model as Model
    from medsys.pipeline.model import load as load
    from medsys.pipeline.training import train as train
    from medsys.registry import create as create
    from medsys.registry import hookimpl as hookimpl
    from medsys.registry import use_plugin as use_plugin
    from medsys.report import write_report as write_report
    from medsys.review.server import serve as serve
    from medsys.scoring.detections import score_detections as score_detections
    from medsys.scoring.nist import score_nist as score_nist
    from medsys.searching.indexing import index as index
    from medsys.searching.querying import search as search

# Names load on first use, so that `medsys --help` imports no numerical library.
_EXPORTS = {
    "contracts.encoders": ["Encoder"],
    "contracts.estimators": ["Classifier", "Fusion"],
    "contracts.features": ["Descriptors", "Feature", "FrameNeed", "Frames", "Sound", "SoundNeed"],
    "contracts.kernels": ["Kernel"],
    "errors": ["MedsysError"],
    "evaluating.evaluation": ["evaluate"],
    "locating.occurrences": ["Occurrences", "locate"],
    "pipeline.detection": ["detect"],
    "pipeline.features": ["features"],
    "pipeline.model": ["Model", "load"],
    "pipeline.training": ["train"],
    "contracts.importers": ["Importer"],
    "data.annotations": ["import_annotations"],
    "fusing.tasks": ["apply_fusion", "compare_on_table", "train_fusion"],
    "scoring.detections": ["score_detections"],
    "scoring.nist": ["score_nist"],
    "report": ["write_report"],
    "searching.indexing": ["index"],
    "searching.querying": ["search"],
    "review.server": ["serve"],
    "registry": ["create", "hookimpl", "use_plugin"],
}
__all__ = [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"medsys.{module}"), name)
    raise AttributeError(f"module 'medsys' has no attribute {name!r}")
