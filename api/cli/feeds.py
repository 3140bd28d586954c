"""The --feed option."""

import argparse
import io
import json
import re
from typing import Any

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph

_NPY = b"\x93NUMPY"
_PICTURE = re.compile(rb"(?s)\x89PNG|\xff\xd8\xff|GIF8|BM|RIFF....WEBP")
_SOUND = re.compile(rb"(?s)RIFF....WAVE")


def add_feed_option(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("feeds")
    group.add_argument(
        "--feed",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help='a value for a tensor: JSON such as 1.5, [[1,2]], ["text"] or the tf.Example {"age":30}; '
        "a .npy, .json, picture or WAV file; any file for a string; or, with no name, a .npz file of several",
    )
    group.add_argument(
        "--pixel-range", nargs=2, type=float, metavar=("BLACK", "WHITE"), help="scale pictures (default: 0 255)"
    )
    group.add_argument("--resize-pictures", action="store_true", help="stretch pictures to the size of their inputs")


def read_feeds(args: argparse.Namespace, *graphs: Graph) -> dict[str, Any]:
    """A file that is no array is fitted to its tensor in the first of the graphs that has one of that name."""
    feeds: dict[str, Any] = {}
    for spec in args.feed:
        name, equals, text = spec.partition("=")
        if equals:
            try:
                feeds[name] = _fitted(_read(text), name, args, graphs)
            except (GraphError, UnicodeError) as error:
                raise GraphError(f"--feed {spec:.80}: {error}") from None
        elif spec.endswith(".npz"):
            from graphdef.parser.npz import load_arrays

            feeds |= load_arrays(spec)
        else:
            raise GraphError(f"say which tensor {spec!r} feeds: --feed NAME={spec}")
    return feeds


def read_value(text: str) -> Any:
    """The value that a command line gives as JSON, or as the path of a .npy or .json file."""
    value = _read(text)
    if isinstance(value, bytes):
        raise GraphError(f"{text} is not a .npy file or a .json file")
    return value


def _read(text: str) -> Any:
    """What JSON or a .npy file says, or the bytes of any other file."""
    try:
        return _from_json({"True": "true", "False": "false"}.get(text, text))
    except json.JSONDecodeError as error:
        not_json = f"{text!r:.80} is not JSON" + (f" ({error})" if text.startswith(("[", "{")) else "")
    try:
        with open(text, "rb") as file:
            return _from_file(file, text.lower())
    except OSError as error:
        raise GraphError(f"{not_json}, and cannot be read as a file: {error.strerror}") from None


def _from_file(file: io.BufferedReader, name: str) -> Any:
    is_array = name.endswith(".npy") or file.peek(len(_NPY)).startswith(_NPY)
    try:
        if is_array:
            return np.lib.format.read_array(file, allow_pickle=False)
        if name.endswith(".jsonl"):
            return _from_json_lines(file.read())
        return _from_json(file.read()) if name.endswith(".json") else file.read()
    except (json.JSONDecodeError, UnicodeError) as error:
        raise GraphError(f"{file.name} is not JSON: {error}") from None
    except (ValueError, EOFError) as error:
        raise GraphError(f"{file.name} is not a .npy file of a plain array: {error}") from None


def _from_json_lines(content: bytes) -> list[Any]:
    lines = enumerate(re.split(r"\r\n?|\n", content.decode(json.detect_encoding(content))))
    values = []
    for index, line in lines:
        try:
            values += [_from_json(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise GraphError(f"line {index + 1} is not JSON: {error.msg} at column {error.colno}") from None
    return values


def _from_json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise GraphError("the JSON is nested too deeply to be a tensor") from None
    except (json.JSONDecodeError, UnicodeError):
        raise
    except ValueError:
        raise GraphError("a number in the JSON has too many digits") from None


def _fitted(value: Any, name: str, args: argparse.Namespace, graphs: tuple[Graph, ...]) -> Any:
    items = value if isinstance(value, list) else [value]
    is_example = bool(items) and all(isinstance(item, dict) for item in items)
    if not is_example and not isinstance(value, bytes):
        return value
    from graphdef.cli.feeding import examples, inputs, pictures, sounds

    fed = inputs.fed_tensor(name, graphs)
    if is_example:
        return examples.example_feed(value, fed)
    if fed.dtype is DType.string:
        return fed.one_string(value)
    if _SOUND.match(value):
        return sounds.sound_feed(value, fed)
    if _PICTURE.match(value):
        return pictures.picture_feed(value, fed, args.pixel_range, resize=args.resize_pictures)
    raise GraphError(f"this is not a .npy file, a .json file, a WAV file, or a PNG, JPEG, GIF, BMP or WebP, and {fed}")
