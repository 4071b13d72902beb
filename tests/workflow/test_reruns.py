"""After any edits, a rerun leaves what a fresh run would. UNCLUMP_SEEDS=1,2,3 tries other edits."""

import os
import random
import shutil

import numpy as np
import pytest
import tifffile
import yaml
from PIL import Image

from support import snakemake, write
from unclump.datasets.demo import clumped_cells
from unclump.io.annotations.dots import write_dots
from unclump.io.annotations.masks import write_mask_folder
from unclump.io.tables.delimited import write_rows

SIZE, EDITS_PER_RUN = 96, 5
COMPARED = ("predictions", "evaluation", "annotations", "models")


class Lab:
    """A project, and the things that people do to one. Every file keeps one size and time."""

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

    def run(self, folder):
        write_rows(folder / "samples.csv", list(self.rows.values()))
        model = {"method": "mser", "train": "d"} | self.model
        config = self.settings | {"datasets": {"d": self.dataset}, "models": {"m": model}}
        write(folder / "config/config.yaml", yaml.safe_dump(config))
        snakemake(folder, cores=2)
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

    def edit_replace_a_training_image(self):
        self.show("f0", 10 if self.fields["f0"] == 0 else 0)

    def edit_drop_a_dot(self):
        path = self.folder / self.rng.choice(["f0.csv", "f2.csv"])
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))

    def edit_drop_a_mask(self):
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

    def edit_the_test_row(self):
        self.toggle(self.rows["f2"], "split", "train", "test")

    def edit_the_channel(self):
        self.toggle(self.dataset, "channels", [2], [1])

    def edit_a_models_setting(self):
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


def assert_equals_a_fresh_run(lab, fresh, edits):
    rerun = lab.run(lab.folder)
    shutil.copytree(lab.folder, fresh, ignore=shutil.ignore_patterns("results", ".snakemake"))
    expected = lab.run(fresh)
    assert [name for name in rerun | expected if rerun.get(name) != expected.get(name)] == [], edits


@pytest.fixture(scope="module", params=os.environ.get("UNCLUMP_SEEDS", "0").split(","))
def lab(request, tmp_path_factory):
    """The tests share it, and run in order."""
    return Lab(tmp_path_factory.mktemp("project"), request.param)


def test_going_back_to_an_earlier_state_and_moving_an_edited_export(lab):
    folder = lab.folder
    first = lab.run(folder)
    edited = folder / "results/predictions/m/d/rois/f5.zip"
    edited.write_bytes(b"corrected")
    for _ in range(2):
        lab.edit_replace_or_restore_an_image()
        lab.edit_the_channel()
        lab.edit_remove_or_add_a_row()
        last = lab.run(folder)
        assert edited.read_bytes() == b"corrected"
    assert [name for name in first | last if first[name] != last[name]] == [
        str(edited.relative_to(folder))
    ]
    edited.rename(folder / "corrected.zip")
    assert lab.run(folder) == first
    assert "Nothing to be done" in snakemake(folder)


def test_every_kind_of_edit_in_a_random_order(lab, tmp_path):
    edits = [name for name in dir(lab) if name.startswith("edit_")]
    lab.rng.shuffle(edits)
    for start in range(0, len(edits), EDITS_PER_RUN):
        for edit in edits[start : start + EDITS_PER_RUN]:
            getattr(lab, edit)()
        assert_equals_a_fresh_run(lab, tmp_path / f"fresh{start}", edits[: start + EDITS_PER_RUN])
