"""Builds one model for `models.py`: NAME.pb (frozen, from `x` to `y`), NAME.onnx, NAME.npz (inputs and answers).

    python benchmarks/models_building.py NAME FOLDER

NAME is a model's, for batch 1. It can end in `-32`, for that batch, or in `-varying`, for a length that is left open.
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

IMAGE = (1, 224, 224, 3)
# Every length from 16 to 128 comes once before any comes again.
LENGTHS = np.random.default_rng(0).permutation(np.arange(16, 129))
random = np.random.default_rng(0)


def with_plausible_weights(model, shape):
    """Fresh Keras weights have zero biases and idle norms, and their signal dies out: any engine would look right."""
    for weight in model.weights:
        if weight.name == "gamma":
            weight.assign(random.uniform(0.2, 0.8, weight.shape))
        elif weight.name in ("beta", "bias"):
            weight.assign(random.normal(0.1, 0.2, weight.shape))
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    if norms:
        for norm in norms:
            norm.momentum = 0.0
        model(random.normal(size=(2, *shape[1:])).astype(np.float32), training=True)
    return lambda x: model(x, training=False), shape


def resnet50():
    return with_plausible_weights(keras.applications.ResNet50(weights=None), IMAGE)


def mobilenet_v2():
    return with_plausible_weights(keras.applications.MobileNetV2(weights=None), IMAGE)


def transformer(layers=4, width=256, heads=4, tokens=128):
    x = first = keras.Input((None, width))
    for _ in range(layers):
        attended = keras.layers.MultiHeadAttention(heads, width // heads)(x, x)
        x = keras.layers.LayerNormalization()(x + attended)
        hidden = keras.layers.Dense(4 * width, activation="gelu")(x)
        x = keras.layers.LayerNormalization()(x + keras.layers.Dense(width)(hidden))
    return with_plausible_weights(keras.Model(first, x), (1, tokens, width))


def lstm(units=128, steps=100):
    model = keras.Sequential([keras.Input((steps, units)), keras.layers.LSTM(units)])
    return with_plausible_weights(model, (1, steps, units))


def mlp(layers=4, width=64):
    hidden = [keras.layers.Dense(width, activation="relu") for _ in range(layers - 1)]
    model = keras.Sequential([keras.Input((width,)), *hidden, keras.layers.Dense(width)])
    return with_plausible_weights(model, (1, width))


def frozen(function, shape):
    traced = tf.function(lambda x: function(x)).get_concrete_function(tf.TensorSpec(shape, name="x"))
    converted = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    graph = converted.graph.as_graph_def()
    graph.node.add(name="y", op="Identity", input=[converted.outputs[0].name]).attr["T"].type = 1
    return graph


def spell_gelu_with_erf(graph):
    """ONNX has no Erfc. `erfc(-x * c)` becomes `erf(x / sqrt(2)) + 1`, which ONNX Runtime knows as part of a GELU."""
    nodes = {node.name: node for node in graph.node}
    for erfc in [node for node in graph.node if node.op == "Erfc"]:
        x = nodes[nodes[erfc.input[0]].input[0]].input[0]
        root, one, scaled, erf = (f"{erfc.name}/{part}" for part in ("root", "one", "scaled", "erf"))
        for name, value in (root, 2**0.5), (one, 1.0):
            attrs = {"dtype": erfc.attr["T"], "value": {"tensor": tf.make_tensor_proto(value)}}
            graph.node.add(name=name, op="Const", attr=attrs)
        graph.node.add(name=scaled, op="RealDiv", input=[x, root], attr=erfc.attr)
        graph.node.add(name=erf, op="Erf", input=[scaled], attr=erfc.attr)
        erfc.op, erfc.input[:] = "AddV2", [erf, one]


def save_onnx(graph, path):
    import tf2onnx

    spell_gelu_with_erf(graph)
    tf2onnx.convert.from_graph_def(graph, input_names=["x:0"], output_names=["y:0"], opset=17, output_path=str(path))


def build(name, folder):
    keras.utils.set_random_seed(0)
    model, _, variant = name.partition("-")
    function, shape = {make.__name__: make for make in (resnet50, mobilenet_v2, transformer, lstm, mlp)}[model]()
    if variant == "varying":
        shape, shapes = (1, None, shape[2]), [(1, length, shape[2]) for length in LENGTHS]
    else:
        shapes = [shape := (int(variant or 1), *shape[1:])]
    inputs = [random.normal(size=each).astype(np.float32) for each in shapes]
    np.savez(folder / f"{name}.npz", *[array for x in inputs for array in (x, np.asarray(function(tf.constant(x))))])
    graph = frozen(function, shape)
    (folder / f"{name}.pb").write_bytes(graph.SerializeToString())
    save_onnx(graph, folder / f"{name}.onnx")


if __name__ == "__main__":
    build(sys.argv[1], Path(sys.argv[2]))
