"""tf.data pipelines, each read to its end, and iterators."""

import functools

import numpy as np
from cases._scripts import Script, numbers, traced

INTEGERS = {"output_types": ["int64"], "output_shapes": [None]}


def pipelines(tf):
    data = tf.data.Dataset
    count = data.range
    growing = lambda: count(5).map(lambda n: tf.range(n))  # noqa: E731
    return {
        "RangeDataset": [lambda: count(9, 0, -4), lambda: count(3, 1), lambda: count(3, output_type=tf.float32)],
        "TensorDataset": [lambda: data.from_tensors((numbers(2), "text")).repeat(2)],
        "TensorSliceDataset": [lambda: data.from_tensor_slices((numbers(3, 2), ["a", "b", ""])).batch(2)],
        "TakeDataset": [lambda n=n: count(3).take(n) for n in (-1, 0, 5)] + [lambda: count(2).repeat().take(5)],
        "SkipDataset": [lambda n=n: count(3).skip(n) for n in (-1, 1, 5)],
        "RepeatDataset": [lambda: count(0).repeat(), lambda: count(2).repeat(0)],
        "ShardDataset": [lambda: count(7).shard(3, 1), lambda: count(7).shard(3, 3)],
        "ZipDataset": [lambda: data.zip((count(2).repeat(), count(3), count(9).filter(lambda n: n > 4)))],
        "ConcatenateDataset": [lambda: count(2).concatenate(count(5, 7))],
        "BatchDatasetV2": [lambda: count(5).batch(2, drop_remainder=True), lambda: growing().batch(2)],
        "ParallelBatchDataset": [lambda: count(5).batch(2, num_parallel_calls=2)],
        "UnbatchDataset": [lambda: growing().unbatch()],
        "PaddedBatchDatasetV2": [
            lambda: growing().padded_batch(2, padding_values=np.int64(-1)),
            lambda: growing().padded_batch(2, [3], drop_remainder=True),
            lambda: growing().padded_batch(2, [3]),
            lambda: data.from_tensor_slices(["a", "b", "c"]).padded_batch(2),
        ],
        "WindowDataset": [
            lambda how=how: count(8).window(*how).flat_map(lambda part: part.batch(9))
            for how in [(3, 2, 1, False), (3, 1, 2, True), (2, 5, 1, False), (3, 2, 3, False)]
        ],
        "InterleaveDataset": [
            lambda how=how: count(6).interleave(lambda n: count(n * 10, n * 11), *how)
            for how in [(2, 1), (3, 2), (9, 3), (3, 2, 2)]
        ],
        "ScanDataset": [lambda: count(4).scan(np.int64(1), lambda state, n: (state + n, (state, n)))],
        "TakeWhileDataset": [lambda: count(9).take_while(lambda n: n < 3)],
        "UniqueDataset": [lambda: count(7).map(lambda n: n * n % 5).unique()],
        "CacheDataset": [lambda: count(3).cache().repeat(2)],
        "AssertCardinalityDataset": [
            lambda n=n: count(3).apply(tf.data.experimental.assert_cardinality(n)) for n in (2, 3, 4)
        ],
        "MapAndBatchDataset": [lambda: count(5).apply(tf.data.experimental.map_and_batch(lambda n: -n, 2))],
        "OptionsDataset": [lambda: count(2).with_options(tf.data.Options())],
    }


def drained(make, tf):
    """The cardinality, and for each component all its values and the size of each."""
    dataset = make()
    specs = tf.nest.flatten(dataset.element_spec)

    def append(state, element):
        return tuple(
            (tf.concat([values, tf.reshape(x, [-1])], 0), tf.concat([sizes, tf.shape(x)], 0))
            for (values, sizes), x in zip(state, tf.nest.flatten(element), strict=True)
        )

    start = tuple((tf.zeros([0], spec.dtype), tf.zeros([0], tf.int32)) for spec in specs)
    return dataset.cardinality(), dataset.reduce(start, append)


def one_shot(tf):
    return tf.compat.v1.data.make_one_shot_iterator(tf.data.Dataset.range(4, 9)).get_next()


def table_from_dataset(tf):
    table = tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.int64)
    pairs = tf.data.Dataset.range(3).map(lambda n: (n, n * n))
    fill = tf.raw_ops.InitializeTableFromDataset(table_handle=table, dataset=pairs._variant_tensor)
    tf.compat.v1.add_to_collection("init", fill)
    return tf.raw_ops.LookupTableFindV2(table_handle=table, keys=np.int64([2, 3]), default_value=np.int64(-1))


def transformed(op, extra_inputs, **attributes):
    """An op that today's Python API does not emit, applied to 0, 1, 2 and batched."""
    script = Script()
    source = script.RangeDataset(0, 3, 1, **INTEGERS)
    types = {"output_shapes": [None]} if op.startswith("Padded") else INTEGERS
    result = getattr(script, op)(source, *extra_inputs(script), **types, **attributes)
    whole = script.BatchDataset(script.TakeDataset(result, 6, **INTEGERS), 9, **INTEGERS)
    return script.case(op, script.DatasetToSingleElement(whole, **INTEGERS))


def raw_transformations():
    no_strings = np.zeros(0, object)
    # A buffer of one element leaves the order as it is, and so does not depend on the random numbers.
    for op, extra_inputs in {
        "ModelDataset": lambda s: [],
        "OptimizeDataset": lambda s: [no_strings],
        "OptimizeDatasetV2": lambda s: [no_strings] * 3,
        "MaxIntraOpParallelismDataset": lambda s: [1],
        "PrivateThreadPoolDataset": lambda s: [1],
        "CacheDatasetV2": lambda s: [b"", s.DummyMemoryCache()],
        "ShuffleDataset": lambda s: [1, 3, 4],
        "ShuffleDatasetV2": lambda s: [1, s.DummySeedGenerator()],
        "ShuffleDatasetV3": lambda s: [1, 3, 4, s.DummySeedGenerator()],
        "ShuffleAndRepeatDataset": lambda s: [1, 3, 4, -1],
        "ShuffleAndRepeatDatasetV2": lambda s: [1, 3, 4, 2, s.DummySeedGenerator()],
        "PaddedBatchDataset": lambda s: [3, [np.zeros(0, np.int64)], [np.int64(0)]],
    }.items():
        yield transformed(op, extra_inputs)
    yield transformed("ShuffleDataset", lambda s: [0, 3, 4])
    yield transformed("BatchDataset", lambda s: [0])
    yield transformed("PrefetchDataset", lambda s: [-2])


def with_function(op, extra_inputs, compute):
    def make(tf):
        function = tf.function(compute, input_signature=[tf.TensorSpec([], tf.int64)]).get_concrete_function()
        types = {"output_types": [tf.int64], "output_shapes": [None]}
        source = tf.data.Dataset.range(4)._variant_tensor
        result = getattr(tf.raw_ops, op)(input_dataset=source, other_arguments=[], f=function, **extra_inputs, **types)
        batched = tf.raw_ops.BatchDataset(input_dataset=result, batch_size=99, **types)
        return tf.raw_ops.DatasetToSingleElement(dataset=batched, **types)

    return traced(op, make)


def iterators():
    for op, reads in [
        ("Iterator", 1),
        ("IteratorV2", 2),
        ("IteratorV2", 3),
        ("AnonymousIterator", 1),
        ("AnonymousIteratorV3", 2),
    ]:
        script = Script()
        names = {} if op.startswith("Anonymous") else {"shared_name": "", "container": ""}
        iterator = getattr(script, op)(**INTEGERS, **names)
        script.MakeIterator(script.RangeDataset(5, 7, 1, **INTEGERS), iterator)
        outputs = [script.IteratorGetNext(iterator, **INTEGERS) for _ in range(reads)]
        yield script.case(op, *outputs, script.OptionalHasValue(script.IteratorGetNextAsOptional(iterator, **INTEGERS)))
    for op in ("IteratorFromStringHandle", "IteratorFromStringHandleV2"):
        script = Script()
        iterator = script.IteratorV2(shared_name="shared", container="", **INTEGERS)
        script.MakeIterator(script.RangeDataset(5, 7, 1, **INTEGERS), iterator)
        same = getattr(script, op)(script.IteratorToStringHandle(iterator))
        yield script.case(op, script.IteratorGetNextSync(same, **INTEGERS))
    script = Script()
    iterator, deleter = script.AnonymousIteratorV2(**INTEGERS)
    script.DeleteIterator(iterator, deleter)
    yield script.case("DeleteIterator", script.Identity(1))
    yield script.case("DeleteIterator", script.IteratorGetNext(iterator, **INTEGERS))


def cases():
    import tensorflow as tf

    for group, makers in pipelines(tf).items():
        for make in makers:
            yield traced(group, functools.partial(drained, make))
    yield traced("OneShotIterator", one_shot)
    yield traced("InitializeTableFromDataset", table_from_dataset)
    yield from raw_transformations()
    yield with_function("ParallelMapDataset", {"num_parallel_calls": 2}, lambda n: n * n)
    for op in ("ParallelInterleaveDatasetV2", "ParallelInterleaveDatasetV3"):
        sizes = {"cycle_length": 2, "block_length": 1, "num_parallel_calls": 1}
        yield with_function(op, sizes, lambda n: tf.data.Dataset.range(n)._variant_tensor)
    yield from iterators()
