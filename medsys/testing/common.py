"""What holds for every kind of part."""

import json

from medsys import registry
from medsys.contracts.encoders import Encoder
from medsys.contracts.features import Feature, Lookup
from medsys.contracts.frame_detectors import FrameDetector
from medsys.contracts.importers import Importer
from medsys.contracts.kernels import Combiner, Kernel
from medsys.contracts.segmenters import Segmenter
from medsys.storage.state import copy_through_state
from medsys.testing.subject import BreachError, Subject, require

_BASES: dict[str, tuple[type, ...]] = {
    "feature": (Feature, Lookup),
    "encoder": (Encoder,),
    "kernel": (Kernel,),
    "combiner": (Combiner,),
    "frame-detector": (FrameDetector,),
    "segmenter": (Segmenter,),
    "importer": (Importer,),
}


def is_of_its_kind(subject: Subject) -> None:
    part = subject.new()
    if bases := _BASES.get(subject.kind):
        base = bases[0]
        require(isinstance(part, bases), f"derive it from {base.__module__}.{base.__name__}")
        return
    methods = ["transform"] if subject.kind == "normaliser" else ["decision_function"]
    if subject.kind != "normaliser" and not getattr(part, "multi_event", False):
        methods.append("predict_proba")
    require(
        hasattr(part, "fit") and any(hasattr(part, method) for method in methods),
        f"give it the methods fit and {' or '.join(methods)}",
    )


def stores_its_parameters(subject: Subject) -> None:
    part = subject.new()
    for name in registry.defaults(type(part)):
        require(hasattr(part, name), f"the constructor must store {name} as self.{name}")
        try:
            json.dumps(getattr(part, name))
        except TypeError:
            raise BreachError(f"the parameter {name} must be a JSON value") from None
    before, after = (
        json.dumps(registry.parameters(one)) for one in (part, copy_through_state(part))
    )
    require(before == after, "the constructor must store its parameters unchanged")


def has_a_whole_version(subject: Subject) -> None:
    version = getattr(subject.new(), "version", 1)
    require(isinstance(version, int) and version > 0, "version must be a whole number from 1")


CHECKS = (stores_its_parameters, has_a_whole_version)
