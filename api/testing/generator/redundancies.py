"""What folding and merging look for: constant subgraphs, duplicates, and near duplicates."""

from typing import Any

import numpy as np

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.refs import producer
from graphdef.testing.feeds.values import Flavour
from graphdef.testing.generator.constants import constant
from graphdef.testing.generator.draft import INDICES, SIGNED, AddedNode, Draft, Drawn, Wish, require
from graphdef.testing.generator.elementwise import arithmetic_op, either_way
from graphdef.testing.generator.moves import move

_FLAVOURS = (Flavour.PLAIN, Flavour.PLAIN, Flavour.PLAIN, Flavour.TIES, Flavour.SPECIAL, Flavour.EXTREME, Flavour.WIDE)
_SAME_WIDTH = {
    DType.float32: DType.int32,
    DType.int32: DType.float32,
    DType.float64: DType.int64,
    DType.float16: DType.int16,
    DType.uint8: DType.int8,
}
# Changing these would change what a node's inputs must be, or make its result depend on the machine.
_FIXED_ATTRS = frozenset(
    {"N", "sorted", "Truncate", "incompatible_shape_error", "grad_a", "grad_b", "grad_x", "grad_y"}
)


@move(40)
def constant_subgraph(draft: Draft) -> list[Drawn]:
    """Any other move, with constants for its inputs."""
    require(draft.depth < 2)

    def source(wish: Wish) -> Drawn:
        if wish.bound is not None:
            return island.const(draft.shared.rng.integers(wish.bound, size=wish.shape), wish.dtype)
        return island.const(draft.array(wish.dtype, wish.shape, draft.choose.pick(_FLAVOURS)), wish.dtype)

    island = Draft(draft.shared, draft.build, source, depth=2, anchor=draft.anchor)
    results = island.grow(draft.choose.pick((1, 1, 2)))
    require(results)
    draft.steps += island.steps
    last = results[-1]
    if last.dtype in SIGNED and draft.choose.chance(0.3):
        results[-1] = either_way(draft, arithmetic_op(draft, last), draft.shaped(last.dtype, last.shape), last)
    return results


@move(18)
def constant_arithmetic(draft: Draft) -> Drawn:
    """One or two ops on constants of both signs, where Python's own arithmetic gives other answers."""
    dtype = draft.choose.pick((*INDICES, DType.int8, DType.float32, DType.float32, DType.float16))
    shape, flavour = draft.sizes(draft.choose.below(2)), draft.choose.pick(_FLAVOURS)
    result = draft.const(draft.array(dtype, shape, flavour), dtype)
    for _ in range(draft.choose.pick((1, 1, 2))):
        other = draft.array(dtype, shape, draft.choose.pick((Flavour.PLAIN, flavour)))
        op = draft.pick_op(
            f"Div Mod FloorDiv FloorMod Mul AddV2 Sub {'TruncateDiv' if dtype.is_integer else 'RealDiv'}"
        )
        result = draft.op(op, result, draft.const(np.where(other == 0, 2, other), dtype))
    return result


@move(16)
def lookalike_constants(draft: Draft) -> list[Drawn]:
    """Two constants that are equal, or equal only in their bytes, their numbers or their first elements."""
    choose, dtype = draft.choose, draft.choose.pick((DType.float32, DType.int32, *_SAME_WIDTH))
    first = constant(draft, dtype, draft.sizes(choose.below(3)))
    array, kind = first.array, choose.below(6)
    if kind == 1:
        array = array.reshape(choose.pick((array.shape[::-1], (-1, 1), (1, -1))))
    elif kind == 2:
        dtype = _SAME_WIDTH[dtype]
        array = array.view(dtype.numpy)
    elif kind == 3:
        dtype = choose.pick((DType.float32, DType.float64))
        with np.errstate(over="ignore"):
            array = array.astype(dtype.numpy)
    elif kind == 4:
        array = _nudged(array)
    elif kind == 5:
        first, array = draft.const(np.zeros_like(array), dtype), -np.zeros_like(array)
    return [first, draft.const(array, dtype)]


@move(50)
def duplicate(draft: Draft) -> list[Drawn]:
    """The last few nodes again. Most often one thing differs: an attribute, the order of inputs, a port or a number."""
    choose = draft.choose
    last = [step for step in draft.steps[-6:] if step.inputs]
    require(last)
    end = draft.steps.index(choose.pick(last), max(0, len(draft.steps) - 6))
    originals = draft.steps[max(0, end - choose.below(4)) : end + 1]
    odd_one = choose.pick([originals[-1], originals[-1], *originals]) if choose.chance(0.75) else None
    copies: dict[str, Drawn] = {}
    for step in originals:
        outputs = _copied(draft, step, [copies.get(value.ref, value) for value in step.inputs], step is odd_one)
        copies |= {old.ref: new for old, new in zip(step.outputs, outputs, strict=False)}
    old = originals[-1].outputs[0]
    return [old, copies[old.ref]]


def _copied(draft: Draft, step: AddedNode, inputs: list[Drawn], altered: bool) -> list[Drawn]:
    if not inputs:
        value = step.outputs[0]
        return [draft.const(_nudged(value.array) if altered else value.array, value.dtype)]
    node = step.node
    if altered:
        node, inputs = _altered(draft, node, inputs)
    node = node.replace(name=draft.build.unique_name(node.name), inputs=[value.ref for value in inputs])
    draft.build.add(node)
    outputs = draft.compute(node, inputs)
    del outputs[len(step.outputs) :]
    return outputs


def _altered(draft: Draft, node: Node, inputs: list[Drawn]) -> tuple[Node, list[Drawn]]:
    options = [(node.with_attrs(**{key: value}), inputs) for key, value in _other_attrs(node)]
    first, *rest = inputs
    if rest and (rest[0].dtype, rest[0].rank > 0) == (first.dtype, first.rank > 0):
        options.append((node, [rest[0], first, *rest[1:]]))
    for step in draft.steps:
        if len(step.outputs) > 1 and step.node.name == producer(first.ref):
            ports = [value for value in step.outputs if value is not first and value.dtype is first.dtype]
            options += [(node, [port, *rest]) for port in ports] * 2
    return draft.choose.pick(options) if options else (node, inputs)


def _other_attrs(node: Node) -> list[tuple[str, Any]]:
    signature = op_signature(node.op)
    assert signature is not None
    changes: list[tuple[str, Any]] = []
    for key, value in signature.with_defaults(node.attrs).items():
        if key in _FIXED_ATTRS:
            continue
        if type(value) is bool:
            changes.append((key, not value))
        elif type(value) is float:
            changes.append((key, value / 2 + 0.25))
        elif key == "axis" or key.endswith("_mask"):
            changes.append((key, int(not value)))
        elif key == "padding" and value != b"EXPLICIT":
            changes.append((key, b"SAME" if value == b"VALID" else b"VALID"))
        elif key in ("DstT", "output_type", "out_type"):
            changes.append((key, DType.int32 if value is DType.int64 else DType.int64))
    return changes


def _nudged(array: Any) -> Any:
    """The array with its last element changed a little."""
    require(array.size and array.dtype.kind in "fiu")
    changed = array.copy()
    last = changed.reshape(-1)[-1:]
    last[:] = np.nextafter(last, np.zeros_like(last)) if array.dtype.kind == "f" else last ^ 1
    return changed
