"""Confirms the faults that docs/findings.md lists, each in the tool itself. From the root of the checkout:

    python -m examples.faults [grappler] [xla] [tflite] [tf2onnx]

No graph of graphdef's is involved. Each function is run op by op in TensorFlow, which gives the right answer, and then
through the tool. The exit code is 1 if a fault does not show, as when the tool has been mended.
"""

import multiprocessing
import sys
from math import inf, nan

import numpy as np
from numpy import float32 as f32
from numpy import float64 as f64
from numpy import int32 as i32
from numpy import int64 as i64

from examples.runtimes import run_onnx, run_tflite, tf, to_onnx, to_tflite

op = tf.raw_ops


def traced(function, values, **options):
    specs = [tf.TensorSpec(np.shape(x), x.dtype, f"input_{index}") for index, x in enumerate(values)]
    return tf.function(function, specs, autograph=False, **options)


def grappler(function, values):
    tf.config.optimizer.set_experimental_options({"min_graph_nodes": -1})  # By default it leaves small graphs alone.
    return traced(function, values)(*values)


def xla(function, values):
    return traced(function, values, jit_compile=True)(*values)


def tflite(function, values):
    return run_tflite(to_tflite(traced(function, values)), values)[0]


def tf2onnx(function, values):
    return run_onnx(to_onnx(traced(function, values)), values)[0]


def clash_names():
    """Inlining the call makes a second node named call/Neg."""
    from tensorflow.python.grappler import tf_optimizer

    inner = tf.function(lambda x: op.Neg(x=x, name="Neg")).get_concrete_function(f32(1))
    with tf.Graph().as_default() as graph:
        inner.add_to_graph()
        x = op.Placeholder(dtype=tf.float32, shape=[])
        call = graph.create_op(inner.name.decode(), [x], [x.dtype], name="call")
        graph.add_to_collection("train_op", call.outputs[0] + op.Abs(x=x, name="call/Neg"))
        tf_optimizer.OptimizeGraph(tf.compat.v1.ConfigProto(), tf.compat.v1.train.export_meta_graph())


def reverse_no_axis():
    tflite(lambda x: tf.reverse(x, tf.constant([], tf.int32)), [f32([1])])


def subtract_twice(x):
    c = tf.constant(-0.0)
    return c - (c - op.PlaceholderWithDefault(input=x, shape=None))  # With a known shape, another rule comes first.


def slice_stack(x):
    ones = tf.ones_like(x)
    stack = op.Pack(values=[x, ones, ones, ones], axis=-3)
    return op.StridedSlice(
        input=stack, begin=[0, -3, 3], end=[0, -3, 3], strides=[1] * 3, begin_mask=6, new_axis_mask=1
    )


def update_behind_negations(optimizes):
    """It takes a session, since a `tf.function` adds edges of its own that keep every update."""
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = not optimizes
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        variable, x = tf.Variable(0.0), op.Placeholder(dtype=tf.float32, shape=[])
        with tf.control_dependencies([op.AssignAddVariableOp(resource=variable.handle, value=x)]):
            negated = -x
        session.run(variable.initializer)
        session.run(tf.identity(-negated), {x: 1})
        return session.run(variable)


def scale_convolution(x):
    return f32([[[[[2]]]]]) * tf.nn.depthwise_conv2d(x, x, [1, 2, 2, 1], "VALID")


# The tool, the name of the fault, a function that shows it, and its arguments.
WRONG_ANSWERS = [
    (grappler, "negated comparison", lambda a, b: ~(a < b), f32(nan), f32(0)),
    (grappler, "division by a constant", lambda x: tf.floor(x / f64(49)), f64(49)),
    (grappler, "power of a half", lambda x: x**0.5, f32(-inf)),
    (grappler, "power of minus a half", lambda x: x**-0.5, f32(-0.0)),
    (grappler, "monotonic function", lambda x: tf.argmax(tf.sqrt(x)), f32([-4, -3])),
    (grappler, "subtraction from zero", lambda x: 0.0 - x, f32(0)),
    (grappler, "regrouped constants", subtract_twice, f32(-0.0)),
    (grappler, "logarithm of a sum", lambda x: tf.math.log(x + 1), f32(-0.0)),
    (grappler, "slice of a stack", slice_stack, np.zeros((3, 3), i32)),
    (xla, "maximum of NaN", tf.maximum, f32(0), f32(nan)),
    (tflite, "product with zero", lambda x: 0.0 * x, f32(-inf)),
    (tflite, "negated comparison", lambda a, b: ~(a <= b), f32(nan), f32(0)),
    (tflite, "infinite constant", lambda: tf.constant([-inf] * 4)),
    (tflite, "clamped sum", lambda x: tf.add_n([x, x]), f32(-inf)),
    (tflite, "reciprocal root of zero", tf.math.rsqrt, f32(0)),
    (tflite, "root of the largest float", tf.sqrt, np.finfo(f32).max),
    (tflite, "sigmoid of a large number", tf.sigmoid, f32(2.041694e38)),
    (tflite, "maximum of NaN", tf.maximum, f32([[-inf], [nan]]), f32([[-1], [inf]])),
    (tf2onnx, "floor division", lambda x: x // 2, i32(-7)),
    (tf2onnx, "truncated remainder", lambda x: op.Mod(x=x, y=i64(4)), i64(-1)),
    (tf2onnx, "floored remainder", lambda x: x % -2, i64(1)),
    (tf2onnx, "selection", lambda c, x: op.SelectV2(condition=c, t=x, e=x), np.False_, f32(inf)),
    (tf2onnx, "repeated indices", lambda x: tf.scatter_nd([[0], [0]], x, [1]), i32([4, -5])),
    (tf2onnx, "batch of diagonals", lambda x: op.MatrixDiag(diagonal=x), f64([[3]])),
    (tf2onnx, "largest integers", lambda x: tf.math.top_k(x, 1).values, i32([-123445235])),
    (tf2onnx, "logarithm of a double", tf.math.log, f64(2)),
    (tf2onnx, "leaky rectifier of doubles", lambda x: tf.maximum(f64(0.2) * x, x), f64(-1)),
    (tf2onnx, "factor of higher rank", scale_convolution, f32([[[[1]]]])),
    (tf2onnx, "integer sum", tf.reduce_sum, i32([2147483646, 16777217])),
    (tf2onnx, "integer mean", tf.reduce_mean, i64([909581171174363350])),
    (tf2onnx, "largest of NaN", tf.reduce_max, f64([0, nan])),
]
CRASHES = [(grappler, "clashing names", clash_names), (tflite, "reversal on no axis", reverse_no_axis)]


def difference(right, given):
    right, given = np.asarray(right), np.asarray(given)
    # Unlike ==, the text tells the shape and the sign of a zero, and takes a NaN for a NaN.
    return str(right.tolist()) != str(given.tolist()), f"{given.tolist()} in the place of {right.tolist()}"


def crash(function):
    process = multiprocessing.get_context("spawn").Process(target=function)
    process.start()
    process.join()
    return process.exitcode < 0, f"the process ends with code {process.exitcode}"


def outcomes(tools):
    for tool, name, function, *values in WRONG_ANSWERS:
        if tool.__name__ in tools:
            yield tool, name, *difference(function(*map(tf.constant, values)), tool(function, values))
    if "grappler" in tools:
        yield grappler, "lost update", *difference(update_behind_negations(False), update_behind_negations(True))
    for tool, name, function in CRASHES:
        if tool.__name__ in tools:
            yield tool, name, *crash(function)


def main(tools):
    missing = 0
    for tool, name, shows, how in outcomes(tools):
        print(f"{'confirmed' if shows else 'NOT confirmed'}: {tool.__name__}, {name}: {how}", flush=True)
        missing += not shows
    return bool(missing)


if __name__ == "__main__":
    TOOLS = ["grappler", "xla", "tflite", "tf2onnx"]
    sys.exit(main(sys.argv[1:] or TOOLS) if set(sys.argv[1:]) <= set(TOOLS) else __doc__)
