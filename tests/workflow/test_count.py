"""From a folder with no annotation to a report, and the plan of the target `pretrain`."""

import shutil
from collections import Counter

import pytest
import tifffile

import unclump
from support import jobs_in, rows_of, run_module, snakemake, write
from unclump.datasets.demo import clumped_cells
from unclump.pretraining.recipe import RECIPES
from unclump.pretraining.sources import SOURCES
from unclump.project.init import prepare

FIELDS = {name: clumped_cells(seed, 200) for seed, name in enumerate("abc")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my {images}")
    for name in "ab":
        tifffile.imwrite(folder / f"{name}.tif", FIELDS[name].image[..., 0])
    run_module(folder.parent, "unclump.cli", "count", folder, "--cores", "1", preloaded=True)
    return folder


def test_it_counts_and_reports_the_cell_size_and_that_accuracy_is_unchecked(folder):
    counts = rows_of(folder / "results/predictions/cells/images/counts.csv")
    truth = [len(FIELDS[name].objects) for name in "ab"]
    assert [int(row["count"]) for row in counts] == pytest.approx(truth, rel=0.3)
    model = unclump.load(folder / "results/models/cells")
    assert len(model.predict(FIELDS["a"].image)) == int(counts[0]["count"])
    summary, report = ((folder / "results" / n).read_text() for n in ("summary.txt", "report.html"))
    for text in (summary, report):
        assert f"taken to be {model.plan.diameter:.3g} pixels wide" in text
        assert "unchecked until an image is annotated" in text
    assert "the pretrained base of unclump" in report and "was estimated on 2 images" in report


def test_a_new_annotated_image_is_scored_without_measuring_the_size_again(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / folder.name, symlinks=True)
    tifffile.imwrite(folder / "c.tif", FIELDS["c"].image[..., 0])
    write(folder / "c.csv", "x,y\n" + "".join(f"{c.x},{c.y}\n" for c in FIELDS["c"].objects))
    prepare(folder, folder, None, {})
    jobs = Counter(jobs_in(snakemake(folder, "--dry-run", preloaded=True)))
    assert jobs["heatmap_predict"] == jobs["evaluate"] == 1 and not jobs["find_cell_size"]


def test_the_target_pretrain_plans_every_download_and_corpus(folder):
    plan = snakemake(folder, "--dry-run", "pretrain", preloaded=True)
    jobs = Counter(jobs_in(plan))
    assert jobs["download_dataset"] == len(SOURCES) and jobs["pretrain_base"] == 2
    for base, recipe in zip(("base", "base_3d"), RECIPES.values(), strict=True):
        assert all(f"output: results/pretrain/corpus/{base}/{n}.zip" in plan for n in recipe.shares)
