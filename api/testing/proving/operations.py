"""What one node gives, in symbols. The two graphs of a proof share one `Operations`, and so their terms."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from graphdef.interp.binding import evaluate
from graphdef.interp.registry import KERNELS
from graphdef.ir.attributes import Attrs, function_refs
from graphdef.ir.dtypes import Array, DType
from graphdef.ir.errors import GraphError
from graphdef.ir.graph import Graph
from graphdef.ir.node import Node
from graphdef.ir.ops.traits import (
    BIAS_ADDITIONS,
    BROADCASTING_BINARY,
    IDENTITIES,
    REARRANGEMENTS,
    REDUCTIONS,
    SELECTS,
    UNARY_ELEMENTWISE,
)
from graphdef.passes.rewriting.kinds import NOTES
from graphdef.passes.shapes import Fact, infer_shapes
from graphdef.testing.proving.budget import Budget, NoProofError
from graphdef.testing.proving.elementwise import Elementwise
from graphdef.testing.proving.equality import Equality
from graphdef.testing.proving.extents import SCALAR, Broadcast
from graphdef.testing.proving.hazards import Guards, Hazard, Hazards, Mask
from graphdef.testing.proving.terms import Leaf, Symbolic, Terms, has_encoding

_MOST_RIVALS = 4


class _Application(NamedTuple):
    name: str
    args: Sequence[Symbolic]
    key: int


class Operations:
    """`met` gathers the hazards of the node in hand, which runs under `guards`."""

    def __init__(self, budget: Budget) -> None:
        self.terms = Terms(budget)
        self.equality = Equality(self.terms)
        self.hazards = Hazards(self.terms, self.equality)
        self.elementwise = Elementwise(self.terms, lambda demand: self._meet("shapes", demand))
        self.is_second = False
        self.has_merged = False  # Some tensor now stands for one that is only proved equal, whose NaNs may differ.
        self.met: Mask = 0
        self.guards: Guards = frozenset()
        self.where = ""
        self._keys: dict[Hashable, int] = {}
        self._unmatched: dict[Hashable, dict[int, _Application]] = {}

    def apply(self, graph: Graph, node: Node, args: Sequence[Symbolic]) -> list[Symbolic]:
        attrs, dtypes = graph.attrs_of(node), graph.output_dtypes(node) or ()
        results = self._interpreted(graph, node, attrs, args, dtypes) if KERNELS.is_built_in(node.op) else None
        if self.has_merged and _may_see_nan_bits(node, args, dtypes):
            raise NoProofError(f"{self.where} may tell one NaN from another")
        return self._opaque(graph, node, attrs, args, dtypes) if results is None else results

    def _meet(self, kind: str, subject: Hashable, fails: Symbolic | None = None) -> None:
        if fails is not None:
            if self.guards:
                raise NoProofError(f"{self.where} may fail inside a branch")
            subject = fails.term, fails.extent
        self.met |= self.hazards.mask(Hazard(kind, subject, self.guards, self.where, fails))  # type: ignore[arg-type]

    def _interpreted(
        self, graph: Graph, node: Node, attrs: Attrs, args: Sequence[Symbolic], dtypes: Sequence[DType]
    ) -> list[Symbolic] | None:
        op, elementwise = node.op, self.elementwise
        if op in IDENTITIES or op in ("IdentityN", "NoOp", "PlaceholderWithDefault"):
            return list(args)
        if op == "Assert":
            if args[0].extent != SCALAR:
                raise NoProofError(f"the condition of {self.where} is not known to be a scalar")
            self._meet("check", None, elementwise.apply("LogicalNot", args[:1]))
            return []
        if op in ("CheckNumerics", "CheckNumericsV2"):
            self._meet(
                "check", None, elementwise.apply("LogicalNot", [elementwise.apply("IsFinite", args, DType.bool)])
            )
            return list(args)
        arrays = [arg.array for arg in args if arg.array is not None]
        if len(arrays) == len(args) and _can_fold(op, args):
            return [self.terms.constant(*pair) for pair in zip(self._run(node, arrays), dtypes, strict=True)]
        if (results := self._about_shapes(op, attrs, args, dtypes)) is not None:
            return results
        if len(dtypes) == 1 and (result := elementwise.of(op, attrs, args, dtypes[0])) is not None:
            if op in UNARY_ELEMENTWISE or op in BROADCASTING_BINARY:  # A kernel may refuse the dtype or an attribute.
                self._run(node, [np.ones((), arg.dtype.numpy) for arg in args])
            if (
                op.endswith(("Div", "Mod"))
                and result.dtype.is_integer
                and (args[1].array is None or not args[1].array.all())
            ):
                is_zero = elementwise.apply("Equal", [args[1], elementwise.number(0, result.dtype)], DType.bool)
                self._meet("division", None, evolve(is_zero, extent=result.extent))
            return [result]
        return self._moved(graph, node, args, dtypes) if op in REARRANGEMENTS else None

    def _run(self, node: Node, arrays: Sequence[Array]) -> list[Array]:
        try:
            return evaluate(node, arrays)
        except GraphError as error:
            raise NoProofError(f"a node cannot run: {error}") from None

    def _about_shapes(
        self, op: str, attrs: Attrs, args: Sequence[Symbolic], dtypes: Sequence[DType]
    ) -> list[Symbolic] | None:
        if op in ("Shape", "ShapeN"):
            return [self._shape(arg.extent, dtypes[0]) for arg in args]
        if op == "Rank" and not args[0].extent.loose:
            return [self.terms.constant(np.array(len(args[0].extent.lengths), np.int32), DType.int32)]
        if op == "Size" and (shape := args[0].extent.shape) is not None and np.prod(shape, dtype=float) < 2**31:
            return [self.terms.constant(np.array(np.prod(shape, dtype=int), dtypes[0].numpy), dtypes[0])]
        if op == "Fill" and args[0].measures is not None and args[1].extent == SCALAR:
            return [Symbolic(args[1].term, args[1].dtype, args[0].measures)]
        if op in ("Reshape", "BroadcastTo") and args[1].measures == args[0].extent:
            return [args[0]]
        if op == "EnsureShape" and promises(args[0].extent.dims, attrs["shape"].dims):
            return [args[0]]
        return None

    def _shape(self, extent: Broadcast, dtype: DType) -> Symbolic:
        if extent.shape is not None and max(extent.shape, default=0) < 2**31:
            return self.terms.constant(np.array(extent.shape, dtype.numpy), dtype)
        own = Broadcast.of((None if extent.loose else len(extent.lengths),), ("rank", extent))
        return evolve(self.terms.leaf(("Shape", extent), Leaf(dtype, own)), measures=extent)

    def _moved(
        self, graph: Graph, node: Node, args: Sequence[Symbolic], dtypes: Sequence[DType]
    ) -> list[Symbolic] | None:
        """The op's own kernel moves the numbers of the terms, as it would move the values."""
        signature = graph.signature(node)
        assert signature is not None
        attrs, type_attr = graph.attrs_of(node), signature.outputs[0].type_attr
        is_data = [arg.type_attr == type_attr for arg in signature.inputs for _ in range(arg.count(attrs))]
        pairs = list(zip(args, is_data, strict=True))
        if not dtypes or not has_encoding(dtypes[0]):
            return None
        if not all(self.terms.can_expand(arg) if moves else arg.array is not None for arg, moves in pairs):
            return None
        arrays = [self.terms.expand(arg) if moves else np.asarray(arg.array) for arg, moves in pairs]
        moved = self._run(node.with_attrs(**{type_attr: DType.int64}), arrays)
        return [self.terms.moved(elements, dtypes[0]) for elements in moved]

    def _opaque(
        self, graph: Graph, node: Node, attrs: Attrs, args: Sequence[Symbolic], dtypes: Sequence[DType]
    ) -> list[Symbolic]:
        """An uninterpreted function of whole tensors, which may also fail."""
        telling = frozenset((key, value) for key, value in attrs.items() if key not in NOTES)
        function = node.op, telling, _callees(graph, node), tuple(arg.extent for arg in args)
        known = len(self._keys)
        key = self._keys.setdefault((function, tuple(arg.term for arg in args)), known)
        rivals = self._unmatched.setdefault(function, {})
        if not self.is_second:
            rivals.setdefault(key, _Application(node.name, args, key))
        elif key == known and not _may_see_nan_bits(node, args, dtypes):
            ranked = sorted(rivals.values(), key=lambda rival: rival.name != node.name)
            for place, rival in enumerate(ranked[:_MOST_RIVALS]):
                pairs = zip(rival.args, args, strict=True)
                if not any(self.equality.doubt(old, new, in_passing=place > 0) for old, new in pairs):
                    key = self._keys[function, tuple(arg.term for arg in args)] = rival.key
                    self.has_merged = True
                    break
        if self.is_second and key in rivals:
            rivals[key] = rivals.pop(key)  # It is now the last to be tried.
        self._meet("op", key)
        given = [
            Fact(arg.dtype, arg.extent.dims) if arg.array is None else Fact.of(arg.array, arg.dtype) for arg in args
        ]
        shapes = infer_shapes(Graph(library=graph.library, versions=graph.versions))
        facts = shapes.infer_node(node.replace(attrs=dict(telling)), given)
        return [
            self.terms.leaf((key, port), Leaf(dtype, Broadcast.of(fact.shape, (key, port))))
            for port, (dtype, fact) in enumerate(zip(dtypes, facts, strict=True))
        ]


def promises(known: tuple[int | None, ...] | None, wanted: tuple[int | None, ...] | None) -> bool:
    """Whether every shape that fits `known` fits `wanted`."""
    if known is None or wanted is None:
        return wanted is None
    return len(known) == len(wanted) and all(size in (None, have) for have, size in zip(known, wanted, strict=True))


def _can_fold(op: str, args: Sequence[Symbolic]) -> bool:
    """Only where TensorFlow would get what our kernel gets, but for the last bits of a function or a sum."""
    if op in REARRANGEMENTS:
        return True
    if op in REDUCTIONS:
        return not args[0].dtype.is_floating
    is_simple = any(op in trait for trait in (UNARY_ELEMENTWISE, BROADCASTING_BINARY, SELECTS, BIAS_ADDITIONS))
    is_simple = is_simple or op in ("Const", "Range", "AddN", "Bitcast", "InvertPermutation")
    return is_simple and not any(map(_has_subnormals, args))


def _has_subnormals(constant: Symbolic) -> bool:
    if constant.array is None or constant.dtype not in (DType.float32, DType.float64, DType.bfloat16):
        return False
    with np.errstate(invalid="ignore"):
        sizes = np.abs(constant.array)
        return bool(((sizes > 0) & (sizes < np.finfo(np.promote_types(sizes.dtype, np.float32)).tiny)).any())


def _may_see_nan_bits(node: Node, args: Sequence[Symbolic], dtypes: Sequence[DType]) -> bool:
    if all(arg.dtype.is_integer or arg.dtype in (DType.bool, DType.string) for arg in args):
        return False
    if node.op in ("Bitcast", "Fingerprint") or not KERNELS.is_built_in(node.op) or any(function_refs(node.attrs)):
        return True
    return DType.string in dtypes


def _callees(graph: Graph, node: Node) -> Hashable:
    """Every function that the node may come to call, since one name may mean another body in the other graph."""
    library, names = graph.library, list(dict.fromkeys(graph.library.callees(node)))
    for name in names:
        inner = (callee for each in library.functions[name].node_list for callee in library.callees(each))
        names += [callee for callee in dict.fromkeys(inner) if callee not in names]
    return tuple(library.functions[name] for name in names)
