"""Who outlines the cells that have only dots."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
import torch
from scipy import ndimage

import unclump
from support import rows_of, unclump_run, with_outlines, write
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.core.runs import Run
from unclump.core.settings import TrainingSettings
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.sizes import size_scores
from unclump.io.sam2 import DIGESTS, sam2_folder
from unclump.methods.heatmap.sam2 import _linear_by_convolution
from unclump.methods.heatmap.teaching import needs_sam2, outlined


def in_tissue(seed):
    """Purple nuclei among pink fibres that are nearly as dark."""
    example, rng = clumped_cells(seed, 160), np.random.default_rng(seed)
    fibres = ndimage.gaussian_filter(rng.normal(size=(160, 160)), (1, 5))
    nuclei = ndimage.gaussian_filter(sum(c.mask() for c in example.objects).clip(0, 1) * 1.0, 0.6)
    stroma = 190 + 55 * (fibres / fibres.std())[..., None] * (1, 1.2, 1) + (20, -50, 0)
    image = stroma + nuclei[..., None] * ((110, 60, 140) - stroma) + rng.normal(0, 3, stroma.shape)
    return replace(example, image=image.clip(0, 255).astype(np.uint8))


def stars(seed):
    """Cells whose arms are so long that no region near a dot holds one."""
    rng = np.random.default_rng(seed)
    image, centres = (
        rng.normal(100, 3, (240, 240)),
        [(x, y) for x in (40, 120, 200) for y in (40, 120, 200)],
    )
    for x, y in centres:
        image[y - 2 : y + 3, x - 36 : x + 37] = image[y - 36 : y + 37, x - 2 : x + 3] = 180
    return Example(rng.normal(image, 3)[..., None], Objects.of((240, 240), centres))


def test_the_default_follows_the_images_and_a_setting_overrides_it():
    clear, busy = (
        [with_outlines(make(k), 0) for k in range(3)] for make in (clumped_cells, in_tissue)
    )
    assert not needs_sam2(clear, TrainingSettings()) and needs_sam2(busy, TrainingSettings())
    assert needs_sam2(clear, TrainingSettings(teacher="sam2"))
    assert not needs_sam2(busy, TrainingSettings(teacher="regions"))
    assert not needs_sam2([in_tissue(0)], TrainingSettings(teacher="sam2"))


def test_sam2_outlines_nuclei_in_tissue(monkeypatch):
    try:
        folder = sam2_folder(None)
    except unclump.InputError:
        pytest.skip("needs SAM 2 from the Hugging Face hub")
    monkeypatch.setattr("unclump.methods.heatmap.sam2.MOST_TILES", 3)
    truth = in_tissue(0)
    taught = outlined(
        [with_outlines(truth, 0)], TrainingSettings(), Run(sam2_folder=lambda: folder)
    )
    scores = size_scores([(taught.examples[0].objects, truth.objects)])
    assert taught.outlining.source == "sam2" and scores["outlines"] >= 8
    assert scores["outline_dice"] > 0.8 and abs(scores["area_error"]) < 0.25


def test_a_convolution_stands_in_for_a_linear_layer():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(6, 4), torch.randn(2, 6, 3, 5).movedim(1, -1)
    torch.testing.assert_close(_linear_by_convolution(layer, inputs), layer(inputs))


def test_a_folder_with_other_files_or_a_slip_is_refused(tmp_path):
    for name in DIGESTS:
        write(tmp_path / name, "{}")
    example = clumped_cells(0, 96)
    for teacher, cause in (tmp_path, "is not the file that"), ("sam", "is not regions or sam2"):
        with pytest.raises(unclump.InputError, match=cause):
            unclump.train([example.image], [example.objects.points], teacher=teacher)


def project_of(folder, examples, settings):
    for k, example in enumerate(examples):
        tifffile.imwrite(folder / f"{k}.tif", example.image.squeeze())
        write(folder / f"{k}.csv", "x,y\n" + "".join(f"{c.x},{c.y}\n" for c in example.objects))
    rows = "".join(f"{k}.tif,{k}.csv\n" for k in range(len(examples)))
    write(folder / "samples.csv", f"image,annotation\n{rows}")
    model = f"{{method: heatmap, train: d, {settings}}}"
    config = f"datasets: {{d: {{samples: samples.csv, complete: true}}}}\nmodels: {{m: {model}}}"
    write(folder / "config/config.yaml", config)


def test_with_no_network_prepare_stops_and_names_the_other_teacher(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    project_of(tmp_path, [in_tissue(0), in_tissue(1)], "steps: 1")
    assert "'teacher: regions'" in unclump_run(tmp_path, "prepare", ok=False)


def test_where_the_teacher_fails_areas_are_empty_and_the_summary_says_why(tmp_path):
    project_of(tmp_path, [stars(0), stars(1)], "steps: 60, diameter: 8, teacher: regions")
    said = unclump_run(tmp_path)
    objects = rows_of(tmp_path / "results/predictions/m/d/objects.csv")
    assert objects and not any(row["area"] for row in objects)
    for text in (said, (tmp_path / "results/report.html").read_text()):
        assert "It gives no outlines or areas" in text and "Draw twenty outlines" in text
