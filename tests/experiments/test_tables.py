"""From a sheet's columns and each image's measures to the tables that compare them."""

import json
from itertools import product
from pathlib import Path

import pytest
from scipy import stats

from support import rows_of, write
from unclump.core.design import RATIOS, Analysis
from unclump.core.errors import InputError
from unclump.core.samples import SAMPLES, Sample
from unclump.core.settings import DatasetSettings
from unclump.experiments.curves import logistic
from unclump.io.tables import write_rows
from unclump.pipeline.steps.experiment import compare
from unclump.project.design import designed

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def crossed(**columns):
    return [dict(zip(columns, row, strict=True)) for row in product(*columns.values())]


def run(images, **settings):
    """Each image has 100 `cells`, of which 10 are `positive`, unless it says otherwise."""
    samples, counts, ratios = [], [], {}
    for number, image in enumerate(images):
        extra = {name: str(value) for name, value in image.items()}
        name, cells, positive = f"i{number}", image.get("cells", 100), image.get("positive", 10)
        extra = {key: text for key, text in extra.items() if key not in ("cells", "positive")}
        samples.append(Sample(name=name, label=f"{name}.tif", extra=extra))
        counts.append({"sample": name, "count": cells, "warning": ""} | extra)
        if cells is not None:
            ratios[name] = {"count": (cells, 1), "percent_a": (100 * positive, cells)}
    samples, design, experiment = designed(samples, DatasetSettings(images="x", **settings))
    columns = {name: name for name in samples[0].extra}
    analysis = Analysis(design=design, gates={}, ranges={}, columns=columns, notes=[])
    write_rows(Path("counts.csv"), counts)
    compare(
        write(Path("manifest.json"), SAMPLES.dump_json(samples).decode()),
        write(Path("plan.json"), experiment.model_dump_json()),
        Path("counts.csv"),
        write(Path("ratios.json"), RATIOS.dump_json(ratios).decode()),
        write(Path("analysis.json"), analysis.model_dump_json()),
        Path("summary.json"),
    )
    return json.loads(Path("summary.json").read_text())


def table(name, *columns):
    """Of the percentage, where there are several measures."""
    rows = [row for row in rows_of(f"{name}.csv") if row.get("measure") != "count"]
    return [tuple(row[column] for column in columns) for row in rows]


def mice():
    """Only the wild type responds. Both genotypes have a mouse 1."""
    images = crossed(
        genotype=["WT", "KO"], treatment=["vehicle", "TNF"], mouse=[1, 2, 3], site="12"
    )
    for image in images:
        responds = (image["genotype"], image["treatment"]) == ("WT", "TNF")
        image["positive"] = 5 * image["mouse"] + (50 + image["mouse"] ** 2) * responds
    return images


@pytest.mark.parametrize("replicate", ["mouse", ["genotype", "mouse"], []])
def test_crossed_factors_are_kept_apart_and_each_has_its_own_paired_control(replicate):
    summary = run(mice(), replicate=replicate, control={"Treatment": "Vehicle"})
    assert table("conditions", "genotype", "treatment", "n", "mean") == [
        ("KO", "TNF", "3", "10.0"),
        ("KO", "vehicle", "3", "10.0"),
        ("WT", "TNF", "3", "64.666667"),
        ("WT", "vehicle", "3", "10.0"),
    ]
    knockout, wild = table("effects", "control", "comparison", "low", "high")
    assert knockout == ("KO, vehicle", "paired", "0.0", "0.0") and wild[0] == "WT, vehicle"
    expected = stats.ttest_1samp([51, 54, 59], 0).confidence_interval()
    assert list(map(float, wild[2:])) == pytest.approx(expected)
    assert "mouse" in summary["about_n"] and len(summary["control_conditions"]) == 2


def test_a_mean_over_another_factor_says_so_and_merges_no_mice():
    run(mice(), replicate="mouse")
    groups = table("groups", "value", "n", "pools", "low")
    assert ("TNF", "6", "genotype", "") in groups
    assert ("TNF", "1 / KO") in table("replicates", "value", "replicate")


@pytest.mark.parametrize(
    "name", ["plate", "Plate ID", "Metadata_Plate", "barcode", "batch", "Tray"]
)
@pytest.mark.parametrize("factors", [None, "drug"])
def test_the_wells_of_two_plates_are_never_one_whatever_the_plates_are_called(name, factors):
    images = crossed(**{name: "PQ"}, well=["A1", "A2", "B1", "B2"], site="12")
    run([i | {"drug": i["well"][0]} for i in images], replicate="well", factors=factors)
    assert {row[0] for row in table("replicate_values", "images")} == {"2"}
    assert ("drug", "A", "4") in table("groups", "by", "value", "n")


@pytest.mark.parametrize(
    ("columns", "replicate", "n"),
    [
        ({"number": "123"}, [], "3"),
        ({"site": "123"}, ["drug"], "1"),
        ({"ID": "12", "number": "123"}, ["ID"], "2"),
        ({"cage": "x", "well": ["A1", "A2"], "site": "123"}, ["well"], "2"),
        ({"Mouse ID": "12", "well": ["A1", "A2"], "site": "12"}, ["Mouse ID"], "2"),
        ({"experiment": "123", "well": ["A1", "A2"], "site": "12"}, ["experiment"], "3"),
        ({"plate": "123", "well": ["A1", "A2"]}, ["plate"], "3"),
        ({"plate": "1", "replicate": "12", "field": "123"}, ["replicate"], "2"),
    ],
)
def test_by_default_the_replicate_is_the_largest_unit_that_is_named(columns, replicate, n):
    summary = run(crossed(drug="xy", **columns))
    assert summary["replicate"] == replicate and table("conditions", "n") == [(n,), (n,)]
    assert any("counts as one replicate" in note for note in summary["notes"]) == bool(replicate)


@pytest.mark.parametrize(
    ("outer", "replicate"),
    [("experiment", ["dish"]), ("well", ["site"]), ("plate", ["plate", "sample"])],
)
def test_a_small_unit_is_numbered_afresh_within_a_larger_one(outer, replicate):
    inner = replicate[-1].replace("sample", "number")
    run(crossed(drug="xy", **{outer: ["A1", "A2", "A3"], inner: "12"}), replicate=replicate)
    assert table("conditions", "n") == [("6",), ("6",)]


@pytest.mark.parametrize(("unit", "part"), [("well", "larva"), ("dish", "technical replicate")])
def test_what_shares_a_well_or_a_dish_does_not_multiply_it(unit, part):
    run(crossed(drug="xy", **{unit: ["A1", "A2"], part: "123"}), replicate=unit)
    assert table("conditions", "n") == [("2",), ("2",)]


def test_the_frames_of_one_file_are_one_replicate():
    frames = [Sample(name=f + t, label=f, extra={"t": t}) for f in "abc" for t in "12"]
    assert designed(frames, DatasetSettings(images="x")).experiment.replicate == ["image"]


def test_pooling_mice_over_a_column_that_is_no_factor_is_reported():
    notes = run(crossed(drug="xy", sex="mf", mouse="123"), factors="drug")["notes"]
    assert "set 'replicate: [sex, mouse]'" in notes[-1]


def test_pairing_by_name_and_a_control_that_differs_in_more_are_reported():
    images = crossed(line="a", drug="0", mouse="123") + crossed(line="b", drug="x", mouse="123")
    *_, other, pairs = run(images, control={"drug": 0})["notes"]
    assert "has another line" in other and "of the same name" in pairs


def test_plates_that_only_a_factor_tells_apart_each_get_their_wells_and_z_prime():
    images = [
        {"line": line, "well": f"A{k}", "drug": drug, "positive": k + rise * (k > 2)}
        for line, rise in (("a", 58), ("b", 0))
        for k, drug in enumerate("00xx", 1)
    ]
    summary = run(images, control={"drug": 0}, positive_control={"drug": "x"})
    z_primes = {plate: float(z) for plate, z in table("z_prime", "plate", "z_prime")}
    assert z_primes == pytest.approx({"a": 1 - 6 * 0.5**0.5 / 60, "b": 1 - 6 * 0.5**0.5 / 2})
    assert len(summary["wells"]) == 8


def test_one_replicate_is_not_said_to_show_no_response():
    pairs = zip([0, 1, 10, 30, 100, 1000], [10, 13, 24, 52, 71, 74], strict=True)
    run([{"dose": dose, "positive": positive} for dose, positive in pairs], dose="dose")
    assert "one replicate" in table("dose_response", "problem")[0][0]


def test_counting_wells_that_share_a_mouse_gets_a_warning():
    images = crossed(drug="xy", mouse="12", number="12")
    images = [image | {"well": f"A{k}"} for k, image in enumerate(images, 1)]
    assert "set 'replicate: mouse'" in run(images, replicate="well")["notes"][0]


def test_a_drug_is_compared_with_the_control_on_its_own_plate():
    images = [
        {"plate": plate, "well": f"A{k}", "drug": drug, "positive": base + k + 20 * (k > 2)}
        for plate, base, drugs in (("1", 0, "00xx"), ("2", 40, "00yy"))
        for k, drug in enumerate(drugs, 1)
    ]
    run(images, control={"drug": 0}, positive_control={"drug": "x"})
    assert table("effects", "drug", "mean", "n_control", "comparison") == [
        ("x", "22.0", "2", "within plates"),
        ("y", "22.0", "2", "within plates"),
    ]
    ((plate, z_prime),) = table("z_prime", "plate", "z_prime")
    assert (plate, float(z_prime)) == ("1", pytest.approx(1 - 3 * 2 * 0.5**0.5 / 22))


def test_a_condition_without_a_control_of_its_own_borrows_none():
    images = [i for i in mice() if (i["genotype"], i["treatment"]) != ("KO", "vehicle")]
    summary = run(images, replicate="mouse", control={"treatment": "vehicle"})
    assert table("effects", "genotype") == [("WT",)] and "with KO TNF" in summary["notes"][0]


NANOMOLAR = [1, 10, 100, 1000, 10000]
SPELLINGS = {
    "units": ("dose", ["1 nM", "10nM", "0,1 µM", "1e-6 M", "10 uM"], "0"),
    "header": ("Dose (nM)", NANOMOLAR, ""),
    "vehicle": ("dose", [f"{dose} nM" for dose in NANOMOLAR], "0.1%"),
    "molar": ("conc_M", [dose * 1e-9 for dose in NANOMOLAR], "none"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_doses_are_one_quantity_and_a_shared_vehicle_is_the_zero_of_each_curve(spelling):
    column, doses, zero = SPELLINGS[spelling]
    images = [{"drug": "DMSO", column: zero, "positive": 10 + noise} for noise in (-1, 0, 1)]
    for drug, ec50 in (("a", 50), ("b", 200)):
        for (text, dose), noise in product(zip(doses, NANOMOLAR, strict=True), (-1, 0, 1)):
            positive = float(logistic(dose, ec50, 1, 10, 70)) + noise
            images.append({"drug": drug, column: text, "positive": positive})
    run(images[::-1], dose=column, control={"drug": "DMSO"})
    assert [row[0] for row in table("effects", column)] == list(map(str, doses)) * 2
    curves = table("dose_response", "ec50", "unit", "n")
    nanomolar = [float(ec50) * {"nM": 1, "M": 1e9}[unit] for ec50, unit, _ in curves]
    assert nanomolar == pytest.approx([50, 200], rel=1e-4) and curves[0][2] == "18"
    assert table("dose_points", "dose").count(("0",)) == 6
    flat = rows_of("dose_response.csv")[0]
    assert (flat["ec50"], flat["problem"]) == ("", "the doses show no response")


def test_a_unit_may_have_a_column_of_its_own():
    doses = [(1, "µM"), (1000, "nM"), (10, "nM")]
    run([{"dose": dose, "unit": unit} for dose, unit in doses], dose="dose")
    assert table("conditions", "dose", "n") == [("10 nM", "1"), ("1 µM", "2")]


@pytest.mark.parametrize(
    ("doses", "settings", "cause"),
    [
        (["0,5", "1,500"], {}, "could be 1.500 or 1500"),
        (["10", "1 µM"], {}, "'10' has no unit"),
        (["1", "1-10"], {}, "'1-10' is no dose"),
        (["low", "high"], {}, "holds no number"),
        (["1", "2"], {"control": {"dose": 0}}, "no image has the dose '0', only 1, 2"),
        (["1", "2"], {"control": {"sample": "i0"}}, "says where an image is"),
        (["1", "2"], {"control": {"dose": 1}, "positive_control": {"dose": 1}}, "negative control"),
    ],
)
def test_a_dose_or_a_control_that_is_unclear_is_refused(doses, settings, cause):
    with pytest.raises(InputError, match=cause):
        run(crossed(dose=doses), dose="dose", **settings)


def test_a_point_that_may_part_thousands_is_refused_unless_every_dose_has_one():
    with pytest.raises(InputError, match="could be 1 or 1000"):
        run(crossed(dose=["1", "100", "1.000"]), dose="dose")
    run(crossed(dose=["0", "0.100", "1.000"]), dose="dose")
    assert table("conditions", "dose") == [("0",), ("0.100",), ("1.000",)]


def test_with_no_factor_the_totals_end_with_the_answer():
    run([{"cells": 10, "positive": 10}, {"cells": 90, "positive": 0}, {"cells": None}])
    columns = "column", "images", "unreadable_images", "count", "percent_a"
    assert table("totals", *columns) == [("all", "2", "1", "100", "10.0")]
    assert table("conditions", "n", "mean") == [("2", "50.0")]


def test_an_unreadable_image_is_in_no_total_and_no_condition():
    cells = [("10 h", 4), ("30 min", 1), ("10 h", 8), ("10 h", None), ("1 day", None)]
    run([{"mean": time, "cells": count} for time, count in cells], control={"mean": "24 h"})
    assert table("totals", "value", "count", "images", "unreadable_images", "count_per_image") == [
        ("30 min", "1", "1", "0", "1.0"),
        ("10 h", "12", "2", "1", "6.0"),
        ("1 day", "", "0", "1", ""),
    ]
    assert table("conditions", "sheet_mean", "n") == [("30 min", "1"), ("10 h", "2")]


def test_the_tables_are_written_though_no_image_could_be_read():
    images = crossed(dose="01", well=["A1"], cells=[None])
    summary = run(images, dose="dose", control={"dose": 0})
    assert rows_of("conditions.csv") == [] and "no control has a readable" in summary["notes"][-1]
