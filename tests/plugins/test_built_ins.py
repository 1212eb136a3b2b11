"""Every built-in part keeps the contract that outside ones are held to."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from medsys import registry
from medsys.testing import check_plugin
from medsys_plugins.networks.graph import Graph
from medsys_plugins.networks.store import DownloadError

PARTS = [
    (kind, name)
    for kind, entries in registry.current().entries.items()
    for name, entry in entries.items()
    if entry.origin == registry.BUILT_IN
]
SAMPLES = Path(__file__).parents[1] / "importers" / "samples"
ANNOTATIONS = {
    "audacity": "dawn.txt",
    "raven": "sequence.selections.txt",
    "elan": "talk.eaf",
    "boris": "pen.boris",
    "label-studio": "studio.json",
    "cvat": "cvat.xml",
    "rttm": "turns.rttm",
    "dcase": "events.tsv",
    "onsets": "dusk.onsets",
}


def inputs(kind, name, folder):
    """Return the parameters and the example of a part; small ones where defaults are costly."""
    match kind, name:
        case "importer", _:
            return {}, SAMPLES / ANNOTATIONS[name]
        case "feature", "precomputed" | "matrix-row":
            (folder / "rows.csv").write_text("path,x,y\na.wav,1,2\nb.wav,3,4\n")
            return {"file": str(folder / "rows.csv")}, folder / "b.wav"
        case "feature", "onnx":
            graph = Graph({}.__getitem__, int8=False)
            graph.output(graph.op("Identity", graph.input("x", np.float32, [1, 3, 8, 8])))
            graph.save(folder / "model.onnx")
            return {"file": str(folder / "model.onnx"), "size": 8}, None
        case "feature", "dinov2" | "object-bank":
            return {"size": 112}, None
        case "feature", "siglip":
            return {"every_s": 10.0}, None
        case "feature", "whisper":
            return {"model": "tiny"}, None
        case "kernel", "matrix":
            points = np.random.default_rng(0).random((20, 3))
            np.save(folder / "distances.npy", cdist(points, points))
            return {"file": str(folder / "distances.npy")}, np.arange(20)[:, None]
        case "frame-detector", _:
            return {"channels": 16, "updates": 100}, None
        case "fusion", "calibration-paper":
            return {"bins": 10, "c": 1.0}, None
        case "kernel", "combined":
            return {"kernels": ["rbf", "linear"], "widths": [4, 8]}, None
    return {}, None


@pytest.mark.parametrize(("kind", "name"), PARTS)
def test_a_built_in_keeps_its_contract(kind, name, tmp_path):
    parameters, example = inputs(kind, name, tmp_path)
    try:
        getattr(registry.create(kind, name, **parameters), "prepare", lambda: None)()
    except DownloadError as error:
        pytest.skip(str(error))
    assert check_plugin(kind, name, parameters, example=example)
