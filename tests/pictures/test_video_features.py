import numpy as np
import pytest
from pictures import references
from pictures.scenes import clip, texture

from medsys.contracts.features import Frames
from medsys.registry import create
from medsys_plugins.features.hog3d import NORMALS
from medsys_plugins.features.motion import KINEMATICS, SPEED_UNIT
from medsys_plugins.features.shots import shots

NAMES = ["hog3d", "motion"]
TEN_A_SECOND = np.arange(7) / 10


def describe(name, chunk, **settings):
    return create("feature", name, **settings).describe(chunk)


def typical(chunk):
    """Return the speed, change of speed, and straightness (0 to 1) in the square's middle."""
    first = describe("motion", chunk).between(0, 0.1)
    values = np.median(first.values[(abs(first.positions - 0.46) < 0.08).all(axis=1)], axis=0)
    return SPEED_UNIT * np.expm1(values[2]), SPEED_UNIT * np.expm1(values[8]), values[13] / 2


@pytest.mark.parametrize("name", NAMES)
def test_one_frame_has_no_motion(name):
    assert describe(name, clip([0])) is None


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 1), (33, 47), (40, 640), (640, 40)])
def test_any_shape_and_content_gives_finite_descriptors(name, shape):
    noise = np.random.default_rng(0).integers(256, size=(3, *shape), dtype=np.uint8)
    cut = np.stack([noise[0] * 0, noise[0] * 0 + 255, noise[0]])
    for video in [noise, noise * 0, cut]:
        described = describe(name, Frames(video, np.array([0, 0.099, 0.1]), 0, 10))
        assert described.values.dtype == np.float32
        assert len(described) == len(described.times_s) == len(described.positions) > 0
        assert np.isfinite(described.values).all()
        assert ((described.positions > 0) & (described.positions < 1)).all()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("gap_s", [0.1, 0.12, 1.0])
def test_every_half_second_is_described_at_any_frame_rate(name, gap_s):
    times_s = 10.03 + np.arange(0, 3.1, gap_s)
    video = np.stack([texture(32, 32, seed=seed) for seed in range(len(times_s))])
    described = describe(name, Frames(video, times_s, 10, 12))
    assert (np.diff(described.times_s) >= 0).all()
    assert set(described.times_s // 0.5 / 2) == {10, 10.5, 11, 11.5}


@pytest.mark.parametrize("name", NAMES)
def test_chunks_with_their_context_equal_one_long_chunk(name):
    times_s = np.arange(25) / 10
    video = clip(times_s, thing=lambda t: (0.1 * np.sin(4 * t), 0), size=64).pixels
    feature = create("feature", name)
    parts = []
    for start_s in (0, 1):
        rows = (times_s >= start_s) & (times_s < start_s + 1 + feature.need.context_s)
        parts.append(
            feature.describe(Frames(video[rows], times_s[rows], start_s, start_s + 1)).values
        )
    whole = feature.describe(Frames(video, times_s, 0, 2))
    np.testing.assert_allclose(np.concatenate(parts), whole.values, atol=1e-6)


def test_motion_describes_each_shot_as_if_it_were_alone():
    times_s = np.arange(20) / 10
    first = clip(times_s[:10], thing=lambda t: (0.1 * t, 0))
    second = Frames(np.stack([texture(160, 160, seed=5, blur=4)] * 10), times_s[10:], 0, 10)
    both = describe("motion", Frames(np.vstack([first.pixels, second.pixels]), times_s, 0, 10))
    for start_s, shot in enumerate((first, second)):
        alone = describe("motion", shot).values
        np.testing.assert_allclose(both.between(start_s, start_s + 1).values, alone, atol=1e-6)


@pytest.mark.parametrize(
    ("scenes", "starts_s"),
    [
        ([0, 0, 1, 1, 1, 2], [0, 2, 5]),
        ([0, 0, 1, 0, 0, 0], [0]),  # a flash
        ([0, 1, 2, 3, 4, 5], [0]),  # a fast pan
        ([0] * 10 + [1, 1], [0]),  # the cut is the next chunk's
    ],
)
def test_only_a_lone_sudden_change_is_a_cut(scenes, starts_s):
    video = np.stack([texture(64, 64, seed=seed) for seed in scenes])
    chunk = Frames(video, np.arange(len(video), dtype=float), 0, 10)
    assert [shot.start_s for shot in shots(chunk)] == starts_s


@pytest.mark.parametrize(("cells", "blocks"), [(2, 3), (3, 1)])
def test_hog3d_matches_the_plain_reference(cells, blocks):
    times_s = np.array([0, 0.12, 0.2, 0.32, 0.52, 0.6])
    video = np.moveaxis(texture(14, 19, 6), 2, 0).copy()
    video[:, :6, :6] = 9
    settings = {"cells": cells, "blocks": blocks, "least_change": 0}
    values = describe("hog3d", Frames(video, times_s, 0, 10), **settings).values
    expected = [
        references.hog3d(video, times_s, start_s, left, top, cells, blocks, NORMALS)
        for start_s in (0, 0.25)
        for top in range(0, 14 - 2 * blocks * cells, 2 * blocks)
        for left in range(0, 19 - 2 * blocks * cells, 2 * blocks)
    ]
    np.testing.assert_allclose(values, expected, atol=1e-4)


@pytest.mark.parametrize("size", [120, 160, 240])
@pytest.mark.parametrize(
    "times_s", [TEN_A_SECOND, [0, 0.12, 0.2, 0.32, 0.4, 0.52], [0, 0.2, 0.4, 0.6]]
)
def test_speed_is_in_picture_sizes_per_second(size, times_s):
    speed, change, straightness = typical(clip(times_s, lambda t: (0.16 * t, 0.12 * t), size=size))
    assert speed == pytest.approx(0.2, rel=0.2)
    assert change < 0.06
    assert straightness > 0.95


def test_shaking_differs_from_gliding():
    _, change, straightness = typical(
        clip(TEN_A_SECOND, lambda t: (0.01 * np.cos(10 * np.pi * t), 0))
    )
    assert change > 0.2
    assert straightness < 0.3


def test_a_still_scene_gives_zeros_and_is_not_missing():
    np.testing.assert_array_equal(describe("motion", clip(TEN_A_SECOND)).values, np.zeros((2, 111)))


def test_the_cameras_motion_is_removed():
    def pan(time_s):
        return 0.3 * time_s, 0.1 * time_s

    moving = clip(TEN_A_SECOND, lambda t: (0, 0.2 * t), pan)
    described = describe("motion", moving)
    assert typical(moving)[0] == pytest.approx(0.2, rel=0.2)
    assert len(describe("motion", clip(TEN_A_SECOND, camera=pan))) < 0.1 * len(described)
    flow_histogram = described.values[:, KINEMATICS:].reshape(-1, 3, 8)[:, 0].mean(axis=0)
    assert flow_histogram.argmax() == 2  # a quarter turn from rightward is downward


def test_hog3d_keeps_the_boxes_that_change_and_one_per_still_span():
    still = np.repeat(texture(48, 48, 2)[None, ..., 0], 7, axis=0)
    assert list(describe("hog3d", Frames(still, TEN_A_SECOND, 0, 10)).times_s) == [0, 0.25]
    video = still.copy()
    video[:, :18, :18] = np.moveaxis(texture(18, 18, 7), 2, 0)
    every = describe("hog3d", Frames(video, TEN_A_SECOND, 0, 10), least_change=0).values
    change = np.square(np.diff(every.reshape(len(every), 5, 4, 10), axis=1)).sum(3).mean((1, 2))
    kept = describe("hog3d", Frames(video, TEN_A_SECOND, 0, 10))
    np.testing.assert_allclose(kept.values, every[change >= 0.25**2], atol=1e-6)
    assert kept.positions.max() < 0.5
