import numpy as np
import pytest
from skimage.measure import regionprops

from support import disk, objects_of
from unclump.analysis.measurements import measure
from unclump.analysis.totals import totals
from unclump.core.objects import Objects

SHAPE = (40, 50)


def test_measurements_agree_with_scikit_image():
    rng = np.random.default_rng(0)
    masks = [
        disk(SHAPE, 20, 20, 9),
        disk(SHAPE, 30, 20, 7) & (rng.random(SHAPE) < 0.8),
        disk(SHAPE, 49, 3, 5),
    ]
    pixels = rng.integers(0, 4000, (*SHAPE, 2), np.uint16)
    columns = measure(objects_of(masks), pixels, ["dapi", "gfp"], 0.5)
    for index, mask in enumerate(masks):
        (truth,) = regionprops(mask.astype(int), pixels)
        expected = {
            "area": truth.area,
            "area_um2": truth.area / 4,
            "perimeter": truth.perimeter_crofton,
            "major_axis": truth.axis_major_length,
            "minor_axis_um": truth.axis_minor_length / 2,
            "mean_gfp": truth.intensity_mean[1],
            "overlap_share": (sum(masks)[mask] > 1).mean(),
            "touches_border": float(index == 2),
        }
        assert {name: columns[name][index] for name in expected} == pytest.approx(expected)


def test_an_object_with_no_outline_has_no_area():
    columns = measure(Objects.of(SHAPE, [(3, 3)]), np.ones((*SHAPE, 1)), ["1"], None)
    assert np.isnan(list(columns.values())).all() and "area_um2" not in columns


def test_totals_leave_out_unreadable_images():
    rows = [("A10", 4), ("A2", 1), ("A10", 8), ("A10", None), ("B1", None)]
    result = totals(
        [{"count": n, "problem": "" if n else "cut", "well": well} for well, n in rows],
        by=["well"],
        counts=["count"],
    )
    brief = [(r["value"], r["count"], r["images"], r["unreadable_images"]) for r in result]
    assert brief == [("A2", 1, 1, 0), ("A10", 12, 2, 1), ("B1", None, 0, 1)]
    assert result[1]["count_per_image"] == 6
