"""After any edits, a rerun leaves what a fresh run would. UNCLUMP_SEEDS=1,2,3 tries other edits."""

import copy
import os
import random
import shutil
from functools import partial

import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image

from support import unclump_run, write
from unclump.datasets.demo import clumped_cells
from unclump.io.annotations.dots import write_dots
from unclump.io.annotations.masks import write_mask_folder
from unclump.io.tables import write_rows
from unclump.pipeline.reruns.stale import invalidate_stale
from unclump.pipeline.startup import open_project
from unclump.project.configuration import users_configuration

run = partial(unclump_run, preloaded=True)

SIZE = 96
COMPARED = ("predictions", "evaluation", "annotations", "models")


class EditableProject:
    """A project, and the things that people do to one. Every image keeps one size and time.

    The methods `edit_...` keep the model, and `retrain_for_...` do not.
    """

    def __init__(self, folder, seed):
        self.folder, self.rng = folder, random.Random(seed)
        self.dataset, self.model = {"samples": "samples.csv", "channels": [1]}, {}
        self.settings = {"batch_size": 4, "export": ["fiji", "napari"]}
        self.rows, self.fields = {}, {}
        for field, split in enumerate(["train", "train", "test", "", "", ""]):
            self.show(name := f"f{field}", field)
            annotation = {"annotation": f"{name}_masks" if field == 1 else f"{name}.csv"}
            self.rows[name] = {"image": f"{name}.tif", "split": split} | (
                annotation if split else {}
            )

    def show(self, name, field):
        self.fields[name], cells = field, clumped_cells(field, SIZE)
        pixels = np.stack([cells.image[..., 0], 5000 - cells.image[..., 0]])
        tifffile.imwrite(self.folder / f"{name}.tif", pixels, imagej=True, metadata={"axes": "CYX"})
        os.utime(self.folder / f"{name}.tif", (1e9, 1e9))
        write_dots(self.folder / f"{name}.csv", cells.objects)
        shutil.rmtree(self.folder / f"{name}_masks", ignore_errors=True)
        write_mask_folder(self.folder / f"{name}_masks", cells.objects)

    def save(self, folder):
        write_rows(folder / "samples.csv", list(self.rows.values()))
        model = {"method": "mser", "train": "d"} | self.model
        config = self.settings | {"datasets": {"d": self.dataset}, "models": {"m": model}}
        write(folder / "config/config.yaml", yaml.safe_dump(config))

    def run(self, folder):
        self.save(folder)
        run(folder)
        files = [p for name in COMPARED for p in (folder / "results" / name).rglob("*")]
        files += [folder / "results/summary.txt", folder / "results/report.html"]
        kept = [path for path in files if path.is_file() and ".unclump" not in path.parts]
        return {str(path.relative_to(folder)): path.read_bytes() for path in kept}

    def toggle(self, settings, name, one, other):
        settings[name] = other if settings.get(name) == one else one

    def edit_replace_or_restore_an_image(self):
        self.show("f3", 13 if self.fields["f3"] == 3 else 3)

    def edit_swap_two_images(self):
        one, other = (
            self.folder / f"{name}.tif" for name in self.rng.sample(["f3", "f4", "f5"], 2)
        )
        one.rename(self.folder / "spare")
        other.rename(one)
        (self.folder / "spare").rename(other)

    def retrain_for_another_image(self):
        self.show("f0", 10 if self.fields["f0"] == 0 else 0)

    def drop_a_dot(self, name):
        path = self.folder / name
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))

    def edit_drop_a_test_dot(self):
        self.drop_a_dot("f2.csv")

    def retrain_for_a_dropped_dot(self):
        self.drop_a_dot("f0.csv")

    def retrain_for_a_dropped_mask(self):
        max((self.folder / "f1_masks").iterdir()).unlink()

    def edit_a_region(self):
        inside = np.indices((SIZE, SIZE))[1] < self.rng.choice([60, 80])
        Image.fromarray(inside).save(self.folder / "region.png")
        self.toggle(self.rows[self.rng.choice(["f2", "f3"])], "region", "region.png", "")

    def edit_remove_or_add_a_row(self):
        if not self.rows.pop("f5", None):
            self.rows["f5"] = {"image": "f5.tif"}

    def edit_a_column(self):
        self.rows["f4"]["dose"] = self.rng.choice("123")

    def retrain_for_a_test_row_that_trains(self):
        self.toggle(self.rows["f2"], "split", "train", "test")

    def retrain_for_another_channel(self):
        self.toggle(self.dataset, "channels", [2], [1])

    def retrain_for_a_setting(self):
        self.toggle(self.model, "variant", "DC", "S+I")

    def edit_the_exports(self):
        self.toggle(self.settings, "export", ["fiji"], ["fiji", "napari"])

    def edit_delete_a_folder(self):
        folders = ["predictions", "predictions/m/d/rois", "evaluation", "annotations", "work"]
        shutil.rmtree(self.folder / "results" / self.rng.choice(folders), ignore_errors=True)

    def edit_delete_some_files(self):
        files = [p for name in COMPARED[:3] for p in (self.folder / "results" / name).rglob("*.*")]
        files = sorted(p for p in files if ".unclump" not in p.parts)
        for path in self.rng.sample(files, min(len(files), 3)):
            path.unlink()


def differences(one, other):
    return [name for name in one | other if one.get(name) != other.get(name)]


def fresh_run(project, folder, keeps_model):
    shutil.copytree(project.folder, folder, ignore=shutil.ignore_patterns("results", ".snakemake"))
    if keeps_model:
        shutil.copytree(project.folder / "results/models", folder / "results/models")
    return project.run(folder)


def methods(prefix):
    return [name for name in dir(EditableProject) if name.startswith(prefix)]


@pytest.fixture(scope="module", params=os.environ.get("UNCLUMP_SEEDS", "0").split(","))
def first_run(request, tmp_path_factory):
    """A project that has been run once, and the files that this gave."""
    project = EditableProject(tmp_path_factory.mktemp("project"), request.param)
    return project, project.run(project.folder)


@pytest.fixture
def project(first_run, tmp_path):
    copied = copy.deepcopy(first_run[0])
    copied.folder = shutil.copytree(copied.folder, tmp_path / "project")
    return copied


def test_going_back_to_an_earlier_state_and_moving_an_edited_export(project, first_run):
    folder, first = project.folder, first_run[1]
    edited = folder / "results/predictions/m/d/rois/f5.zip"
    edited.write_bytes(b"corrected")
    for _ in range(2):
        project.edit_replace_or_restore_an_image()
        project.edit_remove_or_add_a_row()
        last = project.run(folder)
        assert edited.read_bytes() == b"corrected"
    assert differences(first, last) == [str(edited.relative_to(folder))]
    edited.rename(folder / "corrected.zip")
    assert project.run(folder) == first
    assert "Nothing to be done" in run(folder)


def test_every_edit_that_keeps_the_model_in_a_random_order(project, first_run, tmp_path):
    edits = project.rng.sample(methods("edit_"), len(methods("edit_")))
    for edit in edits:
        getattr(project, edit)()
    rerun = project.run(project.folder)
    assert differences(rerun, fresh_run(project, tmp_path / "fresh", keeps_model=True)) == [], edits
    assert not [name for name in differences(rerun, first_run[1]) if "/models/" in name]


@pytest.mark.parametrize("edit", methods("retrain_for_"))
def test_each_change_to_what_the_model_learned_from_is_noticed(project, edit, monkeypatch):
    def kept():
        return invalidate_stale(open_project(users_configuration([], {})))

    monkeypatch.chdir(project.folder)
    assert kept() == ["m"]
    getattr(project, edit)()
    project.save(project.folder)
    assert kept() == []


def test_retraining_and_then_going_back_to_the_first_model(project, first_run, tmp_path):
    for edit in methods("retrain_for_"):
        getattr(project, edit)()
    rerun = project.run(project.folder)
    assert differences(rerun, fresh_run(project, tmp_path / "fresh", keeps_model=False)) == []
    original, first = first_run
    results = shutil.ignore_patterns("results", ".snakemake")
    shutil.copytree(original.folder, project.folder, ignore=results, dirs_exist_ok=True)
    models = "results/models"
    shutil.copytree(original.folder / models, project.folder / models, dirs_exist_ok=True)
    assert differences(original.run(project.folder), first) == []
