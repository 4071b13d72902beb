"""The weights that ship for volumes, on stacks from another generator than they learned from."""

from dataclasses import replace

import numpy as np
import pytest
from stacks import stack_of_cells
from torch.multiprocessing.reductions import StorageWeakRef

import unclump
from unclump.evaluation.masks import mask_scores, size_scores
from unclump.imaging.pixel_size import apparent_z_step
from unclump.methods.heatmap.base import base_for
from unclump.pretraining.stacks import generated_stack

VOXEL = {"stack": "volume", "pixel_size_um": 0.5, "z_step_um": 1.0}


def test_the_weights_are_small():
    assert (unclump.BASE_FOLDERS[3] / "weights.safetensors").stat().st_size <= 3_000_000


def test_the_size_and_the_step_are_found_with_no_clicks_and_are_saved(tmp_path):
    stack = stack_of_cells(0, (16, 64, 64), z_step=3.0, fade=0.7)
    unclump.pretrained(stack.image[..., 0], stack="volume").save(tmp_path)
    model = unclump.load(tmp_path)
    assert (model.plan.diameter, model.plan.z_step) == pytest.approx((14, 3), rel=0.15)
    assert mask_scores([(stack.objects, model.predict(stack.image))])["object_F1"] > 0.9


@pytest.mark.parametrize("width", [11.2, 14, 18.2])
def test_volumes_are_true_at_every_size(width):
    stack = stack_of_cells(1, (28, 80, 80), width=width)
    found = unclump.pretrained(diameter=14, **VOXEL).predict(stack.image)
    assert len(found) == len(stack.objects)
    assert abs(size_scores([(stack.objects, found)])["area_error"]) < 0.1


def test_a_packed_spheroid_is_counted_and_noise_is_not():
    model = unclump.pretrained(diameter=14, **VOXEL)
    stack = stack_of_cells(2, (40, 80, 80), packed=True)
    assert len(stack.objects) > 60
    assert len(model.predict(stack.image)) == pytest.approx(len(stack.objects), rel=0.05)
    assert not len(model.predict(np.random.default_rng(0).poisson(100, (20, 60, 60))))


@pytest.mark.parametrize("z_step", [1, 4, 8])
def test_the_size_is_never_taken_so_small_that_noise_passes_for_cells(z_step):
    noise = np.random.default_rng(1).poisson(100, (8, 64, 64))
    model = unclump.pretrained(noise, **VOXEL | {"z_step_um": z_step / 2})
    assert len(model.predict(noise)) <= 2 and not model.provenance.sizing.is_trusted


@pytest.mark.parametrize("z_step", [1, 2, 4, 6])
def test_the_apparent_step_follows_the_true_one_and_noise_has_none(z_step):
    stack = stack_of_cells(0, (64 // z_step, 64, 64), z_step)
    assert apparent_z_step(stack.image, 14) == pytest.approx(z_step, rel=0.25)
    assert apparent_z_step(np.random.default_rng(0).normal(size=stack.image.shape), 14) is None


@pytest.mark.parametrize("seed", range(6))
def test_generated_cells_share_no_voxel_and_have_about_the_size_asked_for(seed):
    stack = generated_stack(60, 12, np.random.default_rng([seed, 1]))
    cover = sum((cell.mask().astype(int) for cell in stack.objects), np.zeros(stack.objects.shape))
    assert cover.max() == 1 and np.isfinite(stack.image).all()
    volumes = [cell.volume * stack.objects.z_step for cell in stack.objects]
    assert np.cbrt(6 / np.pi * np.quantile(volumes, 0.75)) == pytest.approx(12, rel=0.3)


def test_a_tiles_maps_are_freed_before_the_next_are_made():
    base, made, held = base_for(14, 2.0), [], []
    base = replace(base, plan=base.plan.model_copy(update={"tile": 16}))

    def note(_network, _inputs, outputs):
        held.append(sum(not storage.expired() for storage in made))
        made.extend(StorageWeakRef(maps.untyped_storage()) for maps in outputs)

    with base.network.register_forward_hook(note):
        assert len(base.predict(stack_of_cells(0, (12, 40, 220)).image))
    assert len(held) > 1 and not any(held)
