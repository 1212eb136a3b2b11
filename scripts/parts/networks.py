"""Compare each built-in network with its publisher's PyTorch implementation, on real inputs.

`--write` renews the publishers' values that tests/networks holds the networks to.
"""

import argparse
import json
import runpy
from pathlib import Path

import numpy as np
from benchmarks import publishers
from benchmarks.networks import describe, photos, sounds

import medsys

ROOT = Path(__file__).parents[2]
TESTS = ROOT / "tests" / "networks"
LEAST_COSINE = {"fp32": 0.99999, "int8": 0.98}


def main(parser: argparse.ArgumentParser) -> int:
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    synthetic = runpy.run_path(str(TESTS / "synthetic.py"))
    bank = medsys.create("feature", "object-bank")
    networks = {
        "dinov2": ({"name": "dinov2"}, publishers.dinov2()),
        "siglip": ({"name": "siglip"}, publishers.siglip()[0]),
        "object-bank": ({"name": "object-bank"}, publishers.object_bank(bank.window)),
        "whisper-tiny": ({"name": "whisper", "model": "tiny"}, publishers.whisper("tiny")),
        "whisper-base": ({"name": "whisper", "model": "base"}, publishers.whisper("base")),
    }

    published, agree = {}, True
    for name, (spec, publisher) in networks.items():
        if spec["name"] == "whisper":
            real, made = sounds(arguments.data, 20), synthetic["sound"]()
        else:
            size = medsys.create("feature", spec).need.size
            real, made = photos(arguments.data, 20, size), synthetic["picture"](size)
        published[name] = synthetic["kept"](publisher(made)).astype(float).round(5).tolist()
        expected = publisher(real)
        for precision in LEAST_COSINE:
            found = describe(medsys.create("feature", spec, int8=precision == "int8"), real)
            lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
            cosines = np.vecdot(found, expected) / lengths
            agree &= cosines.min() >= LEAST_COSINE[precision]
            print(
                f"{name:13} {precision}  cosine: mean {cosines.mean():.5f}, least "
                f"{cosines.min():.5f}; largest difference {np.abs(found - expected).max():.1e}"
            )
    if arguments.write:
        lines = [f"  {json.dumps(name)}: {json.dumps(row)}" for name, row in published.items()]
        (TESTS / "published.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return 0 if agree else 1
