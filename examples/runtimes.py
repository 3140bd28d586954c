"""TensorFlow, XLA, TFLite and tf2onnx as runtimes, for graphdef to test. From the root of the checkout:

    graphdef fuzz --runtime examples.runtimes:tflite --worker --keep-going --seconds 600 --save findings

They need TensorFlow, and the last one also tf2onnx and onnxruntime. A graph that a tool refuses aloud counts as
unsupported, so what is left to find are its wrong answers, its aborts and its hangs.
"""

import functools
import itertools
import os
from contextlib import contextmanager, redirect_stdout

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import numpy as np
import tensorflow as tf

import graphdef as gd
from graphdef import passes

_SERIALS = itertools.count()


def tensorflow(graph, feeds):
    """The graph exactly as it is written, with the optimisers off."""
    session = start_session(graph)
    with session, refusals(tf.errors.UnimplementedError, tf.errors.InvalidArgumentError, tf.errors.NotFoundError):
        return run_session(session, graph, feeds)


def xla(graph, feeds):
    with refusals(tf.errors.OpError):
        results = compiled(graph, specs_of(graph, feeds))(*feeds.values())
    return {name: result.numpy() for name, result in zip(graph.outputs, results, strict=True)}


def tflite(graph, feeds):
    model = tflite_model(graph, specs_of(graph, feeds))
    with refusals(RuntimeError, ValueError):
        return dict(zip(graph.outputs, run_tflite(model, feeds.values()), strict=True))


def tf2onnx(graph, feeds):
    model = onnx_model(graph, specs_of(graph, feeds))
    with refusals(Exception):  # The errors of ONNX Runtime have no base of their own.
        return dict(zip(graph.outputs, run_onnx(model, feeds.values()), strict=True))


@contextmanager
def refusals(*errors):
    try:
        yield
    except errors as error:
        raise NotImplementedError(str(error)) from error


def to_proto(graph):
    return tf.compat.v1.GraphDef.FromString(gd.dumps(graph, binary=True))


def tensor_of(name):
    return name if ":" in name else f"{name}:0"


def node_of(tensor):
    return tensor.partition(":")[0]


def is_placeholder(graph, tensor):
    return graph.nodes[node_of(tensor)].op == "Placeholder"


def start_session(graph):
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    with tf.Graph().as_default(), refusals(ValueError):
        tf.import_graph_def(to_proto(graph), name="")
        return tf.compat.v1.Session(config=config)


def run_session(session, graph, feeds):
    for name in graph.init:
        session.run(name)
    fetches = {name: tensor_of(ref) if graph.dtype_of(ref) else ref for name, ref in graph.outputs.items()}
    with refusals(ValueError):  # A feed that does not fit the shape that TensorFlow has inferred
        return session.run(fetches, {tensor_of(graph.feed_ref(name)): value for name, value in feeds.items()})


def specs_of(graph, feeds):
    """For each feed, its tensor and its type. The sizes that a placeholder leaves open stay so."""
    specs = []
    for name, value in feeds.items():
        ref = graph.feed_ref(name)
        declared = graph.nodes[node_of(ref)].attrs.get("shape") if is_placeholder(graph, ref) else None
        shape = value.shape if declared is None or declared.dims is None else declared.dims
        specs.append((tensor_of(ref), tf.TensorSpec(shape, tf.as_dtype(value.dtype), f"input_{len(specs)}")))
    return tuple(specs)


def as_function(graph, specs, **options):
    """The graph as a `tf.function` of its feeds."""
    if graph.init or not all(map(graph.dtype_of, graph.outputs.values())):
        raise NotImplementedError("the graph has state")

    # TensorFlow keeps functions by name for the whole process.
    graph = passes.rename_functions(graph, lambda name: f"{name}_{next(_SERIALS)}")

    def body(*values):
        inputs = {tensor: value for (tensor, _), value in zip(specs, values, strict=True)}
        controls = {f"^{node_of(name)}": value for name, value in inputs.items() if is_placeholder(graph, name)}
        outputs = [tensor_of(ref) for ref in graph.outputs.values()]
        results = tf.import_graph_def(to_proto(graph), inputs | controls, outputs, name="graph")
        return [tf.identity(inputs.get(name, result)) for name, result in zip(outputs, results, strict=True)]

    function = tf.function(body, [spec for _, spec in specs], autograph=False, **options)
    with refusals(ValueError):
        function.get_concrete_function()
    return function


@functools.lru_cache(2)
def compiled(graph, specs):
    return as_function(graph, specs, jit_compile=True)


@functools.lru_cache(2)
def tflite_model(graph, specs):
    with refusals(Exception):
        return to_tflite(as_function(graph, specs))


@functools.lru_cache(2)
def onnx_model(graph, specs):
    import tf2onnx  # noqa: F401  If it is missing, that is no refusal.

    with refusals(Exception):
        return to_onnx(as_function(graph, specs))


def to_tflite(function):
    with redirect_stdout(None):
        return tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()]).convert()


def run_tflite(model, values):
    interpreter = tf.lite.Interpreter(model_content=model, num_threads=1)
    inputs = [(detail["index"], value) for detail, value in zip(interpreter.get_input_details(), values, strict=True)]
    for index, value in inputs:
        interpreter.resize_tensor_input(index, value.shape)
    interpreter.allocate_tensors()
    for index, value in inputs:
        interpreter.set_tensor(index, value)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def to_onnx(function):
    from tf2onnx import convert

    return convert.from_function(function, function.input_signature, opset=18)[0]


def as_text(value):
    """The strings of ONNX are text."""
    return np.vectorize(bytes.decode, [object])(value) if value.dtype == object else value


def run_onnx(model, values):
    """ONNX Runtime's own optimisers are off, to leave fewer faults that are not the converter's."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    wanted = {each.name for each in session.get_inputs()}
    feeds = {f"input_{index}": as_text(np.asarray(value)) for index, value in enumerate(values)}
    return session.run(None, {name: value for name, value in feeds.items() if name in wanted})
