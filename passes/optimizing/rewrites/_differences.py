"""Proving that two small integer tensors, computed from sizes that are unknown, differ by a constant."""

import math
from typing import TypeAlias

import numpy as np

from graphdef.ir.dtypes import Array
from graphdef.ir.errors import GraphError
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import ADDITIONS, JOINS, RESHAPES, SLICES
from graphdef.ir.refs import Ref, split_ref
from graphdef.passes.rewriting import Rewriter

_MOST_ELEMENTS = 16
_MOST_TENSORS = 200

# A sum of terms: for each unknown element, its factor in each element of the tensor. The key None has the constants.
_Terms: TypeAlias = dict[tuple[Ref, int] | None, Array]


def constant_difference(build: Rewriter, first: Ref, second: Ref) -> Array | None:
    reader = _SizeReader(build)
    left, right = reader.terms(first), reader.terms(second)
    if left is None or right is None or left[None].shape != right[None].shape:
        return None
    terms = _summed(left, right, -1)
    return None if any(factors.any() for key, factors in terms.items() if key) else terms[None]


def known_zeros(build: Rewriter, ref: Ref) -> Array | None:
    """For each element, whether it is sure to be zero."""
    terms = _SizeReader(build).terms(ref)
    return None if terms is None else np.asarray(~np.any(list(terms.values()), axis=0))


class _SizeReader:
    def __init__(self, build: Rewriter) -> None:
        self._build = build
        self._seen: dict[Ref, _Terms | None] = {}

    def terms(self, ref: Ref) -> _Terms | None:
        if ref not in self._seen:
            self._seen[ref] = None
            self._seen[ref] = self._read(ref) if len(self._seen) < _MOST_TENSORS else None
        return self._seen[ref]

    def _read(self, ref: Ref) -> _Terms | None:
        build = self._build
        dims, dtype, node = build.shape(ref), build.dtype_of(ref), build.producer(ref)
        if dims is None or None in dims or dtype is None or dtype.name not in ("int32", "int64"):
            return None
        shape = [size or 0 for size in dims]
        if math.prod(shape) > _MOST_ELEMENTS:
            return None
        if (value := build.value(ref)) is not None:
            return {None: value.astype(np.int64)}
        if node is not None and (terms := self._through(node, ref)) is not None:
            return terms
        units = enumerate(np.eye(math.prod(shape), dtype=np.int64))
        return {None: np.zeros(shape, np.int64), **{(ref, index): unit.reshape(shape) for index, unit in units}}

    def _through(self, node: Node, ref: Ref) -> _Terms | None:
        if node.op in ADDITIONS or node.op == "Sub":
            left, right = map(self.terms, node.inputs)
            return None if left is None or right is None else _summed(left, right, -1 if node.op == "Sub" else 1)
        return self._moved(node, ref) if node.op in JOINS or node.op in SLICES or node.op in RESHAPES else None

    def _moved(self, node: Node, ref: Ref) -> _Terms | None:
        """Moving elements is linear, so the kernel can move the factors of each term."""
        from graphdef.interp.binding import evaluate

        build, signature = self._build, self._build.source.signature(node)
        assert signature is not None
        attrs, dtype = build.attrs(node), node.attrs["T"].numpy
        is_data = [arg.type_attr == "T" for arg in signature.inputs for _ in range(arg.count(attrs))]
        parts = [self.terms(x) if data else build.value(x) for x, data in zip(node.inputs, is_data, strict=True)]
        if any(part is None for part in parts):
            return None
        moved: _Terms = {}
        for key in {key for part in parts if isinstance(part, dict) for key in part}:
            inputs = [np.asarray(_factors(p, key), dtype) if isinstance(p, dict) else np.asarray(p) for p in parts]
            try:
                moved[key] = evaluate(node, inputs)[split_ref(ref)[1]].astype(np.int64)
            except GraphError:
                return None
        return moved


def _factors(terms: _Terms, key: tuple[Ref, int] | None) -> Array:
    return terms[key] if key in terms else np.zeros_like(terms[None])


def _summed(left: _Terms, right: _Terms, sign: int) -> _Terms:
    return {key: np.asarray(_factors(left, key) + sign * _factors(right, key)) for key in left | right}
