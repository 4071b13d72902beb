"""Who outlines the cells that have only dots."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
import torch
from scipy import ndimage

import unclump
from support import disk, rows_of, unclump_run, with_outlines, write
from unclump.core.examples import Example
from unclump.core.objects import Objects
from unclump.core.outlines import Outline
from unclump.core.runs import TrainingRun
from unclump.core.settings import TrainingSettings
from unclump.datasets.demo import clumped_cells
from unclump.evaluation.masks import mask_scores, size_scores
from unclump.io.sam2 import DIGESTS, sam2_folder
from unclump.methods.heatmap.sam2 import _linear_by_convolution
from unclump.methods.heatmap.teachers import _one_dot_each, training_outlines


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


@pytest.mark.parametrize("make", [lambda seed: clumped_cells(seed, 160), in_tissue])
def test_the_base_outlines_dotted_nuclei_on_glass_and_in_tissue(make):
    truth = make(0)
    taught = training_outlines([with_outlines(truth, 0)], TrainingSettings(), TrainingRun())
    assert taught.outlining.source == "base" and taught.diameter == pytest.approx(12.7, rel=0.15)
    assert mask_scores([(truth.objects, taught.examples[0].objects)])["object_F1"] > 0.9


def test_the_base_does_not_outline_what_is_not_there():
    rng = np.random.default_rng(0)
    noise = Example(
        rng.normal(size=(200, 200, 1)), Objects.of((200, 200), rng.random((40, 2)) * 199)
    )
    assert (
        training_outlines([noise], TrainingSettings(diameter=14), TrainingRun()).outlining.outlines
        == 0
    )


def test_a_blob_with_two_dots_is_split_between_them():
    blob = Outline.around(disk((40, 40), 20, 20, 10))
    left, right = _one_dot_each([blob, blob], np.array([(15.0, 20), (26, 20)]))
    assert left.area + right.area == blob.area and (left.right, right.left) == (21, 21)


def test_a_training_from_scratch_takes_its_outlines_from_extremal_regions():
    dotted = [with_outlines(clumped_cells(0, 160), 0)]
    taught = training_outlines(dotted, TrainingSettings(start_from="scratch"), TrainingRun())
    assert taught.outlining.source == "regions" and taught.outlining.sure > 0.9


def test_sam2_outlines_nuclei_in_tissue(monkeypatch):
    try:
        folder = sam2_folder(None)
    except unclump.InputError:
        pytest.skip("needs SAM 2 from the Hugging Face hub")
    monkeypatch.setattr("unclump.methods.heatmap.sam2.MOST_TILES", 3)
    truth = in_tissue(0)
    taught = training_outlines(
        [with_outlines(truth, 0)],
        TrainingSettings(teacher="sam2"),
        TrainingRun(sam2_folder=lambda: folder),
    )
    scores = size_scores([(taught.examples[0].objects, truth.objects)])
    assert taught.outlining.source == "sam2" and scores["outlines"] >= 8
    assert scores["outline_dice"] > 0.8 and abs(scores["area_error"]) < 0.25


def test_a_convolution_stands_in_for_a_linear_layer():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(6, 4), torch.randn(2, 6, 3, 5).movedim(1, -1)
    torch.testing.assert_close(_linear_by_convolution(layer, inputs), layer(inputs))


def test_a_wrong_sam2_folder_or_a_misspelt_teacher_is_refused(tmp_path):
    for name in DIGESTS:
        write(tmp_path / name, "{}")
    example = clumped_cells(0, 96)
    for teacher, cause in (
        (tmp_path, "is not the file that"),
        ("sam", "is not base, regions or sam2"),
    ):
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


def test_offline_prepare_stops_and_says_how_to_do_without_sam2(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    project_of(tmp_path, [in_tissue(0), in_tissue(1)], "steps: 1, teacher: sam2")
    assert "remove the model's 'teacher'" in unclump_run(
        tmp_path, "prepare", ok=False, preloaded=True
    )


def test_where_the_teacher_fails_areas_are_empty_and_the_summary_says_why(tmp_path):
    project_of(tmp_path, [stars(0), stars(1)], "steps: 10, diameter: 8, teacher: regions")
    said = unclump_run(tmp_path, preloaded=True)
    objects = rows_of(tmp_path / "results/predictions/m/d/objects.csv")
    assert objects and not any(row["area"] for row in objects)
    for text in (said, (tmp_path / "results/report.html").read_text()):
        assert "It gives no outlines or areas" in text and "Draw twenty outlines" in text


@pytest.mark.parametrize("end", [slice(5), slice(-5, None)], ids=["smallest", "largest"])
def test_a_few_unusual_outlines_leave_the_size_as_dots_alone_give_it(end):
    truth = clumped_cells(0, 160)
    chosen = np.argsort([outline.area for outline in truth.objects.outlines])[end]
    outlines = tuple(o if k in chosen else None for k, o in enumerate(truth.objects.outlines))
    few = replace(truth, objects=replace(truth.objects, outlines=outlines))
    alone, helped = (
        training_outlines([example], TrainingSettings(), TrainingRun())
        for example in (with_outlines(truth, 0), few)
    )
    assert helped.diameter == pytest.approx(alone.diameter, rel=0.06)
