"""Which images may be scored, and within what distance."""

from dataclasses import replace

import numpy as np
import pytest

from unclump.core.objects import Objects
from unclump.core.samples import Sample
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.points import MatchRadius
from unclump.imaging.pixel_size import at_pixel_size
from unclump.training.leakage import image_record, was_learned_from

FIELD, OTHER = clumped_cells(0, 128), clumped_cells(1, 128)
LEFT = np.indices((128, 128))[1] < 64


def leaks(learned, tested):
    source = image_record(Sample(name="a", split="train"), learned)
    return was_learned_from(image_record(Sample(name="b", split="test"), tested), tested, [source])


@pytest.mark.parametrize(
    "copy",
    [
        FIELD.image,
        FIELD.image / 65535,
        FIELD.image.repeat(3, axis=2),
        np.dstack([FIELD.image, OTHER.image]),
    ],
)
def test_a_copy_is_known_by_its_pixels(copy):
    assert leaks(FIELD, replace(FIELD, image=copy))


def test_a_blank_or_shared_channel_does_not_make_two_fields_one():
    for shared in (np.zeros_like(FIELD.image), LEFT[:, ::-1, None]):
        assert not leaks(*(replace(f, image=np.dstack([f.image, shared])) for f in (FIELD, OTHER)))


def test_another_region_of_an_image_is_new_unless_they_overlap():
    learned = replace(FIELD, region=LEFT)
    assert not leaks(learned, replace(FIELD, region=~LEFT))
    assert leaks(learned, replace(FIELD, region=LEFT.T)) and leaks(learned, FIELD)


def test_regions_in_overlapping_windows_of_a_slide_are_taken_to_meet():
    slide = Sample(name="a", split="train", fingerprints={"image": "one file"})
    learned = image_record(slide.in_window(np.s_[0:128, 64:192]), replace(FIELD, region=LEFT))
    tested, test_row = replace(OTHER, region=~LEFT), slide.model_copy(update={"split": "test"})
    for left, is_leak in (0, True), (192, False):
        image = image_record(test_row.in_window(np.s_[0:128, left : left + 128]), tested)
        assert was_learned_from(image, tested, [learned]) == is_leak


def test_the_radius_follows_the_datasets_pixel_size():
    dotted = replace(FIELD, objects=Objects.of((128, 128), FIELD.objects.points), pixel_size_um=1.0)
    finer = at_pixel_size(dotted, 0.5)
    coarse, fine = (MatchRadius.measure([example]) for example in (dotted, finer))
    assert fine.pixels == pytest.approx(2 * coarse.pixels, rel=0.1) and 4 < coarse.pixels < 7
    mixed = MatchRadius.measure([dotted, dotted, finer])
    assert (mixed.pixels, mixed.zoom(dotted), mixed.zoom(finer)) == (coarse.pixels, 1, 0.5)
