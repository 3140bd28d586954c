"""Ops that only gradients use, and gradients that `SymbolicGradient` derives."""

import functools
import itertools

import numpy as np
from cases._scripts import numbers, traced
from recording import op

random = np.random.default_rng(0)


def small(*shape):
    return random.uniform(0.1, 0.9, shape).astype(np.float32)


def cells():
    def parameters():
        return small(2, 3), small(2, 3), small(7, 12), small(3), small(3), small(3), small(12)

    for peeps in False, True:
        yield op("LSTMBlockCellGrad", small(2, 4), *parameters(), *small(8, 2, 3), use_peephole=peeps)
        for name, steps in itertools.product(("BlockLSTMGrad", "BlockLSTMGradV2"), (5, 3, 0)):
            yield op(name, np.int64(steps), small(5, 2, 4), *parameters(), *small(9, 5, 2, 3), use_peephole=peeps)
    yield op(
        "GRUBlockCellGrad", small(2, 4), small(2, 3), small(7, 6), small(7, 3), small(6), small(3), *small(4, 2, 3)
    )
    yield op("CholeskyGrad", small(2, 4, 4) + np.eye(4, dtype=np.float32), small(2, 4, 4))


def split_and_grown(tf):
    x = tf.constant(numbers(3))
    array = tf.TensorArray(tf.float32, size=3, dynamic_size=True, infer_shape=False).split(x, [1, 1, 1])
    return tf.gradients(array.write(3, [4.0]).concat() * numbers(4), x)


def ragged_rows(tf, batched):
    values = tf.constant(numbers(5, 2))
    rows = tf.RaggedTensor.from_row_lengths(values, [2, 0, 3])
    back = tf.RaggedTensor._from_variant(rows._to_variant(batched_input=batched), tf.float32, 1, 1 - batched)
    return tf.gradients([back.values * back.values], values)


def formulas(tf):
    from tensorflow.python.framework.function import Defun

    m, nn = tf.math, tf.nn
    unary = "abs acos asin atan atanh cos cosh exp expm1 log log1p negative reciprocal rsqrt sigmoid sin sinh sqrt"
    yield from (
        lambda a, b, name=name: getattr(m, name)(a) * b for name in f"{unary} square tan tanh sign floor".split()
    )
    binary = "add subtract multiply divide divide_no_nan maximum minimum pow squared_difference"
    yield from (lambda a, b, name=name: getattr(m, name)(a, b[:1]) for name in binary.split())
    for reduce in m.reduce_sum, m.reduce_mean, m.reduce_max, m.reduce_min:
        yield lambda a, b, reduce=reduce: reduce(a, [1]) * reduce(b, [0, 1])
    yield lambda a, b: nn.relu(b - 0.5) + nn.relu6(9 * a) + tf.stop_gradient(b)
    yield lambda a, b: nn.softmax(a) * nn.log_softmax(nn.bias_add(a, b[0]))
    yield lambda a, b: tf.matmul(tf.matmul(a, b, transpose_a=True), b, transpose_b=True)
    yield lambda a, b: tf.concat([tf.transpose(a), tf.reshape(b, [3, 2])], 0)[1:, ::-1]
    yield lambda a, b: tf.stack(tf.split(a, 3, 1)[:2]) * tf.unstack(b, 2)[1]
    yield lambda a, b: tf.raw_ops.Select(condition=a > b, x=a, y=tf.fill([2, 3], m.reduce_sum(b, [0, 1])))
    yield lambda a, b: tf.cast(m.square(tf.cast(a, tf.float64)), tf.float32) + tf.gather_nd(b, [[1], [1]])
    yield lambda a, b: nn.max_pool2d(nn.conv2d(a[None, ..., None], b[..., None, None], 1, "SAME"), 2, 1, "SAME")
    yield lambda a, b: nn.avg_pool2d(a[None, ..., None], 2, 1, "SAME")
    inner = Defun(tf.float32, func_name="inner")(lambda x: x * tf.sin(x))
    yield lambda a, b: inner(inner(a) + b)


def derived(formula, tf):
    from tensorflow.python.framework.function import Defun

    inputs = list(map(tf.constant, small(2, 2, 3)))
    result = Defun(tf.float32, tf.float32, func_name="formula")(lambda a, b: formula(a, b))(*inputs)
    return tf.gradients(tf.sin(result), inputs)


def cases():
    import tensorflow as tf

    yield from cells()
    yield traced("TensorArrayGradV3", split_and_grown, v1_control_flow=True)
    for batched in True, False:
        yield traced("RaggedTensorToVariantGradient", functools.partial(ragged_rows, batched=batched))
    yield from (traced("SymbolicGradient", functools.partial(derived, formula)) for formula in formulas(tf))
