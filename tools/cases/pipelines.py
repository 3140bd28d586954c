"""Queues, regrouped datasets, batched calls and the deterministic parts of sampled losses."""

import functools

import numpy as np
from cases._arrays import i64
from cases._scripts import Script, numbers, traced
from cases.datasets import drained
from recording import op

TYPES = {"component_types": ["float32", "string"]}


def queues():
    for version in "", "V2":
        for kind, shape in ("FIFOQueue", [2]), ("PaddingFIFOQueue", [None]):
            script = Script()

            def do(name, *inputs, script=script, version=version, **attributes):
                return getattr(script, name + version)(*inputs, **attributes)

            queue = do(kind, shapes=[shape, []], capacity=9, **TYPES)
            do("QueueEnqueueMany", queue, [numbers(3, 2), numbers(3, dtype=object)])
            do("QueueEnqueue", queue, [numbers(shape[0] or 4), numbers(dtype=object)])
            results = [do("QueueSize", queue), *do("QueueDequeue", queue, **TYPES)]
            results += [*do("QueueDequeueMany", queue, 1, **TYPES), *do("QueueDequeueMany", queue, 0, **TYPES)]
            do("QueueClose", queue)
            results += [do("QueueIsClosed", queue), *do("QueueDequeueUpTo", queue, 5, **TYPES)]
            yield script.case(kind + version, *results)
            yield script.case(kind + version, *do("QueueDequeue", queue, **TYPES))
    for value in numbers(3), numbers(2, dtype=np.int32):
        script = Script()
        queue = script.FIFOQueueV2(component_types=["float32"], shapes=[[2]])
        script.QueueEnqueueV2(queue, [value])
        yield script.case("QueueEnqueueV2", script.QueueSizeV2(queue))


def datasets(tf):
    data = tf.data.Dataset
    count, sources = data.range, lambda: [data.range(2), data.range(5, 9)]
    return {
        "GroupByWindowDataset": [
            lambda size=size: count(11).group_by_window(lambda n: -n % 3, lambda _, w: w.batch(9), size)
            for size in (3, 0)
        ],
        "DirectedInterleaveDataset": [
            lambda stop=stop, n=n: data.choose_from_datasets(sources(), count(n).repeat(5), stop)
            for stop, n in ((True, 2), (False, 2), (False, 3))
        ],
        "RebatchDatasetV2": [
            lambda size=size, drop=drop: count(11).batch(4).rebatch(size, drop)
            for size, drop in ((3, False), (5, True), ([1, 6], False))
        ],
        "ListDataset": [lambda: tf.data.experimental.from_list([(1, "a"), (2, "b")])],
    }


def batched_call(tf):
    weights = tf.constant(numbers(3))
    return tf.nondifferentiable_batch_function(1, 8, 10)(lambda x: x * weights)(tf.constant(numbers(2, 3)))


def cases():
    import tensorflow as tf

    yield from queues()
    for group, makers in datasets(tf).items():
        yield from (traced(group, functools.partial(drained, make)) for make in makers)
    yield traced("BatchFunction", batched_call)
    classes = i64([[1, 4], [0, 2], [4, 4]])
    yield from (op("ComputeAccidentalHits", classes, i64(drawn), num_true=2) for drawn in ([4, 0, 9, 4], [7], []))
    yield op("AllCandidateSampler", classes, num_true=2, num_sampled=5, unique=True)
    for name, options in (
        ("Uniform", {}),
        ("LogUniform", {}),
        ("FixedUnigram", {"unigrams": [1.0, 5.0, 2.0, 9.0], "distortion": 0.75, "num_reserved_ids": 1}),
    ):
        yield op(
            f"{name}CandidateSampler",
            classes,
            num_true=2,
            num_sampled=3,
            unique=False,
            range_max=5,
            ports=[1],
            **options,
        )
