"""Which channel a setting means. It gives a name, or a number from 1."""

from collections.abc import Sequence

from unclump.core.errors import InputError


def channel_index(wanted: str, names: Sequence[str], shown_as: str = "") -> int:
    """Where names are numbers too, "name 1" and "number 1" say which is meant."""
    place = f"{shown_as}: " if shown_as else ""
    if not (meanings := _meanings(wanted, names)):
        raise InputError(f"{place}has no channel '{wanted}', only {', '.join(names)}")
    first, *others = meanings
    if others:
        raise InputError(
            f"{place}has the channels {', '.join(names)}, so '{wanted}' could be a name, or a"
            f" number counted from 1. Write 'name {names[first]}' for the channel of that name,"
            f" or 'number {wanted}' for the channel named {names[others[0]]}"
        )
    return first


def channel_setting(index: int, names: Sequence[str]) -> str:
    """What to write in the settings for this channel."""
    number = str(index + 1)
    return number if _meanings(number, names) == [index] else f"number {number}"


def _meanings(wanted: str, names: Sequence[str]) -> list[int]:
    """The channel with that name, and then the one with that number."""
    text = wanted.lower()
    named = [k for k, name in enumerate(names) if text in _spellings(name.lower())]
    numbered = [k for k in range(len(names)) if text in (str(k + 1), f"number {k + 1}")]
    return list(dict.fromkeys(named[:1] + numbered))


def _spellings(name: str) -> set[str]:
    """YAML reads 01 as the number 1."""
    plain = str(int(name)) if name.isdecimal() else name
    return {name, plain, f"name {name}", f"name {plain}"}
