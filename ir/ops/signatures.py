"""The signatures of TensorFlow's ops, read on demand from the data that `tools/generate_signatures.py` writes."""

import functools
import json
import os
from collections.abc import Collection
from typing import Any

from graphdef.ir.attributes import to_attr
from graphdef.ir.dtypes import DType
from graphdef.ir.signature import Arg, AttrSpec, Signature
from graphdef.ir.tensor import Tensor

# Two ops of our own anchor the results and the effects of a function body while it is a graph. No file holds them.
RESULT_OP = "_Result"
EFFECTS_OP = "_Effects"

# TensorFlow does not mark these as stateful, nor the old ops that reach a TensorArray through a string. Each node has a
# random stream, a cache or a queue of its own, or ends the run.
_UNMARKED_STATEFUL = frozenset(
    {"FractionalAvgPool", "FractionalMaxPool", "SamplingDataset", "ShuffleAndRepeatDataset", "ShuffleDataset"}
    | {"Abort", "Batch", "CacheDataset", "Unbatch", "UnbatchGrad"}
)

_decoded = {
    RESULT_OP: Signature(
        RESULT_OP,
        (Arg("input", type_attr="T"),),
        (Arg("output", type_attr="T"),),
        (AttrSpec("T", "type"),),
        is_stateful=True,
    ),
    EFFECTS_OP: Signature(EFFECTS_OP, is_stateful=True),
}


# Those of users' own ops, which come before TensorFlow's.
registered_signatures: dict[str, Signature] = {}


def op_names() -> Collection[str]:
    return _records().keys() | registered_signatures if registered_signatures else _records().keys()


def op_signature(op: str) -> Signature | None:
    """The signature of one of TensorFlow's ops or of a registered op, or None for any other name."""
    signature = registered_signatures.get(op) or _decoded.get(op)
    if signature is None and op in _records():
        name, inputs, outputs, specs, flags = json.loads(_records()[op])
        signature = _decoded[op] = Signature(
            name,
            tuple(map(_decode_arg, inputs)),
            tuple(map(_decode_arg, outputs)),
            tuple(map(_decode_spec, specs)),
            is_stateful="is_stateful" in flags or name in _UNMARKED_STATEFUL or name.startswith("TensorArray"),
            is_commutative="is_commutative" in flags,
        )
    return signature


@functools.cache
def _records() -> dict[str, str]:
    with open(os.path.join(os.path.dirname(__file__), "signatures.jsonl"), encoding="ascii") as lines:
        return {line[2 : line.index('"', 2)]: line for line in lines}


def _decode_arg(record: dict[str, Any]) -> Arg:
    return Arg(**{**record, "type": DType(record.get("type", 0))})


def _decode_spec(record: dict[str, Any]) -> AttrSpec:
    kind = record["type"].removeprefix("list(").removesuffix(")")

    def decode(item: Any) -> Any:
        if kind == "type":
            return DType(item)
        if kind == "tensor":
            return Tensor.of(item[1], DType(item[0]))
        return item.encode("latin-1") if kind == "string" else to_attr(item, kind)

    default = None
    if "default" in record:
        default = decode(record["default"]) if kind == record["type"] else tuple(map(decode, record["default"]))
    allowed = tuple(map(decode, record["allowed"])) if "allowed" in record else None
    return AttrSpec(record["name"], record["type"], default, allowed, record.get("minimum"))
