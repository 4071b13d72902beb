"""Turning the model.json of an earlier format into today's."""

from typing import Any

from unclump.core.holding_out import usually_held_out
from unclump.core.references import side_of
from unclump.io.images.calibration import is_a_printers


def upgraded(card: dict[str, Any]) -> dict[str, Any]:
    version = card["format_version"]
    if version == 1:
        card = _from_format_1(card)
    return _from_format_2(card) if version <= 2 else card


def _from_format_2(card: dict[str, Any]) -> dict[str, Any]:
    """Format 2 saved format 1 models again as its own, and only their normaliser tells."""
    plan = card["model"]["plan"]
    normaliser = {"by_cells": False} | plan["normaliser"] | {"fills_padding": True}
    if not normaliser["by_cells"]:
        normaliser["fewest_levels"] = round(max(normaliser["floors"]) / 3)
    # The looks are of the channels' mean, so they tell the side only of a lone channel.
    if len(normaliser["floors"]) == 1 and not plan.get("z_step") and card.get("references"):
        normaliser["sides"] = [side_of([look["skew"] for look in card["references"]["looks"]])]
    model = card["model"] | {"plan": plan | {"normaliser": normaliser}}
    return card | {"model": model, "trained_in_format": 2 if normaliser["by_cells"] else 1}


def _from_format_1(card: dict[str, Any]) -> dict[str, Any]:
    """Each method then had a plan of its own shape, and a strip followed from a name alone."""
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
        s | {"held_out": usually_held_out(s["sample"], s["split"])} for s in card["training"]
    ]
    size = None if is_a_printers(card["pixel_size_um"]) else card["pixel_size_um"]
    return card | {"model": model | {"plan": plan}, "training": sources, "pixel_size_um": size}
