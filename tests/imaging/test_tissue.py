import numpy as np
import pytest
import tifffile
from scipy import ndimage

from unclump.core.samples import Sample
from unclump.imaging import tissue
from unclump.imaging.tiles import tiles
from unclump.imaging.tissue import BLOCK, in_pixels, is_scattered, owned_points, tissue_tiles
from unclump.io.images.slides import fields_in_tissue, survey

SIDE, NOISE = 1024, 4
WHOLE = np.s_[0:SIDE, 0:SIDE]
STRONG, FAINT = np.s_[96:352, 96:480], np.s_[640:928, 544:928]


def cells_in(box, contrast):
    """Nuclei 12 pixels wide and about 30 apart."""
    dots = np.zeros((SIDE, SIDE))
    dots[box][15:-8:30, 15:-8:30] = 1
    return contrast * ndimage.gaussian_filter(ndimage.maximum_filter(dots, 11), 1)


def scanned(folder, signal, kind, pyramid="mean"):
    """With noise, shading, a scanner's stripes, and a corner that was never scanned."""
    shading = np.linspace(0, 3, SIDE) + 2 * (np.arange(SIDE) // 300 % 2)
    light = signal + shading + np.random.default_rng(0).normal(0, NOISE, signal.shape)
    if kind == "bright field":
        pixels = np.repeat((235 - light).clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)
        options = {"compression": "jpeg", "compressionargs": {"level": 70}}
    else:
        pixels, options = (100 + light).astype(np.uint16), {}
    pixels[-128:, :256] = 0
    small = pixels.reshape(SIDE // 4, 4, SIDE // 4, 4, *pixels.shape[2:])
    small = small.mean(axis=(1, 3)).round() if pyramid == "mean" else small[:, 0, :, 0]
    with tifffile.TiffWriter(path := folder / "slide.tif") as file:
        file.write(pixels, tile=(128, 128), subifds=1, **options)
        file.write(small.astype(pixels.dtype), tile=(128, 128), subfiletype=1, **options)
    return survey(Sample(name="slide", files={"image": path})).tissue


@pytest.mark.parametrize("kind", ["bright field", "fluorescence"])
@pytest.mark.parametrize(
    ("pyramid", "contrast"),
    [*(("mean", c) for c in (1.5, 2, 4, 10, 40)), *(("nearest", c) for c in (5, 40))],
)
def test_faint_tissue_is_kept_beside_strong_tissue_and_glass_is_not(
    tmp_path, kind, pyramid, contrast
):
    signal = cells_in(STRONG, 150) + cells_in(FAINT, contrast * NOISE)
    blocks = scanned(tmp_path, signal, kind, pyramid)
    counted = np.zeros((SIDE, SIDE), bool)
    for tile in tissue_tiles(blocks, counted.shape, 0):
        counted[tile.core] = True
    assert counted[STRONG].all() and counted[FAINT].all()
    assert in_pixels(blocks, WHOLE).sum() == pytest.approx(256 * 384 + 288 * 384, rel=0.1)


@pytest.mark.parametrize("kind", ["bright field", "fluorescence"])
@pytest.mark.parametrize("contrast", [2, 4, 40])
def test_a_slide_with_no_glass_is_all_tissue(tmp_path, kind, contrast):
    blocks = scanned(tmp_path, cells_in(WHOLE, contrast * NOISE), kind)
    assert blocks[:-4].mean() > 0.98 and not blocks[-3:, :7].any()


@pytest.mark.parametrize("kind", ["bright field", "fluorescence"])
def test_bare_glass_has_no_tissue_and_smooth_tissue_is_not_glass(tmp_path, kind):
    assert not scanned(tmp_path, np.zeros((SIDE, SIDE)), kind).any()
    signal = cells_in(STRONG, 100)
    signal[STRONG] += 30
    signal[FAINT] += 30
    blocks = scanned(tmp_path, signal, kind)
    assert in_pixels(blocks, WHOLE)[FAINT].all()
    assert all(in_pixels(blocks, box).mean() > 0.25 for box in fields_in_tissue(blocks, 5, 128))


@pytest.mark.parametrize(
    ("cover", "grain"), [(0.003, 0), (0.02, 0.5), (0.1, 1), (0.3, 3), (0.6, 0), (0.85, 1)]
)
def test_cells_in_a_round_well_are_scattered_at_any_cover(cover, grain):
    bumps = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(400, 400)), grain)
    in_well = np.hypot(*(np.indices(bumps.shape) - 200)) < 200
    assert is_scattered(in_well & (bumps > np.quantile(bumps, 1 - cover)))


@pytest.mark.parametrize("radius", [0, 3, 10, 50, 120, 199, 300])
def test_a_section_of_any_size_among_dust_is_not_scattered(radius):
    dust = np.random.default_rng(0).random((400, 400)) < 0.0005 * bool(radius)
    assert not is_scattered(dust | (np.hypot(*(np.indices(dust.shape) - 200)) < radius))


@pytest.mark.parametrize("share", [0.002, 0.02, 0.5])
def test_cores_hold_each_block_of_tissue_once(monkeypatch, share):
    monkeypatch.setattr(tissue, "TILE_SIDE", 30 * BLOCK)
    blocks, shape = np.random.default_rng(0).random((70, 50)) < share, (2230, 1590)
    times = np.zeros(shape, int)
    for tile in tissue_tiles(blocks, shape, 40):
        times[tile.core] += 1
    assert times.max() == 1 and times[in_pixels(blocks, np.s_[0:2230, 0:1590])].all()


def test_a_cell_that_tiles_place_differently_is_counted_once():
    rng = np.random.default_rng(0)
    parts = list(tiles((300, 400), 100, 30))
    cells = np.argwhere(np.ones((29, 39)))[:, ::-1] * 10 + 9.5  # many lie on a seam or a corner
    seen = [np.flatnonzero(tile.sees(cells - tile.origin)) for tile in parts]
    points = [cells[some] + rng.uniform(-1, 1, (len(some), 2)) for some in seen]
    owned = owned_points(parts, points, radius=4)
    counted = np.concatenate([some[ours] for some, ours in zip(seen, owned, strict=True)])
    assert sorted(counted) == list(range(len(cells)))
