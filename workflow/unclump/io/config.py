"""Reading the configuration, with each problem traced to its line, and changing a line of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from unclump.core.errors import InputError, Problems
from unclump.core.settings import Settings
from unclump.io.files import write_text
from unclump.io.tables import read_text

Kind = TypeVar("Kind", bound=BaseModel)
Keys = tuple[str, ...]


@dataclass(frozen=True)
class Configuration:
    """Settings as written, where each was written, and what was written twice."""

    values: dict[str, Any]
    places: dict[Keys, str]
    repeats: tuple[str, ...] = ()

    def place(self, *keys: object) -> str:
        """Such as "config/config.yaml, line 7, models.nuclei.seed"."""
        path = tuple(map(str, keys))
        known = [path[:n] for n in range(len(path), 0, -1) if path[:n] in self.places]
        where = self.places[known[0]] if known else "--config"
        return f"{where}, {'.'.join(path)}"

    def updated(self, changes: Mapping[str, Any]) -> "Configuration":
        return replace(self, values=_without_blanks(_merged(self.values, changes)))

    def over(self, base: "Configuration") -> "Configuration":
        return replace(
            self, values=_merged(base.values, self.values), places=base.places | self.places
        )

    def names(self) -> list[str]:
        """The names of the datasets and models, valid or not."""
        sections = (self.values.get(section) for section in ("datasets", "models"))
        return [name for section in sections if isinstance(section, dict) for name in section]

    def valid_settings(self, problems: Problems) -> Settings:
        """The settings without the faulty entries, whose faults are added to `problems`."""
        try:
            return Settings.model_validate(self.values)
        except ValidationError as failure:
            errors = failure.errors()
        problems.extend(
            f"{self.place(*_keys(error))}: {describe_error(error, _sibling_names(error))}"
            for error in errors
        )
        values = _without_blanks(self.values)
        for error in errors:
            section, *entry = _keys(error)[:2]
            if entry and isinstance(values.get(section), dict):
                values[section].pop(entry[0], None)
            else:
                values.pop(section, None)
        return Settings.model_validate(values)


def read_configuration(files: Sequence[Path], overrides: Mapping[str, Any]) -> Configuration:
    """Later files win over earlier ones, and `overrides` over all."""
    values: dict[str, Any] = {}
    places: dict[Keys, str] = {}
    repeats = []
    for path in files:
        content, tree = _parse(path)
        values = _merged(values, content)
        in_file = {}
        for keys, line in _key_lines(tree):
            if keys in in_file:
                repeats.append(f"{path}, line {line}: '{keys[-1]}' is given twice")
            in_file[keys] = f"{path}, line {line}"
        places |= in_file
    return Configuration(values, places, tuple(repeats)).updated(overrides)


def change_settings(path: Path, keys: Keys, changes: Mapping[str, str | None]) -> None:
    """Give the dataset or model at `keys` these values in YAML, or with None take them out.

    Only those lines change, so that the file keeps its comments. The file is written only if the
    new text parses to exactly what was asked.
    """
    lines = read_text(path).splitlines()
    wanted, tree = _parse(path)
    line_of = {k[-1]: number - 1 for k, number in _key_lines(tree) if k[:-1] == keys}
    first = min(line_of.values(), default=0)
    indent = " " * (len(lines[first]) - len(lines[first].lstrip()))
    edited = [[line] for line in lines]
    for name, value in sorted(changes.items(), key=lambda change: change[0] not in line_of):
        new = [] if value is None else [f"{indent}{name}: {value}"]
        if name in line_of:
            edited[line_of[name]] = new
        else:
            edited[first] += new
    text = "".join(f"{line}\n" for group in edited for line in group)
    values = {name: value and yaml.safe_load(value) for name, value in changes.items()}
    expected = _without_blanks(_merged(_without_blanks(wanted), {keys[0]: {keys[1]: values}}))
    with suppress(yaml.YAMLError):
        if isinstance(result := yaml.safe_load(text), dict) and _without_blanks(result) == expected:
            return write_text(path.resolve(), text)
    asked = [f"remove '{n}'" if v is None else f"set '{n}: {v}'" for n, v in changes.items()]
    raise InputError(f"{path}: {' and '.join(asked)} for {keys[-1]} there")


def _parse(path: Path) -> tuple[dict[str, Any], yaml.Node | None]:
    text = read_text(path)
    try:
        content, tree = yaml.safe_load(text), yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else str(path)
        raise InputError(
            f"{where}: is not valid YAML ({getattr(error, 'problem', error)}); indent with spaces,"
            " and put 'single quotes' around a value that starts with * or holds \\, : or {"
        ) from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: must hold settings, such as 'datasets:' and 'models:'")
    return content, tree


def _key_lines(node: yaml.Node | None, above: Keys = ()) -> Iterator[tuple[Keys, int]]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield (*above, str(key.value)), key.start_mark.line + 1
            yield from _key_lines(value, (*above, str(key.value)))


def _merged(base: Mapping[str, Any], update: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in update.items():
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = _merged(base[key], value) if both else value
    return result


def _without_blanks(values: Mapping[Any, Any]) -> dict[str, Any]:
    """A copy with text keys. A key with no value means its default."""
    return {
        str(key): _without_blanks(value) if isinstance(value, Mapping) else value
        for key, value in values.items()
        if value is not None
    }


def _keys(error: ErrorDetails) -> Keys:
    return tuple(
        key
        for key in error["loc"]
        if isinstance(key, str) and "[" not in key and key != "constrained-int"
    )


def _sibling_names(error: ErrorDetails) -> list[str]:
    """The settings of the section that the error is in. A key that is no setting is a name."""
    section: type[BaseModel] = Settings
    for key in _keys(error)[:-1]:
        kind = section.model_fields[key].annotation if key in section.model_fields else None
        inner: list[Any] = [k for k in (kind, *get_args(kind)) if hasattr(k, "model_fields")]
        section = inner[0] if inner else section
    return list(section.model_fields)


def parse_arguments(kind: type[Kind], given: Mapping[str, Any], also: Iterable[str] = ()) -> Kind:
    """A Python call's keywords as settings. `also` are its other keywords, for hints."""
    try:
        return kind(**given)
    except ValidationError as failure:
        known = [*kind.model_fields, *also]
        raise InputError(
            *(f"{(*e['loc'], 'the call')[0]}: {describe_error(e, known)}" for e in failure.errors())
        ) from None


def describe_error(error: ErrorDetails, known: Sequence[str]) -> str:
    """What is wrong with a setting, in plain words. One of the `known` may have been meant."""
    keys = _keys(error)
    if error["type"] == "extra_forbidden":
        close = get_close_matches(keys[-1].lower(), known, 1)
        return "is not a setting here" + (f"; did you mean '{close[0]}'?" if close else "")
    if error["type"] == "string_pattern_mismatch" and keys[-1:] == ("gres",):
        return f"should be like gpu:1 or gpu:a100:1, not {error['input']!r}"
    if error["type"] == "string_pattern_mismatch":
        return f"'{error['input']}' is not a name, which has only letters, digits, _ and -"
    if error["type"] == "missing":
        return "is needed"
    if error["type"] == "string_type" and isinstance(error["input"], bool):
        return "was read as true or false; put 'single quotes' around a word such as no or off"
    if error["type"] in ("model_type", "dict_type"):
        return "should be followed by indented 'name: value' lines"
    message = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return message if isinstance(error["input"], dict) else f"{message}, not {error['input']!r}"
