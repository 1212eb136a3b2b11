"""What a release has written must open in every later one, and score as it did."""

import json

import numpy as np
import pytest
from formats.stored import HERE, fusion_results, model_results

import medsys
from medsys.fusing.fuser import Fuser
from medsys.storage.archive import FORMAT_VERSION

pytestmark = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


def expected(version, kind):
    return json.loads((HERE / f"format-{version}.json").read_text())[kind]


def test_a_stored_model_keeps_its_scores(version, tmp_path):
    results = model_results(medsys.load(HERE / f"format-{version}.medsys"), tmp_path)
    # Another processor's rounding can send a descriptor to a neighbouring word.
    np.testing.assert_allclose(results, expected(version, "model"), atol=0.02)


def test_a_stored_fusion_keeps_its_scores(version):
    results = fusion_results(Fuser.load(HERE / f"format-{version}.fusion"))
    np.testing.assert_allclose(results, expected(version, "fusion"), atol=1e-9)
