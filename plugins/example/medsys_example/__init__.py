"""Registers the parts by name, so that each module is imported only when it is used."""

import medsys
from medsys.registry import Registry


@medsys.hookimpl
def medsys_register(registry: Registry) -> None:
    registry.add("feature", "loudness", "medsys_example.loudness:Loudness")
    registry.add("classifier", "centroid", "medsys_example.centroid:Centroid")
    registry.add("fusion", "median", "medsys_example.median:Median")
