"""TensorArrays. They are mutable, so an element's shape is one that covers every write to its array."""

from graphdef.ir.dtypes import DType
from graphdef.ir.node import Node
from graphdef.ir.shape import Shape
from graphdef.passes.shapes.calls import InferenceContext
from graphdef.passes.shapes.contents import ArrayContent
from graphdef.passes.shapes.facts import Fact
from graphdef.passes.shapes.registry import shape_rule
from graphdef.passes.shapes.shape_rules._common import Result, after, concatenated, declared, length_of, lone_int
from graphdef.passes.shapes.sizes import Size, Sizes, compatible, merge, multiply, static

# The key under which writes through an unknown handle are kept.
_ANY_ARRAY = ("TensorArray",)
_FLOW: Sizes = ()


def _versions(name: str) -> list[str]:
    return [f"TensorArray{name}{version}" for version in ("", "V2", "V3")]


def _write(handle: Fact, sizes: Sizes | None, context: InferenceContext) -> Result:
    array = handle.content
    if isinstance(array, ArrayContent):
        sizes = merge(array.declared, sizes, "the shapes of the array's elements and of the new one")
    context.store.write(array.key if isinstance(array, ArrayContent) else _ANY_ARRAY, static(sizes))
    return _FLOW


def _element(handle: Fact, context: InferenceContext) -> Sizes | None:
    array = handle.content
    if not isinstance(array, ArrayContent):
        return None
    written = context.store.read(array.key).join(context.store.read(_ANY_ARRAY)).dims
    return merge(array.declared, written) if compatible(array.declared, written) else array.declared


def _length(handle: Fact) -> int | None:
    return handle.content.length if isinstance(handle.content, ArrayContent) else None


@shape_rule(*_versions(""))
def create(
    size: Fact, *, element_shape: Shape, dynamic_size: bool, op: str, node: Node, context: InferenceContext
) -> list[Result]:
    key = (id(context.graph), node.name)
    array = ArrayContent(key, declared(element_shape.dims), None if dynamic_size else lone_int(size))
    if op.endswith("V3"):
        return [Fact(DType.resource, content=array), _FLOW]
    return [Fact(DType.string, content=array)]


@shape_rule(*_versions("Grad"))
def gradient(handle: Fact, flow: Fact, *, op: str) -> list[Result]:
    """A gradient array reads as zeros shaped like the forward elements, so the two share one entry."""
    return [handle, _FLOW] if op.endswith("V3") else [handle]


@shape_rule("TensorArrayGradWithShape")
def gradient_with_shape(
    handle: Fact, flow: Fact, shape_to_prepend: Fact, *, node: Node, context: InferenceContext
) -> list[Result]:
    key = (id(context.graph), node.name)
    context.store.write(key, None)
    return [Fact(DType.resource, content=ArrayContent(key, None, _length(handle))), _FLOW]


@shape_rule(*_versions("Write"))
def write(handle: Fact, index: Fact, value: Fact, flow: Fact, *, context: InferenceContext) -> Result:
    return _write(handle, value.sizes, context)


@shape_rule(*_versions("Scatter"))
def scatter(handle: Fact, indices: Fact, value: Fact, flow: Fact, *, context: InferenceContext) -> Result:
    return _write(handle, after(value, 1), context)


@shape_rule("TensorArrayUnpack")
def unpack(handle: Fact, value: Fact, flow: Fact, *, context: InferenceContext) -> Result:
    return _write(handle, after(value, 1), context)


@shape_rule(*_versions("Split"))
def split(handle: Fact, value: Fact, lengths: Fact, flow: Fact, *, context: InferenceContext) -> Result:
    sizes = set(lengths.items or [None])
    return _write(handle, concatenated((sizes.pop() if len(sizes) == 1 else None,), after(value, 1)), context)


@shape_rule(*_versions("Read"))
def read(handle: Fact, index: Fact, flow: Fact, *, context: InferenceContext) -> Result:
    return _element(handle, context)


def _stacked(handle: Fact, count: Size, element_shape: Shape, context: InferenceContext) -> Result:
    """The op's `element_shape` is enforced, and from then on gives a shape to elements that were never written."""
    wanted = declared(element_shape.dims)
    own = handle.content.declared if isinstance(handle.content, ArrayContent) else None
    fixed = merge(own, wanted, "the element shapes of the array and the op")
    if fixed != own:
        _write(handle, fixed, context)
    element = _element(handle, context)
    return concatenated((count,), merge(fixed, element) if compatible(fixed, element) else fixed)


@shape_rule(*_versions("Gather"))
def gather(handle: Fact, indices: Fact, flow: Fact, *, element_shape: Shape, context: InferenceContext) -> Result:
    return _stacked(handle, length_of(indices, "indices"), element_shape, context)


@shape_rule("TensorArrayPack")
def pack(handle: Fact, flow: Fact, *, element_shape: Shape, context: InferenceContext) -> Result:
    return _stacked(handle, _length(handle), element_shape, context)


@shape_rule(*_versions("Concat"))
def concat(handle: Fact, flow: Fact, *, element_shape_except0: Shape, context: InferenceContext) -> list[Result]:
    length, element, rest = _length(handle), _element(handle, context), declared(element_shape_except0.dims)
    if length and element:
        return [(multiply(length, element[0]), *element[1:]), (length,)]
    # With no elements, the result has the shape that the attribute gives, if that is complete.
    if element and (rest is None or None in rest):
        rest = static(element[1:])
    return [concatenated((None,), rest), (length,)]


@shape_rule(*_versions("Size"))
def size(handle: Fact, flow: Fact) -> Result:
    return Fact.of_items([_length(handle)], DType.int32, scalar=True)


@shape_rule(*_versions("Close"))
def close(handle: Fact) -> list[Result]:
    return []


@shape_rule("Stack", "StackV2")
def create_stack(*most: Fact, node: Node, context: InferenceContext) -> Result:
    dtype = DType.resource if most else DType.string
    return Fact(dtype, content=ArrayContent((id(context.graph), node.name), None, None))


@shape_rule("StackPush", "StackPushV2")
def push(handle: Fact, value: Fact, *, context: InferenceContext) -> Result:
    _write(handle, value.sizes, context)
    return value


@shape_rule("StackPop", "StackPopV2")
def pop(handle: Fact, *, context: InferenceContext) -> Result:
    return _element(handle, context)


@shape_rule("StackClose", "StackCloseV2")
def close_stack(handle: Fact) -> list[Result]:
    return []
