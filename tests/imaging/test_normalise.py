import numpy as np
import pytest

from unclump.core.errors import InputError
from unclump.datasets.demo import clumped_cells
from unclump.imaging.normalise import Normaliser, pixel_noise

EXAMPLE = clumped_cells(0)
NORMALISE = Normaliser.fit([EXAMPLE])


@pytest.mark.parametrize(("gain", "offset"), [(1, 32768), (1 / 65535, 0), (3, -1e9)])
def test_gain_and_offset_change_nothing(gain, offset):
    changed = EXAMPLE.image.astype(float) * gain + offset
    np.testing.assert_allclose(NORMALISE(changed), NORMALISE(EXAMPLE.image), atol=1e-5)


def test_an_empty_field_stays_as_quiet_as_a_full_ones_background():
    noise = np.random.default_rng(0).poisson(40, (256, 256)) * 12
    assert NORMALISE(noise).std() < 1.6 * pixel_noise(NORMALISE(EXAMPLE.image)[..., 0])
    assert not NORMALISE(np.full((9, 9), 7)).any()


def test_noise_is_measured_through_shading():
    field = np.random.default_rng(0).normal(0, 3, (200, 200)) + np.arange(200) * 5
    assert pixel_noise(field) == pytest.approx(3, rel=0.1)


def test_a_saturated_speck_and_nans_leave_the_rest_alone():
    image = EXAMPLE.image.astype(np.float32)
    image[:5, :5], image[5, :3] = 65535, np.nan
    result = NORMALISE(image)
    assert np.isfinite(result).all()
    np.testing.assert_allclose(result[6:], NORMALISE(EXAMPLE.image)[6:], atol=0.02)


def test_grey_saved_as_colour_is_grey_but_colour_is_refused():
    rgb = EXAMPLE.image.repeat(3, axis=2)
    rgba = np.dstack([rgb, np.full((256, 256), 255)])
    np.testing.assert_array_equal(NORMALISE(rgba), NORMALISE(EXAMPLE.image))
    with pytest.raises(InputError, match="3 channel"):
        NORMALISE(rgb * [1, 2, 3])
