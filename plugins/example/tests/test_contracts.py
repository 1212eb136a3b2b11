from medsys.testing import check_plugin


def test_the_parts_keep_their_contracts():
    check_plugin("feature", "loudness", {"window_samples": 160})
    check_plugin("classifier", "centroid")
    check_plugin("fusion", "median")
