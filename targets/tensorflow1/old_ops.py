"""The ops of TensorFlow 1.15, from the data that `tools/generate_tensorflow1_ops.py` writes."""

import json
from pathlib import Path
from typing import NamedTuple

VERSION = 134


class OldOp(NamedTuple):
    choices: dict[str, list[int | str] | None]
    required: list[str]
    kernels: list[dict[str, list[int]]]


_LINES = Path(__file__).with_name("ops.jsonl").read_text(encoding="ascii").splitlines()
OLD_OPS = {name: OldOp(*rest) for name, *rest in map(json.loads, _LINES)}
