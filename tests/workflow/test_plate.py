"""From a plate and its layout to the answer."""

import re
import shutil

import numpy as np
import pytest
import yaml

from support import jobs_in, rows_of, snakemake, write
from unclump import ROOT
from unclump.datasets.demo import EC50S_NM, PIXEL_SIZE_UM, SIDE, write_demo

HOSTILE = "=<b>$x$ & 'co'"
RESULTS = "results/predictions/new/plate"


def run(folder, **plate):
    config = yaml.safe_load((ROOT / "config/config.yaml").read_text())["datasets"]["plate"]
    config["markers"]["flat"] = {"channel": "dapi", "measure": "object"}
    datasets = {"plate": config | plate, "cells": {"samples": "cells/samples.csv"}}
    models = {
        "new": {"method": "mser", "train": "cells", "predict": ["cells", "plate"]},
        "old": {"load": str(ROOT / "tests/models/format_1/mser"), "predict": "cells"},
    }
    write(folder / "config/config.yaml", yaml.safe_dump({"datasets": datasets, "models": models}))
    return snakemake(folder, preloaded=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plate")
    write_demo("demo_cells", folder / "cells/samples.csv", train=3, test=3, size=160)
    layout = (ROOT / "config/demo_layout.csv").read_text().replace("resistant", HOSTILE)
    write(folder / "config/demo_layout.csv", layout)
    run(folder)
    return folder


def test_the_true_ec50s_lie_within_their_intervals_and_the_count_has_none(project):
    curves = {
        (r["line"], r["measure"]): r for r in rows_of(project / RESULTS / "dose_response.csv")
    }
    for line, truth in zip(("parental", f"'{HOSTILE}"), EC50S_NM.values(), strict=True):
        curve = curves[line, "percent_edu"]
        assert float(curve["low"]) < truth < float(curve["high"]) < 10 * truth
        assert curve["unit"] == "nM" and float(curve["slope"]) < 0
        assert curves[line, "count"]["ec50"] == ""
    effects = rows_of(project / RESULTS / "effects.csv")
    highest = [row for row in effects if (row["dose"], row["measure"]) == ("10 µM", "percent_edu")]
    assert [(row["n"], float(row["high"]) < 0) for row in highest] == [("3", True)] * 2


def test_the_tables_agree_with_one_another(project):
    objects, (gate, flat) = (rows_of(project / RESULTS / f"{n}.csv") for n in ("objects", "gates"))
    for row in rows_of(project / RESULTS / "counts.csv"):
        found = [one for one in objects if one["sample"] == row["sample"]]
        above = [float(o["mean_EdU 488"]) - float(o["background_EdU 488"]) for o in found]
        assert [one["edu"] for one in found] == [str(v > float(gate["above"])) for v in above]
        assert float(row["percent_edu"]) == pytest.approx(
            100 * np.mean([o["edu"] == "True" for o in found])
        )
        assert float(row["per_mm2"]) == pytest.approx(
            len(found) / (SIDE * PIXEL_SIZE_UM / 1000) ** 2
        )
        assert row["percent_flat"] == flat["above"] == found[0]["flat"] == ""
    assert (
        "percent_flat is empty, since the data show no two"
        in (project / "results/summary.txt").read_text()
    )


def test_models_are_scored_on_the_same_images_and_counts_stand_beside_the_annotated(project):
    new, old = rows_of(project / "results/comparisons/cells.csv")
    assert (new["model"], old["model"], new["true"], new["images"]) == (
        "new",
        "old",
        old["true"],
        "3",
    )
    assert (
        float(new["bias_low"]) < int(new["found"]) / int(new["true"]) - 1 < float(new["bias_high"])
    )
    for row in rows_of(project / "results/predictions/new/cells/counts.csv"):
        assert int(row["annotated"]) == len(rows_of(project / "cells" / f"{row['sample']}.csv"))


def test_the_report_opens_with_the_answer_and_needs_no_other_file(project):
    page = (project / "results/report.html").read_text()
    assert re.search("<h2.*?>(.*?):", page)[1] == "new on plate"
    assert page.index("(%) by ") < page.index("Plates") < page.index("Methods")
    assert not re.search('src="(?!data:)', page) and "<b>" not in page and "&lt;b&gt;$x$" in page
    assert "on 3 images with 84 annotated objects" in page and "Each well was one replicate" in page
    plots = project / RESULTS / "plots"
    pictures = {path.stem for path in plots.glob("*.png")}
    assert {"dose_response_percent_edu", "plate_percent_edu", "gate_edu", "cells_edu"} < pictures
    assert all((plots / f"{name}.{end}").exists() for name in pictures for end in ("pdf", "csv"))


def test_a_new_gate_and_filter_rerun_no_model_and_tables_say_what_is_left_out(project, tmp_path):
    project = shutil.copytree(project, tmp_path / "copy", symlinks=True)
    before = rows_of(project / RESULTS / "objects.csv")
    markers = {"edu": {"channel": 2, "above": 1e9}}
    jobs = jobs_in(run(project, markers=markers, min_area_um2=25, exclude_border=True))
    assert "write_tables" in jobs and not [job for job in jobs if job.startswith("mser")]
    inner = [one for one in before if one["touches_border"] == "False"]
    wanted = [(o["sample"], o["object"]) for o in inner if float(o["area_um2"]) >= 25]
    after, counts = (rows_of(project / RESULTS / f"{name}.csv") for name in ("objects", "counts"))
    assert [(one["sample"], one["object"]) for one in after] == wanted and len(wanted) < len(inner)
    sums = [sum(int(r[n]) for r in counts) for n in ("count", "left_out_small", "left_out_border")]
    assert sums == [len(wanted), len(inner) - len(wanted), len(before) - len(inner)]
    assert {row["percent_edu"] for row in counts} == {"0.0"}
    assert not list((project / RESULTS / "plots").glob("*flat*"))
