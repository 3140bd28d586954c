"""Computing, once, the nodes whose inputs are all constant."""

import functools

import numpy as np

from graphdef.interp.budgets import metered, shared_allowance
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.limits import current_limits, limits
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.ops.traits import IMAGE_CODECS, NOT_UNIQUE, REDUCTIONS, ROUTING, SCANS
from graphdef.ir.refs import Ref
from graphdef.passes.optimizing.rewrites._common import MOST_FOLDED_BYTES
from graphdef.passes.rewriting import Const, Each, Op, Rewriter, rule
from graphdef.passes.rewriting.workspace import stored_bytes

# What folding may add to one graph in all, beyond the constants that it reads.
_MOST_GROWTH = 256 << 20
# Fewer than these take less room as floats than they do with the nodes that widen them.
_FEWEST_QUANTIZED_WEIGHTS = 64
# A smaller constant that is cast may be a mask or a table of positions, which other rules want to see.
_FEWEST_CAST_WEIGHTS = 1024
_HANDLES = (DType.resource, DType.variant)
# What the optimiser makes must not depend on whether the extra for images is installed.
_NEVER_FOLDED = ROUTING | NOT_UNIQUE | IMAGE_CODECS | {"IdentityN"}
# TensorFlow adds these up in 16 bits, and NumPy does not.
_ACCUMULATE = (REDUCTIONS | SCANS) - {"Max", "Min"}


@functools.lru_cache(maxsize=4096)
def _can_be_computed(op: str) -> bool:
    signature = op_signature(op)
    if signature is None or not signature.inputs or not signature.outputs or op in _NEVER_FOLDED:
        return False
    return not any("func" in spec.type for spec in signature.attrs)


@rule(Op(_can_be_computed, Each(Const("values")), name="node"))
def compute(build: Rewriter, node: Node, values: list[Array]) -> list[Ref] | None:
    return None if values and _widens_weights(node, values[0]) else _computed(build, node, values)


@rule(Op({"Cast", "Dequantize"}, Each(Const("values")), name="node"))
def widen_weights(build: Rewriter, node: Node, values: list[Array]) -> list[Ref] | None:
    """For a graph that is run or translated, and not saved."""
    return _computed(build, node, values)


def _widens_weights(node: Node, first: Array) -> bool:
    """Whether the node reads weights that are stored in few bits to keep the file small."""
    if node.op == "Cast" and node.attrs["DstT"] in (DType.float32, DType.float64):
        return first.itemsize <= 2 and first.dtype != bool and first.size >= _FEWEST_CAST_WEIGHTS
    return node.op == "Dequantize" and first.size >= _FEWEST_QUANTIZED_WEIGHTS


def _computed(build: Rewriter, node: Node, values: list[Array]) -> list[Ref] | None:
    """A node that fails stays, so that it fails when it is run. So does one that is too large or too slow."""
    dtypes = [build.dtype_of(ref) or DType.invalid for ref in build.outputs(node.name)]
    if not dtypes or any(dtype in _HANDLES for dtype in dtypes) or build.memo.get((compute, node.name)) is node:
        return None
    if node.op in _ACCUMULATE and dtypes[0] in (DType.float16, DType.bfloat16):
        return None
    tensors = [source.attrs["value"] for source in map(build.producer, dict.fromkeys(node.inputs)) if source]
    if node.op == "Identity":
        return [build.const(tensors[0])]
    read = sum(map(stored_bytes, tensors))
    growth = build.memo.get(compute, 0)
    allowed = max(read, min(MOST_FOLDED_BYTES, _MOST_GROWTH - growth))
    results = _evaluate(node, values, allowed)
    if results is None or (made := sum(map(_bytes_of, results))) > allowed:
        build.memo[compute, node.name] = node
        return None
    build.memo[compute] = growth + max(made - read, 0)
    return [build.const(result, dtype) for result, dtype in zip(results, dtypes, strict=True)]


def _evaluate(node: Node, values: list[Array], allowed: int) -> list[Array] | None:
    from graphdef.interp.binding import evaluate  # It loads every kernel, which many graphs never need.

    room = min(4 * allowed + MOST_FOLDED_BYTES, current_limits().tensor_bytes)
    try:
        with limits(tensor_bytes=room), shared_allowance() as meter, metered(meter):
            return [np.asarray(result) for result in evaluate(node, values)]
    except (GraphError, MemoryError):
        return None


def _bytes_of(array: Array) -> int:
    return sum(map(len, array.flat)) + array.size if array.dtype == object else array.nbytes


RULES = (compute,)
