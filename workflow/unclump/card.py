"""model.json: all there is to know about a trained model, apart from its weights."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from unclump.errors import InputError
from unclump.io.files import content_digest
from unclump.io.tables import read_text
from unclump.settings import Method

FORMAT_VERSION = 1
CARD, WEIGHTS = "model.json", "weights.safetensors"


class Source(BaseModel):
    """A sample that a model learned from, with the SHA-256 of each of its files."""

    sample: str
    split: str
    digests: dict[str, str]


class Card(BaseModel):
    """`model` holds the method's own plan and thresholds. `diameter` is in pixels."""

    format_version: int
    method: Method
    classes: list[str]
    patch_classes: dict[int, str]
    diameter: float
    pixel_size_um: float | None
    settings: dict[str, Any]
    model: dict[str, Any]
    versions: dict[str, str]
    training: list[Source]
    weights_sha256: str


def read_card(folder: Path) -> Card:
    """The card of a model folder that is whole, and of a format that this release knows."""
    if not (folder / CARD).is_file():
        raise InputError(f"{folder}: is not a model folder, as it has no {CARD}")
    try:
        content = json.loads(read_text(folder / CARD))
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder}: was saved in a newer format; upgrade unclump to use it")
        card = Card.model_validate(content)
    except (json.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{folder / CARD}: is damaged; copy or train the model again") from error
    if not (folder / WEIGHTS).is_file() or content_digest(folder / WEIGHTS) != card.weights_sha256:
        raise InputError(
            f"{folder / WEIGHTS}: is missing or damaged; copy or train the model again"
        )
    return card
