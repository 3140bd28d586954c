"""Strategies for any graph that a file can hold, however little sense it makes."""

import numpy as np
from hypothesis import strategies as st

from graphdef.ir import (
    Arg,
    AttrPlaceholder,
    AttrSpec,
    DType,
    Function,
    FunctionRef,
    Gradient,
    Graph,
    Library,
    Node,
    Shape,
    Signature,
    Tensor,
    Versions,
)
from graphdef.ir.attributes import ExtendedAttr
from graphdef.ir.frozen import FrozenDict, Message
from graphdef.ir.tensor import PACKED_LAYOUT
from support import wire

names = st.sampled_from(["", "x", "x:0", "x:1", "^x", "a/b", "f:out:0"]) | st.text(
    "ab \n\"'\\#}\x00\x7fé图😀", max_size=5
)
dtypes = st.sampled_from([*DType, DType(101), DType(77), DType(-1)])
int32s = st.integers(-(2**31), 2**31 - 1)
int64s = st.integers(-(2**63), 2**63 - 1)
# Text has just one spelling for every NaN.
floats = st.floats(width=32, allow_nan=False) | st.just(float("nan"))
shapes = st.builds(Shape, st.none() | st.lists(st.none() | int64s, max_size=3))
unknown_bytes = st.sampled_from([wire.number(90, 1), wire.block(91, b"?"), wire.group(92, wire.group(1))])


def few(items):
    return st.lists(items, max_size=2).map(tuple)


def mappings(keys, values):
    return st.dictionaries(keys, values, max_size=2).map(FrozenDict)


@st.composite
def packed_fields(draw):
    name = draw(st.sampled_from(sorted(PACKED_LAYOUT)))
    dtype = np.dtype(PACKED_LAYOUT[name])
    if dtype.kind == "f":
        numbers = st.floats(width=8 * dtype.itemsize, allow_nan=False)
    else:
        numbers = st.booleans() if dtype.kind == "b" else st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = draw(st.lists(numbers, min_size=1, max_size=4)) * draw(st.sampled_from([1, 70]))
    return {name: np.array(values, dtype).tobytes()}


def graphs(*, unknown_fields):
    def extras(**known):
        unknown = st.just(b"") | unknown_bytes if unknown_fields else st.just(b"")
        messages = st.builds(Message, st.fixed_dictionaries({}, optional=known), unknown)
        return messages.map(lambda message: None if message == Message() else message)

    content = st.builds(bytes.__mul__, st.binary(max_size=6), st.sampled_from([1, 1000]))
    tensors = st.builds(
        Tensor,
        dtypes,
        st.none() | shapes,
        content,
        st.just({}) | packed_fields(),
        few(st.binary()),
        extras(version_number=st.just(3)),
    )

    def values(inner):
        refs = st.builds(FunctionRef, names, mappings(names, inner), extras())
        kinds = [st.binary(), int64s, floats, st.booleans(), dtypes, shapes, tensors, refs]
        plain = st.one_of(*kinds, *map(few, kinds), st.builds(AttrPlaceholder, names), st.none())
        if not unknown_fields:
            return plain
        return plain | st.builds(ExtendedAttr, few(int64s), unknown_bytes, st.just(b"") | unknown_bytes)

    attr_values = values(values(st.booleans()))
    attrs = mappings(names, attr_values)
    debug_info = st.builds(Message, st.fixed_dictionaries({"original_node_names": st.tuples(names)}))
    full_type = st.just(Message({"type_id": 3, "args": (Message({"type_id": 1000, "i": 0}),)}))
    node_extras = extras(experimental_debug_info=debug_info, experimental_type=full_type)
    nodes = st.builds(Node.from_input_list, names, names, few(names), device=names, attrs=attrs, extras=node_extras)
    args = st.builds(Arg, names, dtypes, names, names, names, st.booleans(), extras(description=st.just("d")))
    specs = st.builds(AttrSpec, names, names, attr_values, st.none() | few(dtypes), st.none() | int64s, extras())
    signatures = st.builds(
        Signature, names, few(args), few(args), few(specs), few(names), st.booleans(), st.booleans(), extras()
    )
    ret = mappings(names, names)
    arg_attrs = mappings(st.integers(0, 2**32 - 1), attrs)
    functions = st.builds(Function, signatures, few(nodes), ret, ret, attrs, arg_attrs, extras())
    gradients = few(st.builds(Gradient, names, names, extras()))
    libraries = st.builds(Library, few(functions), gradients, gradients, extras(), st.booleans())
    versions = st.none() | st.builds(Versions, int32s, int32s, few(int32s), extras())
    return st.builds(Graph, few(nodes), libraries, versions, extras(version=st.just(7)))
