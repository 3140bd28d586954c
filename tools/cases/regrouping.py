"""Datasets that regroup, skip errors, parse examples or are read by index, under their old names too."""

import functools

from cases._scripts import traced
from cases.datasets import drained

OLD_NAMES = [
    "DatasetCardinality",
    "DenseToSparseBatchDataset",
    "DirectedInterleaveDataset",
    "GroupByReducerDataset",
    "GroupByWindowDataset",
    "IgnoreErrorsDataset",
    "MapAndBatchDataset",
    "MaxIntraOpParallelismDataset",
    "PrivateThreadPoolDataset",
    "RebatchDataset",
    "ScanDataset",
    "SleepDataset",
    "SlidingWindowDataset",
    "TakeWhileDataset",
    "UnbatchDataset",
    "UniqueDataset",
]
OTHER_NAMES = {
    "ExperimentalGroupByReducerDataset": "GroupByReducerDataset",
    "ParseExampleDatasetV2": "ParseExampleDataset",
}


def datasets(tf):
    count, more, raw = tf.data.Dataset.range, tf.data.experimental, tf.raw_ops

    def after(source, op, spec=None, **arguments):
        spec = spec or source.element_spec
        kinds = {"output_types": [spec.dtype], "output_shapes": [spec.shape]}
        return more.from_variant(op(input_dataset=source._variant_tensor, **arguments, **kinds), spec)

    def faulty():
        return count(9).map(lambda n: tf.debugging.check_numerics(1 / tf.cast(n % 4 - 1, tf.float32), "infinite"))

    def parts(sparse):
        return sparse.indices, sparse.values, sparse.dense_shape

    def slices():
        sparse = tf.SparseTensor([[0, 1], [2, 0], [2, 2]], [1, 2, 3], [4, 3])
        return tf.compat.v1.data.Dataset.from_sparse_tensor_slices(sparse)

    def parsed():
        text = '{"features": {"feature": {"%s": {"int64List": {"value": [1, 2]}}, "b": {"floatList": {"value": [3]}}}}}'
        features = {"c": tf.io.VarLenFeature(tf.int64), "b": tf.io.FixedLenFeature([], tf.float32)}
        features["a"] = tf.io.RaggedFeature(tf.int64)
        examples = tf.data.Dataset.from_tensors(tf.io.decode_json_example([text % "a", text % "c"]))
        found = examples.apply(more.parse_example_dataset(features))
        return found.map(lambda x: (x["a"].values, x["a"].row_splits, x["b"], *parts(x["c"])))

    def expanded(n):
        return count(n, 2 * n)

    def with_function(op, function, name, **arguments):
        traced = tf.function(function).get_concrete_function(tf.TensorSpec([], tf.int64))
        return after(count(6), op, other_arguments=[], **{name: traced}, **arguments)

    def wrapped():
        handle = raw.WrapDatasetVariant(input_handle=count(3)._variant_tensor)
        return more.from_variant(raw.UnwrapDatasetVariant(input_handle=handle), count(3).element_spec)

    vector, total = tf.TensorSpec([None], tf.int64), more.Reducer(lambda key: key, lambda a, b: a + b, lambda a: -a)
    return [
        *(
            lambda row=row: count(5).map(lambda n: tf.range(n)).sparse_batch(2, row).map(parts)
            for row in ([4], [6], [2])
        ),
        lambda: count(9).apply(more.group_by_reducer(lambda n: -n % 3, total)),
        lambda: count(5).group_by_window(lambda n: n % 2, lambda _, window: window.batch(2), 2),
        lambda: count(5).repeat().group_by_window(lambda n: n % 2, lambda _, window: window, 2).take(3),
        lambda: faulty().ignore_errors(),
        lambda: faulty().batch(2).prefetch(1).ignore_errors(),
        lambda: faulty().filter(lambda x: x > 0).ignore_errors(),
        *(lambda step=step: faulty().window(2, 2, step, True).flat_map(lambda x: x) for step in (1, 2)),
        *(
            lambda sizes=sizes, drop=drop: count(6).batch(4).rebatch(sizes, drop)
            for sizes in ([0, 2], [3, 0], [1, 0, 0, 4])
            for drop in (False, True)
        ),
        lambda: after(count(7).batch(5), raw.RebatchDataset, num_replicas=3),
        lambda: after(count(8), raw.SlidingWindowDataset, vector, window_size=3, window_shift=2, window_stride=2),
        lambda: after(count(3), raw.SleepDataset, sleep_microseconds=1),
        lambda: count(6).apply(more.parallel_interleave(expanded, 2, 2)),
        lambda: count(5).apply(more.map_and_batch(lambda n: n * n, 2)).unbatch().unique(),
        lambda: count(6).scan(tf.constant(0, tf.int64), lambda s, n: (s + n, s)).take_while(lambda n: n < 5),
        slices,
        parsed,
        wrapped,
        lambda: after(count(3), raw.MaxIntraOpParallelismDataset, max_intra_op_parallelism=1),
        lambda: after(count(3), raw.PrivateThreadPoolDataset, num_threads=1),
        lambda: tf.data.Dataset.choose_from_datasets([count(2), count(5, 9)], count(6).map(lambda n: n % 2), False),
        lambda: with_function(
            raw.ParallelInterleaveDataset,
            lambda n: expanded(n)._variant_tensor,
            "f",
            cycle_length=2,
            block_length=2,
            sloppy=False,
            buffer_output_elements=1,
            prefetch_input_elements=1,
        ),
    ]


def by_index(tf):
    count = tf.data.Dataset.range
    sources = (
        lambda: count(9).map(lambda n: -n).batch(2),
        lambda: count(2).concatenate(count(7, 9)),
        lambda: count(2).repeat(),
    )
    for make, index in [(make, index) for make in sources for index in (-1, 3, 4)]:
        yield lambda tf, make=make, index=index: tf.data.experimental.at(make(), index)


def renamed(case, names):
    """The case with other ops of the same inputs, which lack some attributes."""
    from graphdef.ir.ops.signatures import op_signature

    def replaced(node):
        known = op_signature(names[node.op]).attr_specs
        return node.replace(op=names[node.op], attrs={key: value for key, value in node.attrs.items() if key in known})

    nodes = [replaced(node) for node in case.graph.node_list if node.op in names]
    return [type(case)(nodes[0].op, case.graph.with_nodes(nodes))] if nodes else []


def cases():
    import tensorflow as tf

    for index, make in enumerate(datasets(tf)):
        yield (case := traced("datasets", functools.partial(drained, make)))
        yield from renamed(case, {name: "Experimental" + name for name in OLD_NAMES[bool(index) :]})
        yield from renamed(case, OTHER_NAMES)
    yield from (traced("GetElementAtIndex", make) for make in by_index(tf))
