import colorsys

import numpy as np
import pytest
from pictures import references
from pictures.scenes import photo, texture

from medsys.contracts.features import Frames
from medsys.registry import create

NAMES = ["color-sift", "transformed-color", "hog", "hsv", "texture"]


def describe(name, rgb, **settings):
    return create("feature", name, **settings).describe(photo(rgb))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (900, 2), (19, 25), (61, 48)])
def test_any_shape_and_content_gives_finite_descriptors(name, shape):
    length = describe(name, texture(40, 40, 3)).values.shape[1]
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    for rgb in [noise, noise[..., [0, 0, 0]], noise * 0, noise * 0 + 255]:
        described = describe(name, rgb)
        assert described.values.dtype == np.float32
        assert described.values.shape == (len(described.positions), length)
        assert len(described) == len(described.times_s) > 0
        assert np.isfinite(described.values).all()
        assert ((described.positions > 0) & (described.positions < 1)).all()


@pytest.mark.parametrize("name", NAMES)
def test_each_frame_is_described_alone(name):
    frames = np.stack([texture(40, 50, 3, seed=seed) for seed in range(3)])
    described = create("feature", name).describe(Frames(frames, np.array([10, 11.1, 12]), 10, 20))
    np.testing.assert_allclose(
        described.between(11, 12).values, describe(name, frames[1]).values, atol=1e-6
    )


@pytest.mark.parametrize("name", NAMES)
def test_positions_say_where_a_change_is(name):
    before = texture(100, 200, 3)
    after = before.copy()
    after[20:40, 130:170] = texture(20, 40, 3, seed=1)
    first, second = describe(name, before), describe(name, after)
    change = np.square(first.values - second.values).sum(axis=1)
    np.testing.assert_allclose(np.average(first.positions, 0, change), [0.75, 0.3], atol=0.03)


@pytest.mark.parametrize(
    ("step", "cell", "space", "root", "mirror", "contrast"),
    [
        (6, 6, "opponent", True, True, 1),
        (6, 6, "opponent", False, False, 0.03),
        (4, 6, "c", False, True, 1),
        (9, 3, "opponent", True, False, 1),
        (5, 6, "opponent", True, True, 1),
    ],
)
def test_sift_matches_the_plain_reference(step, cell, space, root, mirror, contrast):
    rgb = (contrast * texture(26, 31, 3)).astype(np.uint8)
    settings = {"cell": cell, "space": space, "root": root, "mirror": mirror}
    values = describe("color-sift", rgb, step=step, scales=1, **settings).values
    expected = [
        references.color_sift(rgb, left, top, **settings)
        for top in range(0, 26 - 3 * cell, step)
        for left in range(0, 31 - 3 * cell, step)
    ]
    np.testing.assert_allclose(values, expected, atol=2e-3)


def test_sift_sees_a_mirrored_picture_alike():
    rgb = texture(19, 49, 3)
    values, mirrored = (describe("color-sift", x, scales=1).values for x in (rgb, rgb[:, ::-1]))
    np.testing.assert_allclose(values, mirrored[::-1], atol=2e-3)


def test_the_third_scale_of_sift_is_the_picture_at_half_size():
    small = texture(30, 40, 3)
    expected = describe("color-sift", small, scales=1).values
    values = describe("color-sift", small.repeat(2, 0).repeat(2, 1), scales=3).values
    np.testing.assert_allclose(values[-len(expected) :], expected, atol=1e-6)


@pytest.mark.parametrize("space", ["opponent", "c"])
def test_sift_finds_no_colour_in_grey(space):
    values = describe("color-sift", texture(40, 40)[..., None].repeat(3, 2), space=space).values
    assert values[:, :256].max() < 1e-3
    np.testing.assert_allclose(np.linalg.norm(values[:, 256:], axis=1), 1, atol=1e-4)


def test_transformed_color_matches_the_plain_reference():
    rgb = texture(23, 30, 3)
    rgb[:12, :12, 1] = 77
    rgb[13, 20] = 255
    expected = [
        references.transformed_color(rgb[top : top + 10, left : left + 10])
        for top in range(0, 14, 4)
        for left in range(0, 21, 4)
    ]
    np.testing.assert_allclose(describe("transformed-color", rgb).values, expected, atol=1e-6)


def test_transformed_color_ignores_gain_and_offset():
    rgb = texture(30, 30, 3) // 4
    changed = (rgb * [1, 2, 3] + [90, 0, 40]).astype(np.uint8)
    first, second = (describe("transformed-color", x).values for x in (rgb, changed))
    np.testing.assert_array_equal(first, second)


def test_texture_ignores_quarter_turns():
    rgb = texture(12, 12)[..., None].repeat(3, 2)
    values = describe("texture", rgb).values
    np.testing.assert_allclose(np.square(values).reshape(3, 10).sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(describe("texture", np.rot90(rgb)).values, values, atol=0.05)


def test_hsv_of_a_plain_colour_is_its_hue_saturation_and_value():
    color = (40, 160, 120)
    hue, saturation, value = colorsys.rgb_to_hsv(*np.divide(color, 255))
    point = saturation * value**0.5 * np.exp(2j * np.pi * hue)
    cell = [point.real, point.imag, value, 0, 0, 0]
    values = describe("hsv", np.full((12, 12, 3), color, np.uint8), scales=1).values
    np.testing.assert_allclose(values, [cell * 2 + [0] * 6 + cell * 2], atol=1e-3)
