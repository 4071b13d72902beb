"""Cellpose 3's network, flows, augmentation and loss, on crops that a CPU gets through."""

import json
from itertools import product

import numpy as np
import torch
from cellpose import dynamics, models, transforms
from cellpose.train import _loss_fn_seg
from safetensors.torch import load_file, save_file

from contenders.contest import (
    OVERSAMPLE,
    PRETRAINED,
    Clock,
    cut_to_region,
    labels_of,
    objects_in,
    stretched,
)
from unclump.evaluation.masks import mask_scores
from unclump.imaging.scaling import resize, scaled_shape

CPU = torch.device("cpu")
CROP, BATCH = 64, 4
LEARNING_RATE = 5e-4 if PRETRAINED else 5e-3
FLOW_ERRORS, CELL_LOGITS = (0.2, 0.4, 0.8, 1.5, 0), (-2, -1, 0, 1, 2)  # an error of 0 is no limit


def train(contest, folder, seconds):
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002 (which its augmentation draws from)
    settings = {"scale": OVERSAMPLE * contest.scale}
    scenes = [cut_to_region(example, settings["scale"]) for example in contest.training]
    images = [_two_channels(image).transpose(2, 0, 1) for image, _ in scenes]
    labels = [labels_of(objects) for _, objects in scenes]
    flows = [own[1:] for own in dynamics.labels_to_flows(labels, device=CPU)]
    model = _model("cyto3" if PRETRAINED else None)
    _fit(model.net, images, flows, Clock(seconds))
    outputs = [_flows(model, example.image, settings) for example in contest.validation]

    def merit(option):
        pairs = zip(contest.validation, outputs, strict=True)
        found = [
            (e.truth, _objects(out, e.objects.shape, *option).inside(e.region)) for e, out in pairs
        ]
        return mask_scores(found)["object_F1"]

    error = max(FLOW_ERRORS, key=lambda error: merit((error, 0)))
    settings["thresholds"] = max(product([error], CELL_LOGITS), key=merit)
    weights = {name: value.contiguous() for name, value in model.net.state_dict().items()}
    save_file(weights, folder / "weights.safetensors")
    (folder / "settings.json").write_text(json.dumps(settings))


def load(folder):
    settings, model = json.loads((folder / "settings.json").read_text()), _model(None)
    torch.nn.Module.load_state_dict(model.net, load_file(folder / "weights.safetensors"))
    return lambda image: _objects(
        _flows(model, image, settings), image.shape[:2], *settings["thresholds"]
    )


def _model(weights):
    model = models.CellposeModel(model_type=weights, pretrained_model=False)
    model.net.mkldnn = False  # its own conversion cannot train, and this layout is as quick
    model.net.to(memory_format=torch.channels_last)
    return model


def _fit(network, images, flows, clock):
    optimiser = torch.optim.AdamW(network.train().parameters(), weight_decay=1e-5, fused=True)
    rng, steps = np.random.default_rng(0), 0
    while clock.done < 1:
        chosen = rng.integers(len(images), size=BATCH)
        inputs, targets, _ = transforms.random_rotate_and_resize(
            [images[k] for k in chosen],
            [flows[k] for k in chosen],
            scale_range=0.5,
            xy=(CROP, CROP),
        )
        optimiser.param_groups[0]["lr"] = clock.rate(LEARNING_RATE)
        outputs = network(torch.from_numpy(inputs).contiguous(memory_format=torch.channels_last))
        loss = _loss_fn_seg(targets, outputs[0], CPU)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        steps += 1
        print(f"step {steps}, loss {loss.item():.3f}", flush=True)


def _two_channels(image):
    """All that it takes: grey and a blank, or red and green, which tell H&E's two stains apart."""
    return image[..., :2] if image.shape[2] > 1 else np.dstack([image, np.zeros_like(image)])


def _flows(model, image, settings):
    pixels = _two_channels(resize(stretched(image), scaled_shape(image.shape, settings["scale"])))
    options = {"channels": [1, 2], "channel_axis": 2, "normalize": False, "rescale": 1.0}
    return model.eval(pixels, diameter=model.diam_mean, compute_masks=False, **options)[1][1:3]


def _objects(flows, full, flow_error, cell_logit):
    limits = {"flow_threshold": flow_error, "cellprob_threshold": cell_logit, "device": CPU}
    return objects_in(dynamics.resize_and_compute_masks(*flows, **limits).astype(np.int32), full)
