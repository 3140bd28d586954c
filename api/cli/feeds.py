"""The --feed option."""

import argparse
import json
from typing import Any

import numpy as np

from graphdef.ir.errors import GraphError


def add_feed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--feed",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help='a value for a tensor: a .npy file, or JSON such as 1.5, [[1,2]] or ["text"]; or a .npz file of several',
    )


def read_feeds(specs: list[str]) -> dict[str, Any]:
    feeds: dict[str, Any] = {}
    for spec in specs:
        name, equals, value = spec.partition("=")
        if equals:
            feeds[name] = read_value(value)
        elif spec.endswith(".npz"):
            from graphdef.parser.npz import load_arrays

            feeds |= load_arrays(spec)
        else:
            raise GraphError(f"say which tensor {spec!r} feeds: --feed NAME={spec}")
    return feeds


def read_value(text: str) -> Any:
    """The value that a command line gives as JSON or as the path of a .npy file."""
    try:
        return json.loads({"True": "true", "False": "false"}.get(text, text))
    except json.JSONDecodeError:
        pass
    try:
        with open(text, "rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise GraphError(f"{text!r} is not JSON, and cannot be read as a file: {error.strerror}") from None
    except (ValueError, EOFError) as error:
        raise GraphError(f"{text} is not a .npy file of a plain array: {error}") from None
