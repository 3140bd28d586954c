"""Tensor lists and optionals."""

import itertools

import numpy as np
from cases._scripts import Script, numbers

FLOAT = {"element_dtype": "float32"}
NO_INDICES = np.zeros(0, np.int32)

MAKERS = {
    "empty": lambda s: s.EmptyTensorList([2], -1, **FLOAT),
    "full": lambda s: s.TensorListPushBack(s.EmptyTensorList(-1, 1, **FLOAT), numbers(2)),
    "unset": lambda s: s.TensorListReserve([2], 3, **FLOAT),
    "shapeless": lambda s: s.TensorListReserve(-1, 2, **FLOAT),
    "gaps": lambda s: s.TensorListSetItem(s.TensorListReserve([-1], 3, **FLOAT), 1, numbers(2)),
    "rows": lambda s: s.TensorListFromTensor(numbers(3, 2), np.int64([-1])),
    "declared": lambda s: s.TensorListFromTensor(numbers(2, 2), [2]),
    "scalars": lambda s: s.TensorListFromTensor(numbers(3), NO_INDICES),
    "ragged": lambda s: s.TensorListSplit(numbers(5, 2), [-1, 2], np.int64([1, 0, 4])),
    "scattered": lambda s: s.TensorListScatter(numbers(2, 2), [3, 0], [2]),
    "sized": lambda s: s.TensorListScatterV2(numbers(2, 2), [1, 0], -1, 3),
}


def stack(script, handle, shape=-1, **attributes):
    return script.TensorListStack(handle, shape, **FLOAT, **attributes)


USES = {
    "TensorListStack": [stack, lambda s, h: stack(s, h, [2], num_elements=3), lambda s, h: stack(s, h, [3])],
    "TensorListLength": [lambda s, h: (s.TensorListLength(h), s.TensorListElementShape(h, shape_type="int64"))],
    "TensorListGetItem": [lambda s, h, i=i: s.TensorListGetItem(h, i, -1, **FLOAT) for i in (0, 3)],
    "TensorListGather": [lambda s, h, i=i: s.TensorListGather(h, i, -1, **FLOAT) for i in ([2, 1], NO_INDICES)],
    "TensorListPopBack": [lambda s, h: s.TensorListPopBack(h, -1, **FLOAT)[1]],
    "TensorListPushBack": [lambda s, h: stack(s, s.TensorListPushBack(h, numbers(2, seed=1)))],
    "TensorListSetItem": [
        lambda s, h: (stack(s, s.TensorListSetItem(h, 0, numbers(2, seed=1))), stack(s, h, [2])),
        lambda s, h: stack(s, s.TensorListSetItem(h, 4, numbers(2), resize_if_index_out_of_bounds=True)),
    ],
    "TensorListResize": [lambda s, h, n=n: stack(s, s.TensorListResize(h, n), [2]) for n in (1, 5)],
    "TensorListConcat": [lambda s, h: s.TensorListConcat(h, **FLOAT)],
    "TensorListConcatV2": [lambda s, h: s.TensorListConcatV2(h, [-1], np.int64([1, 2, 3]), **FLOAT)],
    "TensorListScatterIntoExistingList": [
        # No gap is left: TensorFlow fills one with malformed elements.
        lambda s, h: stack(s, s.TensorListScatterIntoExistingList(h, numbers(4, 2, seed=1), [3, 0, 1, 2]))
    ],
    "TensorListConcatLists": [lambda s, h: stack(s, s.TensorListConcatLists(h, h, **FLOAT))],
    "TensorListPushBackBatch": [
        lambda s, h: stack(s, s.Unpack(s.TensorListPushBackBatch(s.Pack([h, h]), numbers(2, 2)), num=2)[1])
    ],
    "AddN": [lambda s, h: stack(s, s.AddN([h, s.ZerosLike(h), h]))],
}

OTHERS = [
    lambda s: s.TensorListLength(s.TensorListReserve(-1, -1, **FLOAT)),
    lambda s: s.TensorListLength(s.TensorListReserve(2, 1, **FLOAT)),
    lambda s: s.TensorListLength(s.TensorListFromTensor(numbers(2, 2), [3])),
    lambda s: s.TensorListLength(s.TensorListFromTensor(numbers(), -1)),
    lambda s: s.TensorListLength(s.TensorListSplit(numbers(4), -1, np.int64([1, 2]))),
    lambda s: s.TensorListLength(s.TensorListScatterV2(numbers(1), [2], -1, 2)),
    lambda s: s.TensorListLength(s.TensorListScatter(numbers(1), [-1], -1)),
    lambda s: s.TensorListLength(s.AddN([MAKERS["unset"](s), MAKERS["shapeless"](s)])),
    lambda s: s.TensorListLength(s.AddN([MAKERS["unset"](s), MAKERS["empty"](s)])),
    lambda s: s.TensorListLength(s.OptionalNone()),
    lambda s: s.TensorListStack(MAKERS["rows"](s), -1, element_dtype="int32"),
    lambda s: s.TensorListStack(
        s.TensorListScatter(numbers(1, dtype=object), [1], NO_INDICES), -1, element_dtype="string"
    ),
]


def optionals():
    types = {"output_types": ["float32", "int32"]}
    for shapes in ([[2], []], [[3], None]):
        script = Script()
        some = script.OptionalFromValue([numbers(2), np.int32(4)])
        total = script.AddN([some, script.ZerosLike(some), some])
        values = script.OptionalGetValue(total, output_shapes=shapes, **types)
        yield script.case("OptionalGetValue", *values, script.OptionalHasValue(some))
    script = Script()
    none = script.AddN([script.OptionalNone(), script.ZerosLike(script.OptionalNone())])
    yield script.case("OptionalNone", script.OptionalHasValue(none))
    yield script.case("OptionalNone", *script.OptionalGetValue(none, output_shapes=[None, None], **types))


def cases():
    for group, uses in USES.items():
        for (name, make), use in itertools.product(MAKERS.items(), uses):
            if (name, group) == ("scalars", "TensorListScatterIntoExistingList"):
                continue  # TensorFlow stacks elements of the wrong shape without a check.
            script = Script()
            outputs = use(script, make(script))
            yield script.case(group, *([outputs] if isinstance(outputs, str) else outputs))
    for make in OTHERS:
        script = Script()
        yield script.case("tensor_list", make(script))
    yield from optionals()
