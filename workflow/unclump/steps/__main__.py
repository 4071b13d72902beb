"""Runs one step: `python -m unclump.steps MODULE.FUNCTION --name VALUE ...`.

The function's own signature says which options there are, and their types.
"""

import argparse
import inspect
import logging
import sys
from importlib import import_module
from typing import get_origin

from pydantic import validate_call

from unclump.errors import InputError


def main(name: str, *arguments: str) -> None:
    module, _, function = name.partition(".")
    step = getattr(import_module(f"unclump.steps.{module}"), function)
    parser = argparse.ArgumentParser(prog=name, argument_default=argparse.SUPPRESS)
    for option, parameter in inspect.signature(step).parameters.items():
        many = get_origin(parameter.annotation) is list
        parser.add_argument(f"--{option}", nargs="*" if many else "?")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("unclump").setLevel(logging.INFO)
    try:
        validate_call(step)(**vars(parser.parse_args(arguments)))
    except InputError as error:
        sys.exit(error.report())
    except OSError as error:  # such as a full disk
        sys.exit(InputError(f"{name}: {error}").report())


if __name__ == "__main__":
    main(*sys.argv[1:])
