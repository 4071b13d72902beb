"""A slide's steps, called as its jobs call them."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.spatial import KDTree

import unclump
from support import generated_slide, write
from unclump.core.objects import concatenate
from unclump.core.samples import ReadOptions, Sample, Slide, SlideJob
from unclump.io.archives import read_records
from unclump.pipeline.reruns.records import pointer_to, store_samples
from unclump.pipeline.steps import inference, measure, tiles
from unclump.project.paths import SLIDES

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SAMPLE = Sample(name="a", files={"image": Path("a.tif")}, reading=ReadOptions(channels=["1"]))


def counted(jobs, diameter):
    """The result of each tile."""

    def manifest(job):
        return store_samples([SAMPLE.model_copy(update={"slide": Slide(shape=(0, 0), job=job)})])

    unclump.pretrained(diameter=diameter, channels=[1]).save("model")
    model = write(Path("pointer.json"), pointer_to(Path("model")))
    asked = write(Path("plan.json"), "{}")
    inference.find_tissue(manifest(None), tissue := Path("tissue.zip"))
    measured = [Path(f"measured{k}.zip") for k in range(jobs)]
    for k, out in enumerate(measured):
        batch = manifest(SlideJob("", k, jobs))
        inference.predict_tiles(model, batch, tissue, found := Path("found.zip"))
        measure.write(model, batch, asked, found, [], out)
    tiles.join(manifest(None), tissue, measured, SLIDES / "joined.zip")
    return list(measure.read_results([SAMPLE], [SLIDES / "joined.zip"]))


def test_the_objects_are_the_same_for_any_number_of_jobs():
    cells, _ = generated_slide(Path("a.tif"))
    one, five = ([tile.measured.table() for tile in counted(jobs, 16)] for jobs in (1, 5))
    assert len(one) == len(five) == 3 and sum(map(len, one)) == len(cells)
    assert all(ours.equals(theirs) for ours, theirs in zip(one, five, strict=True))


def test_large_cells_are_found_in_a_small_level_and_measured_at_full_size():
    cells, _ = generated_slide(Path("small.tif"))
    small = tifffile.imread("small.tif")[:, :, 2600:]
    cells = (cells[cells[:, 0] > 2600] - (2600, 0) + 0.5) * 3 - 0.5
    full = small.repeat(3, axis=1).repeat(3, axis=2)
    full[0] = 7  # so that nothing could be found at full size
    with tifffile.TiffWriter("a.tif", ome=True) as file:
        file.write(full, subifds=1, metadata={"axes": "CYX"}, tile=(256, 256))
        file.write(small, subfiletype=1, tile=(256, 256))
    parts = [tile.measured for tile in counted(2, 60)]
    objects = concatenate(part.objects for part in parts)
    gaps, nearest = KDTree(cells).query(objects.points)
    assert sorted(nearest) == list(range(len(cells))) and gaps.max() < 6
    assert np.median([one.area for one in objects]) == pytest.approx(np.pi * 24**2, rel=0.2)
    assert all((part.columns["mean_1"] == 7).all() for part in parts)


def test_a_damaged_tile_leaves_the_slide_with_no_count():
    generated_slide(Path("a.tif"))
    pixels = tifffile.imread("a.tif")
    with tifffile.TiffWriter("a.tif", ome=True) as file:
        options = {"tile": (256, 256), "compression": "zlib"}
        file.write(pixels, subifds=1, metadata={"axes": "CYX"}, **options)
        file.write(pixels[:, ::2, ::2], subfiletype=1, **options)
    with tifffile.TiffFile("a.tif") as tiff:
        offset = tiff.pages[1].dataoffsets[0]
    with Path("a.tif").open("r+b") as file:
        file.seek(offset)
        file.write(bytes(99))
    (result,) = counted(2, 16)
    assert result.measured is None and "damaged" in result.problem


@pytest.mark.parametrize("may_be_a_dish", [True, False])
def test_a_sparse_well_is_counted_over_all_its_area(may_be_a_dish):
    rng = np.random.default_rng(0)
    cells = np.kron(rng.random((128, 128)) < 0.003, np.ones((16, 16)))
    tifffile.imwrite("a.tif", rng.normal(100 + 300 * cells, 4).astype(np.uint16))
    slide = Slide(shape=cells.shape, may_be_a_dish=may_be_a_dish)
    inference.find_tissue(store_samples([SAMPLE.changed(slide=slide)]), out := Path("tissue.zip"))
    cover = next(read_records(out))["tissue"].mean()
    assert cover == 1 if may_be_a_dish else cover < 0.2


def test_bare_glass_has_a_count_of_0_and_a_warning():
    tifffile.imwrite("a.tif", np.random.default_rng(0).poisson(200, (600, 700)).astype(np.uint16))
    (result,) = counted(2, 16)
    assert (len(result.measured.objects), result.area, result.warning) == (0, 0, "no tissue found")


def test_cells_are_sized_in_the_tissue_and_not_in_the_middle(monkeypatch):
    generated_slide(Path("a.tif"))
    tifffile.imwrite(
        "a.tif", np.pad(tifffile.imread("a.tif")[0, :, 3000:], [(0, 0), (9000, 0)], "median")
    )
    monkeypatch.setattr("unclump.training.pretrained.LARGE_PIXELS", 10**6)
    monkeypatch.setattr("unclump.training.pretrained.MOST_IMAGES", 1)
    assert unclump.pretrained("a.tif").plan.diameter == pytest.approx(16, rel=0.15)
