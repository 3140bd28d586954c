"""Describing test cases, and asking TensorFlow for their answers."""

import contextlib
import multiprocessing
import os
import signal

import attrs
import numpy as np

import graphdef as gd
from graphdef.ir import DType, Tensor

# The relative and absolute tolerance for a result, by the coarsest type in its case.
TOLERANCES = {"bfloat16": (2e-2, 2e-2), "float16": (4e-3, 4e-3), "float32": (1e-4, 1e-5), "complex64": (1e-4, 1e-5)}
FINEST_TOLERANCE = (1e-9, 1e-11)
PATIENCE = 30  # Seconds after which TensorFlow counts as having crashed.


@attrs.frozen
class Case:
    """A graph to run. `group` is the op or the kind of program; the graph's `outputs` and `init` are used."""

    group: str
    graph: gd.Graph
    feeds: dict = attrs.field(factory=dict)


@attrs.frozen
class Fed:
    """An input whose dtype the array cannot tell, as in `Fed(codes, "quint8")`."""

    value: object
    dtype: str


def op(name, /, *inputs, ports=None, **attributes):
    """A case of one op. NumPy arrays and scalars are fed; Python values and `Tensor.of(...)` become constants.

    Where the op takes a list of tensors, give a list. `ports` picks outputs, where TensorFlow leaves some undefined.
    """
    build, feeds = gd.Builder(), {}

    def connect(value):
        if isinstance(value, list) and value and isinstance(value[0], np.ndarray | np.generic | Fed | Tensor):
            return [connect(item) for item in value]
        if isinstance(value, np.ndarray | np.generic):
            value = Fed(value, DType.of(value.dtype).name)
        if not isinstance(value, Fed):
            return value.encode() if isinstance(value, str) else value
        array = np.array(Tensor.of(value.value, value.dtype).array)
        ref = build.placeholder(f"x{len(feeds)}", value.dtype, array.shape)
        feeds[ref] = array
        return ref

    outputs = build.outputs(build.op(name, *map(connect, inputs), name="y", **attributes))
    return Case(name, build.graph(list(feeds), [outputs[p] for p in ports] if ports else outputs), feeds)


def ask_tensorflow(jobs, run=None):
    """For each (graph, feeds): a list of arrays, the error as a string, or None if TensorFlow crashed on it.

    `run(*job)` takes the place of `run_in_tensorflow`.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    import tensorflow  # noqa: F401  (once, before the children fork)

    answers = []
    while len(answers) < len(jobs):
        receiver, sender = multiprocessing.Pipe(duplex=False)
        arguments = (run or run_in_tensorflow, jobs[len(answers) :], sender)
        child = multiprocessing.get_context("fork").Process(target=_answer_all, args=arguments)
        child.start()
        sender.close()
        try:
            while len(answers) < len(jobs):
                answers.append(receiver.recv())
        except EOFError:
            answers.append(None)
        child.join()
    return answers


def _answer_all(run, jobs, sender):
    for job in jobs:
        signal.alarm(PATIENCE)
        try:
            sender.send(run(*job))
        except Exception as error:
            sender.send(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")


def session_config(*, inline_calls=False):
    import tensorflow as tf

    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    config.inter_op_parallelism_threads = config.intra_op_parallelism_threads = 1
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    config.graph_options.optimizer_options.do_function_inlining = inline_calls
    return config


@contextlib.contextmanager
def session_of(graph, *, inline_calls=False):
    """A TensorFlow session for the graph, on the CPU and with its optimisers off."""
    import tensorflow as tf

    with tf.Graph().as_default():
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(gd.dumps(graph, binary=True)), name="")
        with tf.compat.v1.Session(config=session_config(inline_calls=inline_calls)) as session:
            yield session


def run_in_tensorflow(graph, feeds):
    """The graph's outputs, in order, after its initialisers."""
    with session_of(graph) as session:
        for name in graph.init:
            session.run(name)
        return run_in_session(session, graph, feeds)


def run_in_session(session, graph, feeds):
    def tensor_name(ref):
        return ref if ":" in ref or graph.dtype_of(ref) is None else f"{ref}:0"

    fetches = [tensor_name(graph.fetch_ref(name)) for name in graph.outputs]
    results = session.run(fetches, {tensor_name(graph.feed_ref(name)): x for name, x in feeds.items()})
    return list(map(_plain_array, results))


def _plain_array(result):
    array = np.array(result, object) if isinstance(result, bytes) else np.asarray(result)
    return array.view(array.dtype[0]) if array.dtype.names else array  # TensorFlow's quantised types are records.


def tolerance(graph, results):
    names = {result.dtype.name for result in results}
    names |= {value.name for node in graph.node_list for value in node.attrs.values() if isinstance(value, DType)}
    return next((bounds for name, bounds in TOLERANCES.items() if name in names), FINEST_TOLERANCE)
