"""The --feed option."""

import argparse
import json
import zipfile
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
        elif isinstance(several := _read_numpy(spec), dict):
            feeds |= several
        else:
            raise GraphError(f"say which tensor {spec!r} feeds: --feed NAME={spec}")
    return feeds


def read_value(text: str) -> Any:
    """The value that a command line gives as JSON or as the path of a .npy file."""
    try:
        return json.loads({"True": "true", "False": "false"}.get(text, text))
    except json.JSONDecodeError:
        value = _read_numpy(text)
    if isinstance(value, dict):
        raise GraphError(f"{text} holds several arrays by name, where one value is needed")
    return value


def _read_numpy(path: str) -> Any:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return dict(loaded)
    except OSError as error:
        raise GraphError(f"{path!r} is not JSON, and cannot be read as a file: {error.strerror}") from None
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise GraphError(f"{path} is not a .npy or .npz file of plain arrays: {error}") from None
