"""Elementwise ops as terms, at any shape."""

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from graphdef.ir.attributes import Attrs
from graphdef.ir.dtypes import DType
from graphdef.ir.ops.traits import BIAS_ADDITIONS, BROADCASTING_BINARY, SELECTS, UNARY_ELEMENTWISE
from graphdef.testing.proving.extents import SCALAR, Broadcast
from graphdef.testing.proving.terms import Expression, Symbolic, Terms, has_encoding

# Attributes that the operands imply, or that matter only for shapes.
_IMPLIED = frozenset({"T", "N", "SrcT", "DstT", "type", "Tout", "incompatible_shape_error"})


class Elementwise:
    """`demand` is told of each condition on shapes without which the op would fail."""

    def __init__(self, terms: Terms, demand: Callable[[Hashable], None]) -> None:
        self._terms, self._demand = terms, demand

    def of(self, op: str, attrs: Attrs, args: Sequence[Symbolic], dtype: DType) -> Symbolic | None:
        """The result, or None if the op is not elementwise on these operands."""
        if op in SELECTS:
            return self._select(op, *args)
        if not args or not all(has_encoding(each) for each in (dtype, *(arg.dtype for arg in args))):
            return None
        x = args[0]
        if op in ("ZerosLike", "OnesLike"):
            return Symbolic(self._terms.scalar(op == "OnesLike", dtype), dtype, x.extent)
        if op in ("Relu", "Relu6"):
            positive = self.apply("Maximum", [x, self.number(0, dtype)])
            return positive if op == "Relu" else self.apply("Minimum", [positive, self.number(6, dtype)])
        if op == "ClipByValue":
            return self._clip(*args)
        if op in BIAS_ADDITIONS:
            is_last = attrs.get("data_format", b"NHWC") == b"NHWC" or len(x.extent.lengths) == 2
            is_known = len(x.extent.lengths) > 1 and not x.extent.loose
            return (
                self.apply("AddV2", args)
                if is_last and is_known and args[1].extent == Broadcast(x.extent.lengths[-1:])
                else None
            )
        if op == "AddN":
            self._same_shapes(args)
            # TensorFlow adds more than two floats in an order of its own.
            if dtype.is_floating and len(args) > 2:
                return self.apply(op, args)
            return functools.reduce(lambda total, each: self.apply("AddV2", [total, each]), args)
        if op == "Bitcast":
            is_simple = DType.bool not in (x.dtype, dtype) and x.dtype.numpy.itemsize == dtype.numpy.itemsize
            return None if not is_simple else x if x.dtype is dtype else self.apply(op, args, dtype)
        if op not in UNARY_ELEMENTWISE and op not in BROADCASTING_BINARY:
            return None
        if op == "Pow" and dtype.is_integer:  # It fails for some operands, in a way that no term tells.
            return None
        if attrs.get("incompatible_shape_error") is False and any(x.extent.demands(args[1].extent)):
            return None
        detail = tuple(sorted((key, value) for key, value in attrs.items() if key not in _IMPLIED and key[0] != "_"))
        return self.apply("AddV2" if op == "Add" else op, args, dtype, detail)

    def number(self, value: Any, dtype: DType) -> Symbolic:
        return Symbolic(self._terms.scalar(value, dtype), dtype, SCALAR)

    def apply(self, op: str, args: Sequence[Symbolic], dtype: DType | None = None, detail: Hashable = ()) -> Symbolic:
        extent, dtype = SCALAR, dtype or args[-1].dtype
        for arg in args:
            for demand in extent.demands(arg.extent):
                self._demand(demand)
            extent = extent.broadcast(arg.extent)
        return Symbolic(
            self._terms.number(Expression(op, dtype, detail, tuple(arg.term for arg in args))), dtype, extent
        )

    def _same_shapes(self, args: Sequence[Symbolic]) -> None:
        extents = dict.fromkeys(arg.extent for arg in args)
        self._terms.budget.spend(len(extents) ** 2)
        for first, second in itertools.combinations(extents, 2):
            self._demand(("same", frozenset([first, second])))

    def _select(self, op: str, condition: Symbolic, then: Symbolic, otherwise: Symbolic) -> Symbolic | None:
        if op == "Select":
            test, branch = condition.extent, then.extent
            is_aligned = not test.loose and not branch.loose and len(test.lengths) == len(branch.lengths)
            if test not in (SCALAR, branch) and not is_aligned:
                return None
            self._same_shapes([then, otherwise] if test == SCALAR else [then, otherwise, condition])
        return self.apply("SelectV2", [condition, then, otherwise])

    def _clip(self, x: Symbolic, low: Symbolic, high: Symbolic) -> Symbolic | None:
        if low.array is None or high.array is None or low.array.ndim or high.array.ndim:
            return None
        with np.errstate(invalid="ignore"):
            is_ordered = low.array <= high.array
        return self.apply("Maximum", [self.apply("Minimum", [x, high]), low]) if is_ordered else None
