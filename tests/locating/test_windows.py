import numpy as np
from locating.footage import regular, write_sound

from medsys.execution.run import Run
from medsys.extraction.sources import open_media
from medsys.extraction.vectors import extract
from medsys.extraction.windows import Windowing, slide


def test_windows_equal_the_same_spans_read_one_by_one(model, tmp_path):
    [view] = model.views(model.detectors)
    with Run(jobs=1) as run:
        [source] = open_media(run, write_sound(tmp_path / "a.wav", 70, regular(5)))
        sliding = slide(run, "", [source], [view], Windowing(0.5, (1, 4, 13)))
        blocks = [block for _, own in sliding for block in own]
        spans_s = np.concatenate([block.spans_s for block in blocks])
        direct = extract(run, "", [(source, tuple(span)) for span in spans_s.tolist()], [view])
    assert len(spans_s) == 140 + 137 + 128
    merged = np.concatenate([block.vectors[view.key] for block in blocks])
    np.testing.assert_allclose(merged, direct.vectors[view.key], rtol=1e-3, atol=1e-4)


def test_changes_equal_the_distance_between_the_spans_on_either_side(model, tmp_path):
    [view] = model.views(model.detectors)
    with Run(jobs=1) as run:
        [source] = open_media(run, write_sound(tmp_path / "a.wav", 70, regular(5)))
        sliding = slide(run, "", [source], [view], Windowing(0.5, (3,), side=2))
        times_s, distances = np.vstack([block.changes for _, own in sliding for block in own]).T
        sides = [(source, (max(t + lag, 0), t + lag + 1)) for lag in (-1, 0) for t in times_s]
        before, after = np.split(extract(run, "", sides, [view]).vectors[view.key], 2)
    assert times_s.tolist() == (np.arange(1, 139) / 2).tolist()
    np.testing.assert_allclose(distances, np.linalg.norm(after - before, axis=1), rtol=1e-2)
