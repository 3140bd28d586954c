"""A specimen while it is being edited."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from graphdef.ir.analysis.order import ancestors, execution_order
from graphdef.ir.analysis.reachability import colocated_among, without_unused_functions
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.frozen import FrozenDict
from graphdef.ir.graph import Graph
from graphdef.ir.library import Function
from graphdef.ir.node import Node
from graphdef.ir.refs import Ref, make_ref, producer
from graphdef.ir.shape import Shape
from graphdef.ir.tensor import Tensor
from graphdef.testing.generator.choices import Choices
from graphdef.testing.generator.draft import Sizes, require
from graphdef.testing.mutating.specimens import Specimen, is_structural, result_of

T = TypeVar("T")

_ROOMY = 20_000


class Workbench(Builder):
    """A leaf is a constant or a placeholder. Mending leaves the `pinned` ones as the mutation made them."""

    def __init__(self, specimen: Specimen, choose: Choices, script: Sequence[int] = ()) -> None:
        super().__init__(specimen.graph)
        self.specimen, self.source, self.choose = specimen, specimen.graph, choose
        self.rng = np.random.default_rng(choose.below(2**32))
        self.feeds, self.steady = dict(specimen.feeds), set(specimen.steady)
        self.optional = [ref for ref in self.source.inputs if ref not in self.feeds]
        self.fetches, self.init = list(self.source.outputs), list(self.source.init)
        self.results = dict(specimen.results)
        self.pinned: set[str] = set()
        self.script, self.widths = script, list[int]()
        self.most_elements = max(_ROOMY, 2 * specimen.largest)

    def pick(self, options: Iterable[T]) -> T:
        """One of the options. If there is none, the mutation does not suit this graph."""
        listed = list(options)
        require(listed)
        return self.choose.pick(listed)

    def each(self, options: Iterable[T]) -> T:
        """Like `pick`, for a choice that a sweep makes in every way. It follows the `script` while that lasts."""
        if len(self.widths) >= len(self.script):
            return self.pick(options)
        listed = list(options)
        distinct = [option for at, option in enumerate(listed) if option not in listed[:at]]
        index = self.script[len(self.widths)]
        self.widths.append(len(distinct))
        return self.pick(distinct[index : index + 1])

    def value(self, ref: Ref) -> Array | None:
        return self.feeds[ref] if ref in self.feeds else result_of(self.results, ref)

    def known(self, ref: Ref) -> Array:
        value = self.value(ref)
        require(value is not None)
        assert value is not None
        return value

    def type_of(self, ref: Ref) -> DType:
        return self.dtype_of(ref) or DType.invalid

    def is_leaf(self, ref: Ref) -> bool:
        node = self._nodes.get(ref)
        return node is not None and (node.op == "Const" or (node.op == "Placeholder" and ref in self.feeds))

    def leaves(self, op: str | None = None) -> list[str]:
        return [name for name, node in self._nodes.items() if op in (None, node.op) and self.is_leaf(name)]

    def inner_nodes(self) -> list[Node]:
        return [node for node in self._nodes.values() if node.inputs]

    def in_order(self) -> list[Node]:
        return execution_order(self._nodes)

    def functions(self) -> Sequence[Function]:
        return self._library.function_list

    def set_functions(self, functions: Iterable[Function]) -> None:
        """Each takes the place of its namesake, or is added."""
        self._library = self._library.with_functions(functions)

    def calls_old_functions(self, node: Node) -> bool:
        return self._library is self.source.library or not any(self._library.callees(node))

    def tensors(self) -> list[Ref]:
        """The tensors with known values that something reads or fetches."""
        refs = dict.fromkeys([*(ref for node in self._nodes.values() for ref in node.inputs), *self.fetches])
        return [ref for ref in refs if self.value(ref) is not None]

    def edges(self, ref: Ref | None = None) -> list[tuple[Node, int]]:
        """Each reader of the tensor, or of any with a known value, and the position at which it reads."""
        every = ((node, position, read) for node in self._nodes.values() for position, read in enumerate(node.inputs))
        return [(node, at) for node, at, read in every if read == ref or (ref is None and self.value(read) is not None)]

    def is_structural(self, ref: Ref) -> bool:
        """Whether a tensor holds axes, sizes or indices."""
        uses = self.edges(ref) if self.type_of(ref).is_integer else ()
        return any(is_structural(self.source, node.op, node.attrs, position) for node, position in uses)

    def after(self, name: str) -> set[str]:
        """The node, and all that depend on it."""
        found, pending = {name}, [name]
        while pending:
            fresh = {node.name for node in self.source.consumers.get(pending.pop(), ())} - found
            found |= fresh
            pending += fresh
        return found

    def set_leaf(self, name: str, value: Array, dtype: DType | None = None) -> None:
        node, dtype, value = self._nodes[name], dtype or self.type_of(name), np.asarray(value)
        if node.op == "Const":
            attrs = {"value": Tensor.of(value, dtype)}
        else:
            dims: Any = self.source.placeholder_dims(node)
            if dims is not None:
                old = dims if len(dims) == value.ndim else value.shape
                dims = [None if was is None else size for was, size in zip(old, value.shape, strict=True)]
            attrs = {"shape": Shape(dims)}  # type: ignore[dict-item]
        self.add(node.replace(attrs=FrozenDict({**node.attrs, **attrs, "dtype": dtype})))
        self.results[name] = [value]
        if name in self.feeds:
            self.feeds[name] = value

    def new_const(self, value: Any, dtype: DType, like: Ref = "") -> Ref:
        """It waits for what `like` waits for, which keeps it in the same branch or loop."""
        waits = self._nodes[producer(like)].control_inputs if like else ()
        name = self.const(np.asarray(value), dtype, control_inputs=waits)
        self.results[name] = [self._nodes[name].attrs["value"].array]
        return name

    def new_input(self, value: Array, dtype: DType, *, is_steady: bool = False) -> Ref:
        name = self.placeholder("x", dtype, value.shape)
        self.feeds[name], self.results[name] = value, [value]
        if is_steady:
            self.steady.add(name)
        return name

    def reshape_leaf(self, name: str, shape: Sequence[int]) -> None:
        self.set_leaf(name, self.redrawn(self.known(name), tuple(shape)))

    def redrawn(self, like: Array, shape: Sizes | None = None) -> Array:
        """New values within the range of the old ones, so that a variance stays positive and an index in bounds."""
        shape = like.shape if shape is None else shape
        require(math.prod(shape) <= self.most_elements)
        if not like.size:
            return (
                np.full(shape, b"", object)
                if like.dtype == object
                else self.rng.integers(3, size=shape).astype(like.dtype)
            )
        if like.dtype.kind in "bcO" or not np.isfinite(reals := like.astype(np.float64)).all():
            return np.asarray(like.ravel()[self.rng.integers(like.size, size=shape)], like.dtype)
        low, high = reals.min(), reals.max()
        if low == high:
            return np.full(shape, like.flat[0], like.dtype)
        if like.dtype.kind in "iu":
            return np.asarray(self.rng.integers(like.min(), like.max(), shape, like.dtype, endpoint=True))
        shares = self.rng.random(shape)
        return np.asarray(low * shares + high * (1 - shares)).astype(like.dtype)

    def set_input(self, name: str, position: int, ref: Ref) -> None:
        node = self._nodes[name]
        self.add(node.replace(inputs=(*node.inputs[:position], ref, *node.inputs[position + 1 :])))

    def redirect(self, old: Ref, new: Ref) -> None:
        """What read or fetched one tensor gets the other, which may itself read the first."""
        for node, position in self.edges(old):
            if node.name != producer(new):
                self.set_input(node.name, position, new)
        self.fetches = [new if ref == old else ref for ref in self.fetches]

    def ports(self, name: str) -> list[Ref]:
        return [make_ref(name, port) for port, value in enumerate(self.results.get(name, ())) if value is not None]

    def prune(self) -> None:
        live = ancestors(self._nodes, [*self.fetches, *self.init])
        self._nodes = {name: colocated_among(node, live) for name, node in self._nodes.items() if name in live}

    def snapshot(self) -> tuple[Any, ...]:
        return dict(self._nodes), dict(self.feeds), dict(self.results)

    def restore(self, snapshot: tuple[Any, ...]) -> None:
        self._nodes, self.feeds, self.results = map(dict, snapshot)

    def frozen(self) -> Specimen:
        self.prune()
        nodes = self._nodes
        feeds = {ref: value for ref, value in self.feeds.items() if producer(ref) in nodes}
        inputs = [*feeds, *(ref for ref in self.optional if producer(ref) in nodes)]
        graph = Graph(
            nodes.values(),
            self._library,
            self.source.versions,
            declared_inputs=FrozenDict({ref: ref for ref in inputs}),
            declared_outputs=FrozenDict({ref: ref for ref in self.fetches}),
            declared_init=tuple(self.init),
        )
        results = {name: values for name, values in self.results.items() if name in nodes}
        return Specimen(without_unused_functions(graph), feeds, frozenset(self.steady), results)
