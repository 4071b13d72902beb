"""Reading the card of a model folder, in any format that was ever released."""

import json
from pathlib import Path
from typing import Any

from unclump.core.card import FORMAT_VERSION, Card, polarity_of
from unclump.core.errors import InputError
from unclump.core.samples import default_held_out
from unclump.io.files import content_digest
from unclump.io.images.calibration import is_printer_resolution
from unclump.io.tables import read_text

CARD, WEIGHTS = "model.json", "weights.safetensors"


class NewerFormat(InputError):
    """A model from a later release. It may well be valid, so it must not be replaced."""


def read_card(folder: Path) -> Card:
    """Checks the weights, and gives the card in today's format. The folder is not changed."""
    if not (folder / CARD).is_file():
        raise InputError(f"{folder}: is not a model folder, as it has no {CARD}")
    text = read_text(folder / CARD)
    try:
        content = json.loads(text)
        version = content["format_version"]
        if version <= FORMAT_VERSION:
            card = Card.model_validate(_upgrade(content))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged_card(folder) from error
    if version > FORMAT_VERSION:
        raise NewerFormat(f"{folder}: was saved in a newer format; upgrade unclump to use it")
    if not (folder / WEIGHTS).is_file() or content_digest(folder / WEIGHTS) != card.weights_sha256:
        raise InputError(
            f"{folder / WEIGHTS}: is missing or damaged; copy or train the model again"
        )
    return card


def damaged_card(folder: Path) -> InputError:
    return InputError(f"{folder / CARD}: is damaged; copy or train the model again")


def _upgrade(card: dict[str, Any]) -> dict[str, Any]:
    version = card["format_version"]
    if version == 1:
        card = _from_format_1(card)
    return _from_format_2(card) if version <= 2 else card


def _from_format_2(card: dict[str, Any]) -> dict[str, Any]:
    """Format 1 models were saved again as format 2. Only their normaliser shows which they are."""
    plan = card["model"]["plan"]
    normaliser = {"by_cells": False} | plan["normaliser"] | {"fills_padding": True}
    if not normaliser["by_cells"]:
        normaliser["fewest_levels"] = round(max(normaliser["floors"]) / 3)
    # The skew was measured on the channels' mean, so it gives the polarity of only a lone one.
    if len(normaliser["floors"]) == 1 and not plan.get("z_step") and card.get("references"):
        normaliser["sides"] = [polarity_of([look["skew"] for look in card["references"]["looks"]])]
    model = card["model"] | {"plan": plan | {"normaliser": normaliser}}
    return card | {"model": model, "trained_in_format": 2 if normaliser["by_cells"] else 1}


def _from_format_1(card: dict[str, Any]) -> dict[str, Any]:
    """Each method had a different plan, and the sample's name decided what was held out."""
    model = card["model"]
    plan = model["plan"] | {"diameter": card["diameter"]}
    if "normaliser" in model:
        plan["normaliser"] = model.pop("normaliser")
    if "zoom" in plan:
        plan["stretch"] = plan.pop("zoom")
    if outliner := plan.get("outliner"):
        plan["blobs"] = outliner.pop("blobs")
        outliner["working_diameter"] = outliner.pop("scale") * card["diameter"]
    if blobs := plan.pop("blobs", None):
        plan["appearance"] = {"bright": blobs["bright"], "channel": blobs["channel"]}
    sources = [
        s | {"held_out": default_held_out(s["sample"], s["split"])} for s in card["training"]
    ]
    size = None if is_printer_resolution(card["pixel_size_um"]) else card["pixel_size_um"]
    return card | {"model": model | {"plan": plan}, "training": sources, "pixel_size_um": size}
