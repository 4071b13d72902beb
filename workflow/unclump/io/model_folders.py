"""Reading the card of a model folder, in any format that was ever released."""

import json
from pathlib import Path

from unclump.core.card import FORMAT_VERSION, Card
from unclump.core.errors import InputError
from unclump.io.files import content_digest
from unclump.io.old_cards import upgraded
from unclump.io.tables.delimited import read_text

CARD, WEIGHTS = "model.json", "weights.safetensors"


class NewerFormat(InputError):
    """A model that is whole, for all that this release can tell, and must not be replaced."""


def read_card(folder: Path) -> Card:
    """The card of a model folder that is whole, in today's format. The folder is not changed."""
    if not (folder / CARD).is_file():
        raise InputError(f"{folder}: is not a model folder, as it has no {CARD}")
    text = read_text(folder / CARD)
    try:
        content = json.loads(text)
        version = content["format_version"]
        if version <= FORMAT_VERSION:
            card = Card.model_validate(upgraded(content))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(folder) from error
    if version > FORMAT_VERSION:
        raise NewerFormat(f"{folder}: was saved in a newer format; upgrade unclump to use it")
    if not (folder / WEIGHTS).is_file() or content_digest(folder / WEIGHTS) != card.weights_sha256:
        raise InputError(
            f"{folder / WEIGHTS}: is missing or damaged; copy or train the model again"
        )
    return card


def damaged(folder: Path) -> InputError:
    return InputError(f"{folder / CARD}: is damaged; copy or train the model again")
