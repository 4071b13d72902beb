"""Which training images, or strips of them, are held out for validation. Only names decide."""

from collections.abc import Mapping
from typing import Literal

from unclump.core.samples import Split
from unclump.core.text import text_digest

VALIDATION_SHARE = 0.2
FEWEST_TO_SET_ASIDE_WHOLE = 10

# How much of an image is held out: none, all, or a strip at one side.
HeldOut = Literal["none", "all", "right", "bottom", "left", "top"]
SIDES: tuple[HeldOut, ...] = ("right", "bottom", "left", "top")


def name_hash(name: str) -> float:
    """A number in [0, 1) that depends on this name alone, so that other rows cannot change it."""
    return int(text_digest(name)[:8], 16) / 16**8


def assigned_splits(asked: Mapping[str, Split], hold_out: bool = True) -> dict[str, Split]:
    """The part that each annotated image plays, by name, given the split that the user asked for.

    With no validation images, about a fifth of the training images are set aside. Where there
    are few, whole images are too dear, and each gives a strip instead.
    """
    names = [name for name, split in asked.items() if split in ("", "train")]
    drawn = {name for name in names if name_hash(name) < VALIDATION_SHARE}
    assigned: dict[str, Split]
    if not hold_out or "validation" in asked.values():
        assigned = dict.fromkeys(names, "train")
    elif len(names) >= FEWEST_TO_SET_ASIDE_WHOLE and 0 < len(drawn) <= len(names) / 2:
        assigned = {name: "validation" if name in drawn else "train" for name in names}
    else:
        assigned = dict.fromkeys(names, "parts")
    return {**asked, **assigned}


def usually_held_out(name: str, split: str) -> HeldOut:
    """What an image gives up for validation, unless a rare class needs it."""
    if split == "parts":
        return SIDES[int(len(SIDES) * name_hash(f"side of {name}"))]
    return "all" if split == "validation" else "none"
