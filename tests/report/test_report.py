"""The figures, the page and the summary of made-up objects, whose answers are known."""

import re
from html import unescape
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from unclump import ROOT
from unclump.core.design import RATIOS, Analysis, Gate
from unclump.core.samples import SAMPLES, Sample
from unclump.core.settings import DatasetSettings
from unclump.io.model_folders import read_card
from unclump.io.tables import write_rows
from unclump.pipeline.steps import charts, experiment
from unclump.project.design import designed
from unclump.report.experiment_plots import dataset_plots, read_objects
from unclump.report.page import report_page
from unclump.report.results import ModelResults, Results
from unclump.report.wording import summary_lines

MODEL = ROOT / "tests/models/format_3/mser"
MARKUP = "=<b>$x$ & co"
DOSES = {"1 µM": 1000, "0": 0, "10 nM": 10, "100 nM": 100, "1 nM": 1, "10 µM": 10_000}
OBJECTS, GATE = 200, 100


def no_strip(*_, **__):
    return Figure(figsize=(1, 1)), pd.DataFrame({"sample": []})


def results_of(folder, levels, share, name_of="-image {}".format, **settings):
    """Three mice in each combination of the `levels`, with a `share` of their objects positive."""
    generator = np.random.default_rng(0)
    samples, objects, images, ratios = [], [], [], {}
    for number, (*values, mouse) in enumerate(product(*levels.values(), "123")):
        name, columns = name_of(number), dict(zip(levels, values, strict=True))
        samples.append(Sample(name=name, label=name, extra=columns | {"mouse": mouse}))
        positive = round(OBJECTS * share(*values)) + 2 * (int(mouse) - 2) * (number % 2 or -1)
        edu = np.where(np.arange(OBJECTS) < positive, 400, 10) * generator.lognormal(
            0, 0.2, OBJECTS
        )
        areas = generator.integers(80, 120, OBJECTS)
        objects += [
            {"sample": name, "object": index + 1, "class": "cell", "area": area, "edu_value": value}
            for index, (area, value) in enumerate(zip(areas, edu, strict=True))
        ]
        row = {"sample": name, "split": "", "count": OBJECTS, "problem": "", "warning": ""}
        images.append(row | samples[-1].extra)
        sums = {"percent_edu": 100 * positive, "area": areas.sum(), "edu_value": edu.sum()}
        ratios[name] = {"count": (OBJECTS, 1)} | {n: (float(x), OBJECTS) for n, x in sums.items()}
    markers = {"edu": {"channel": 1, "above": GATE}}
    asked = designed(
        samples, DatasetSettings(images="x", replicate="mouse", markers=markers, **settings)
    )
    analysis = Analysis(
        design=asked.design,
        gates={"edu": Gate(above=GATE, source="as set")},
        ranges={},
        columns={name: name for name in samples[0].extra},
        notes=[],
    )
    write_rows(folder / "objects.csv", objects)
    write_rows(folder / "counts.csv", images)
    write_rows(folder / "annotate_next.csv", [], ["sample"])
    inputs = {
        "manifest": SAMPLES.dump_json(asked.samples),
        "asked": asked.experiment.model_dump_json().encode(),
        "ratios": RATIOS.dump_json(ratios),
        "analysis": analysis.model_dump_json().encode(),
    }
    for name, content in inputs.items():
        (folder / f"{name}.json").write_bytes(content)
    manifest, asked, ratios, analysis = (folder / f"{name}.json" for name in inputs)
    counts, summary = folder / "counts.csv", folder / "experiment.json"
    experiment.compare(manifest, asked, counts, ratios, analysis, summary)
    model = ModelResults("m", MODEL, read_card(MODEL), True, {"d": []})
    return Results(folder, folder, model, "d")


def crossed(folder, **options):
    """Only the wild type responds."""
    levels = {"genotype": ["WT", MARKUP], "treatment": ["vehicle", "TNF"]}
    control = {"treatment": "vehicle"}
    return results_of(
        folder, levels, lambda *c: 0.7 if c == ("WT", "TNF") else 0.1, control=control, **options
    )


def dosed(folder):
    def share(line, dose):
        return 0.1 + (line == "sensitive") * 0.6 * DOSES[dose] / (DOSES[dose] + 50)

    return results_of(
        folder, {"line": ["resistant", "sensitive"], "dose": DOSES}, share, dose="dose"
    )


def plots_of(results):
    plots = dataset_plots(results, read_objects(results), no_strip)
    return {plot.entry.name: plot for plot in plots}


def page_of(results, comparisons=None):
    folder = results.folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(charts, "strip_at_gate", no_strip)
        charts.draw(
            folder / "counts.csv", folder / "manifest.json", [], folder / "plots.json", folder / "r"
        )
    return report_page([results], comparisons or {}, folder)


def drawn_points(axes, marker="o"):
    """The (m, 2) points of each line that has this marker and no stroke."""
    lines = [line for line in axes.lines if line.get_linestyle() == "None"]
    return [line.get_xydata() for line in lines if line.get_marker() == marker]


def tick_labels(axis):
    return [label.get_text().replace("\n", " ") for label in axis.get_ticklabels()]


def test_crossed_factors_get_a_point_for_each_replicate_over_the_right_name(tmp_path):
    plots = plots_of(crossed(tmp_path))
    assert next(iter(plots)) == "percent_edu_by_genotype_and_treatment"
    axes = plots["percent_edu_by_genotype_and_treatment"].figure.axes[0]
    assert tick_labels(axes.xaxis) == ["vehicle", "TNF"] * 2
    assert [text.get_text() for text in axes.texts] == [MARKUP, "WT"]
    counts = pd.read_csv(tmp_path / "replicate_values.csv").groupby(["genotype", "treatment"])
    keys = product([f"'{MARKUP}", "WT"], ["vehicle", "TNF"])
    for points, place, key in zip(drawn_points(axes), axes.get_xticks(), keys, strict=True):
        assert points[:, 0].mean() == pytest.approx(place)
        assert list(points[:, 1]) == list(counts.get_group(key)["percent_edu"])
    effects = np.concatenate(drawn_points(plots["effect_percent_edu"].figure.axes[0], "D"))
    assert effects[:, 1] == pytest.approx([0, 60], abs=1.5)


@pytest.mark.parametrize("name_of", [str, "{:03}".format, lambda k: "1." + "0" * k])
def test_images_whose_names_look_like_numbers_give_the_same_plots(tmp_path, name_of):
    worded = plots_of(crossed(tmp_path))["distribution_edu_value"].table
    numbered = plots_of(crossed(tmp_path, name_of=name_of))["distribution_edu_value"].table
    pd.testing.assert_frame_equal(numbered, worded)


def test_a_distribution_has_each_replicates_median_and_shows_two_populations(tmp_path):
    plot = plots_of(crossed(tmp_path))["distribution_edu_value"]
    medians = pd.read_csv(tmp_path / "objects.csv").groupby("sample")["edu_value"].median()
    drawn = np.concatenate(drawn_points(plot.figure.axes[0]))[:, 1]
    assert sorted(drawn) == pytest.approx(sorted(medians))
    responders = plot.table.query("genotype == 'WT' and treatment == 'TNF'")
    assert set(responders["median_edu_value"]) == set(drawn[drawn > GATE])
    outline = plot.figure.axes[0].collections[0].get_paths()[0].vertices
    low, gap, high = (
        np.ptp(outline[abs(np.log(outline[:, 1] / y)) < 0.2, 0]) for y in (10, 70, 400)
    )
    assert min(low, high) > 3 * gap


def test_the_page_opens_with_the_crossed_answer_and_keeps_names_as_text(tmp_path):
    page = page_of(results := crossed(tmp_path))
    assert "<b>" not in page and not re.search('src="(?!data:)', page)
    text = unescape(re.sub("<[^>]*>", "", page))
    first = text[: text.index("Each point is one mouse (n = 3)")]
    assert "edu positive (%) by genotype and treatment" in first
    assert re.search(r"WT, TNF: \+60\b", first) and f"{MARKUP}, TNF: " in first
    assert "WT, TNF: 70 (" in "".join(summary_lines(results))
    assert (
        text.index("n counts each mouse") < text.index("Distributions") < text.index("Pooled over")
    )


def test_doses_are_in_order_of_size_and_a_flat_series_says_why_it_has_no_ec50(tmp_path):
    results = dosed(tmp_path)
    plots = plots_of(results)
    axes = plots["percent_edu_by_line_and_dose"].figure.axes[0]
    assert tick_labels(axes.xaxis) == sorted(DOSES, key=DOSES.get) * 2
    axes = plots["dose_response_percent_edu"].figure.axes[0]
    assert axes.get_xscale() == "log" and "0" in tick_labels(axes.xaxis)
    assert all(
        axes.get_xlim()[0] < x < axes.get_xlim()[1] for x in drawn_points(axes, "s")[0][:, 0]
    )
    curve = next(line for line in axes.lines if len(line.get_xdata()) == 100)
    assert np.interp(50, *curve.get_data()) == pytest.approx(40, abs=2)
    summary = "\n".join(summary_lines(results))
    assert "resistant: no EC50, since the doses show no response" in summary
    assert float(re.search(r"sensitive: EC50 ([\d.]+) nM", summary)[1]) == pytest.approx(
        50, rel=0.1
    )


def test_with_no_condition_the_percentage_is_still_stated(tmp_path):
    results = results_of(tmp_path, {}, lambda: 0.25)
    share = 100 * (pd.read_csv(tmp_path / "objects.csv")["edu_value"] > GATE).mean()
    sentence = f"{share:.3g}% of all objects are edu positive"
    assert next(summary_lines(results)) == sentence
    page = page_of(results)
    assert page.index("600 objects in 3 images") < page.index(sentence) < page.index("<figure")


@pytest.mark.parametrize(
    "levels",
    [
        {"treatment": [f"siRNA {number}" for number in range(30)]},
        {"genotype": ["WT", "KO"], "time": ["2 h", "24 h"], "treatment": ["none", "TNF", "IL-1β"]},
        {
            "genotype": ["Trp53 flox/flox; Rosa26-CreERT2", "WT"],
            "treatment": ["a" * 50, "b c " * 9],
        },
    ],
)
def test_no_two_names_overlap(tmp_path, levels):
    results = results_of(tmp_path, levels, lambda *_: 0.3)
    figure = next(dataset_plots(results, read_objects(results), no_strip)).figure
    figure.draw_without_rendering()
    axes = figure.axes[0]
    labels = [*axes.texts, *axes.get_xticklabels(), *axes.get_yticklabels()]
    boxes = [label.get_window_extent() for label in labels if not label.get_rotation()]
    assert len(boxes) > 4 and all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert len(drawn_points(axes)) == np.prod([len(values) for values in levels.values()])


def test_scores_are_in_the_page_and_in_its_methods(tmp_path):
    results = results_of(tmp_path, {}, lambda: 0.25)
    score = {"model": "m", "class": "all", "kind": "objects", "split": "test", "images": 4}
    score |= {"true": 1200, "found": 1140, "F1": 0.9, "match_radius": 5.0, "count_error": 15.0}
    score |= {"bias": -0.05, "bias_low": -0.08, "bias_high": -0.02, "DC": ""}
    write_rows(summary := tmp_path / "summary.csv", [score, score | {"class": "1", "F1": ""}])
    Figure(figsize=(1, 1)).savefig(tmp_path / "worst.png")
    results.model.score_files["d"].append(summary)
    page = page_of(results, {"d": summary})
    assert "F1 0.900 within 5 px, counts off by 15.0 of 300 per image" in page
    assert "On 4 test images with 1,200 objects, its F1 score was 0.90" in page
    assert page.count("<td>-5.0% (-8.0% to -2.0%)</td><td>1200</td>") == 4
    assert "<td>nan</td>" not in page and "Arteta, Lempitsky" in page
