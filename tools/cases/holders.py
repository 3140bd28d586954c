"""Accumulators, staging areas, priority queues, and maps of tensors and of sparse tensors."""

import itertools

import numpy as np
from cases._arrays import i64
from cases._scripts import Script, numbers

FLOAT = {"dtype": "float32"}
PAIR = {"dtypes": ["float32", "string"], "shared_name": "area"}


def accumulators():
    for prefix, reduction, shape in itertools.product(("", "Resource"), ("MEAN", "SUM"), (None, [2], [3])):
        script = Script()

        def do(name, *inputs, script=script, prefix=prefix, **attributes):
            return getattr(script, prefix + name)(*inputs, **attributes)

        held = do("ConditionalAccumulator", shape=shape, reduction_type=reduction, **FLOAT)
        do("AccumulatorSetGlobalStep", held, i64(5))
        for seed, step in enumerate((4, 5, 9)):
            do("AccumulatorApplyGradient", held, i64(step), numbers(2, seed=seed))
        results = [do("AccumulatorNumAccumulated", held), do("AccumulatorTakeGradient", held, 1, **FLOAT)]
        do("AccumulatorApplyGradient", held, i64(5), numbers(2))
        yield script.case(prefix + "ConditionalAccumulator", *results, do("AccumulatorNumAccumulated", held))
    shapes = None, [5, 2], [None, 2], [5, None], [3, 2], [5, 3], [5], []
    for reduction, shape, given in itertools.product(("MEAN", "SUM"), shapes, ([], [5, 2], [6, 2])):
        script = Script()
        held = script.SparseConditionalAccumulator(shape=shape, reduction_type=reduction, **FLOAT)
        for seed, rows in enumerate(([0, 3], [1, 3], [3, 4])):
            gradient = i64(rows), numbers(2, 2, seed=seed), i64(given)
            script.SparseAccumulatorApplyGradient(held, i64(0), *gradient, has_known_shape=bool(given))
        yield script.case("SparseConditionalAccumulator", *script.SparseAccumulatorTakeGradient(held, 2, **FLOAT))


def staging_areas():
    script = Script()
    for seed in range(3):
        script.Stage([numbers(2, seed=seed), numbers(dtype=object)], shared_name="area")
    results = [*script.StagePeek(1, **PAIR), *script.Unstage(**PAIR), script.StageSize(**PAIR)]
    script.StageClear(**PAIR)
    yield script.case("Stage", *results, script.StageSize(**PAIR))
    script = Script()
    script.Stage([numbers(20)], memory_limit=16)
    yield script.case("Stage", script.Const(value=1, dtype="int32"))
    for prefix in "", "Ordered":
        script = Script()

        def do(name, *inputs, script=script, prefix=prefix, **attributes):
            return getattr(script, f"{prefix}Map{name}")(*inputs, **PAIR | attributes)

        for key in 7, 3, 7:
            do("Stage", i64(key), [0, 1], [numbers(2, seed=len(script.build.graph().nodes)), numbers(dtype=object)])
        for key, index, value in (4, 1, b"a"), (5, 1, b"b"), (4, 0, numbers(3)):
            do("Stage", i64(key), [index], [value])
        results = [do("Size"), do("IncompleteSize"), *do("Peek", i64(7), [0, 1]), *do("Unstage", i64(4), [0, 1])]
        results += [do("Unstage", i64(7), [0], dtypes=["float32"]), do("Size")]
        results += [do("Unstage", i64(7), [1], dtypes=["string"]), *do("UnstageNoKey", [0, 1]), do("Size")]
        do("Clear")
        yield script.case(prefix + "MapStage", *results, do("IncompleteSize"))


def priority_queues():
    for version in "", "V2":
        script, types = Script(), {"component_types": ["int64", "float32"]}
        queue = getattr(script, "PriorityQueue" + version)(component_types=["float32"], shapes=[[]])
        getattr(script, "QueueEnqueueMany" + version)(queue, [i64([5, -2, 9, 0]), numbers(4)])
        yield script.case("PriorityQueue" + version, *getattr(script, "QueueDequeueMany" + version)(queue, 3, **types))


def tensor_maps():
    for keys in (1, 2, 3), (b"a", b"b", b"c"), ([1.0, 2.0], [2.0, 1.0], [0.0, 0.0]):
        for last in "Lookup", "Erase", "HasKey":
            for key in keys[1:]:
                script, values = Script(), {} if last == "HasKey" else {"value_dtype": "float32"}
                held = script.EmptyTensorMap()
                for seed, each in enumerate((*keys[:2], keys[1])):
                    held = script.TensorMapInsert(held, each, numbers(2, seed=seed))
                found = getattr(script, "TensorMap" + last)(script.AddN([held, held]), key, **values)
                if last == "Erase":
                    found = script.TensorMapStackKeys(found, key_dtype=script.build.dtype_of(script.Identity(key)))
                yield script.case("TensorMap" + last, found, script.TensorMapSize(held))


def sparse_tensor_maps():
    named, indices = {"shared_name": "map"}, i64([[1, 0], [1, 2], [3, 1]])
    for picked in [0, 1, 2, 3], [3, 0], [1, 1]:
        script = Script()
        handles = script.AddManySparseToTensorsMap(indices, numbers(3), i64([4, 3]), **named)
        lone = script.AddSparseToTensorsMap(i64([[4]]), numbers(1), i64([5]), **named)
        wanted = script.ConcatV2([script.GatherV2(handles, picked, 0), script.Pack([lone])], 0)
        yield script.case(
            "TakeManySparseFromTensorsMap", handles, *script.TakeManySparseFromTensorsMap(wanted, **named, **FLOAT)
        )


def packed():
    script, parts, types = Script(), [numbers(2), np.int32([3])], ["float32", "int32"]
    held = script.CompositeTensorVariantFromComponents(parts, metadata=b"")
    yield script.case("Composite", *script.CompositeTensorVariantToComponents(held, metadata=b"", Tcomponents=types))
    script = Script()
    held = script.CompressElement(parts)
    yield script.case("CompressElement", *script.UncompressElement(held, output_types=types, output_shapes=[[2], [1]]))


def cases():
    for kind in accumulators, staging_areas, priority_queues, tensor_maps, sparse_tensor_maps, packed:
        yield from kind()
