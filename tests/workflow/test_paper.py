"""The target `paper`, on a few small images and steps."""

import shutil

import pytest
import yaml
from PIL import Image

from support import SHARED, needs_shared, rows_of, snakemake, write
from unclump import ROOT
from unclump.datasets.demo import write_demo
from unclump.paper.experiments import FIGURES, TABLES


@pytest.fixture(scope="module")
def results(made_once):
    return made_once("paper", run_paper) / "results/paper"


def run_paper(folder):
    """Generated images take the place of two of the sets that are not public."""
    write_demo("demo_cells", folder / "icpr/samples.csv", train=2, test=1, size=128)
    write_demo("demo_leaves", folder / "weed/samples.csv", train=2, test=2, size=160)
    originals = {"histopathology": "icpr/samples.csv", "duckweed": "weed/samples.csv"}
    config = {"mirror": str(SHARED / "data"), "paper": {"steps": 20, "limit": 2, **originals}}
    write(folder / "config/config.yaml", yaml.safe_dump(config))
    assert "results/paper/report.html" in snakemake(folder, "paper", preloaded=True)


@needs_shared
def test_every_figure_and_table_is_made_once(results):
    for paper in FIGURES:
        for name in FIGURES[paper]:
            assert Image.open(results / paper / f"{name}.png").convert("L").entropy() > 0.3
            assert (results / paper / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        for name in TABLES[paper]:
            count = len(rows_of(results / paper / f"{name}.csv"))
            assert (results / paper / f"{name}.md").read_text().count("\n") > count > 4
            assert (results / paper / f"{name}.tex").read_text().count("\\\\") > count
    assert (results / "report.html").read_text().count("<figure>") == 10


@needs_shared
def test_a_second_run_has_nothing_to_do(results):
    assert "Nothing to be done" in snakemake(results.parents[1], "paper", preloaded=True)


@needs_shared
def test_rows_say_whether_their_dataset_is_the_original_or_a_stand_in(results):
    rows = rows_of(results / "arteta2012/table1.csv")
    assert sum(row["source"] == "published" for row in rows) == 7
    blocks = {(r["dataset"], r["stand_in"], r["split"]) for r in rows if r["source"] == "computed"}
    assert blocks == {
        ("ICPR 2010", "False", "test"),
        ("dsb2018 (stand-in for HEK)", "True", "cross-validation"),
        ("HeLa", "False", "test"),
    }
    assert [row["match_radius"] for row in rows if row["dataset"] == "HeLa"][-2:] == ["5.0", "8.0"]


@needs_shared
def test_computed_rows_repeat_the_evaluation_and_say_how_they_were_trained(results):
    rows = [r for r in rows_of(results / "boehm2018/table1.csv") if r["source"] == "computed"]
    assert {"round", "pointed", "patch_1@0.5", "all"} <= {row["class"] for row in rows}
    assert {(row["preset"], row["steps"], row["dataset"]) for row in rows} == {
        ("default", "20", "duckweed")
    }
    plus = rows_of(results.parent / "evaluation/paper_isbi2015_plus/paper_isbi2015/summary.csv")[0]
    assert rows_of(results / "boehm2018/table2.csv")[-1]["FNo"] == plus["FNo"]


@needs_shared
def test_cross_validation_scores_each_image_with_a_model_that_never_saw_it(results):
    table = results.parent / "evaluation/paper_hek/paper_hek/cross_validation/per_image.csv"
    scored = [row["sample"] for row in rows_of(table)]
    assert len(set(scored)) == 2
    for fold, sample in enumerate(scored, 1):
        card = (results.parent / f"models/paper_hek.fold{fold}/model.json").read_text()
        assert f'"{sample}"' not in card and f'"{scored[fold % 2]}"' in card


@pytest.mark.parametrize("target", ["all", "paper"])
def test_a_dry_run_works_before_any_dataset_is_made(tmp_path, target):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    assert "make_dataset" in snakemake(tmp_path, target, "--dry-run", preloaded=True)
