"""Export Keras applications and recurrent models, load each without TensorFlow, and hold our answer against its own.

Usage: python tools/check_keras_models.py [--folder DIR] [--backend NAME | --onnx] [MODEL...]
Needs: pip install tensorflow-cpu. Exports that are in the folder already are used again.
"""

import argparse
import contextlib
import io
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import graphdef as gd
from graphdef.targets.onnx import export as to_onnx

APPLICATIONS = {
    "ConvNeXtTiny": 64,
    "DenseNet121": 64,
    "EfficientNetB0": 64,
    "EfficientNetV2B0": 64,
    "InceptionV3": 128,
    "MobileNet": 64,
    "MobileNetV3Small": 64,
    "NASNetMobile": 64,
    "ResNet50V2": 64,
    "VGG16": 32,
    "Xception": 96,
}
RECURRENT = ("masked_stacked_lstm", "bidirectional_lstm", "bidirectional_gru", "simple_rnn", "conv_lstm")
TOLERANCE = 1e-4  # As a share of the largest output.


def recurrent_model(name, random):
    import keras
    from keras import layers

    tokens = np.where(np.arange(9) < [[9], [5]], random.integers(1, 50, (2, 9)), 0).astype(np.int32)
    series, frames = random.normal(size=(2, 7, 5)), random.normal(size=(2, 4, 8, 8, 3))
    x, stack = {
        "masked_stacked_lstm": (
            tokens,
            [layers.Embedding(50, 8, mask_zero=True), layers.LSTM(16, return_sequences=True), layers.LSTM(8)],
        ),
        "bidirectional_lstm": (series, [layers.Bidirectional(layers.LSTM(8, return_sequences=True)), layers.Dense(3)]),
        "bidirectional_gru": (series, [layers.Bidirectional(layers.GRU(8, return_sequences=True), "sum")]),
        "simple_rnn": (series, [layers.SimpleRNN(8, return_sequences=True, go_backwards=True), layers.Dense(3)]),
        "conv_lstm": (frames, [layers.ConvLSTM2D(4, 3, padding="same"), layers.GlobalAveragePooling2D()]),
    }[name]
    x = x if x is tokens else x.astype(np.float32)
    return keras.Sequential([keras.Input((None, *x.shape[2:]), dtype=x.dtype.name), *stack]), x


def application(name, random):
    import keras

    size = APPLICATIONS[name]
    model = getattr(keras.applications, name)(
        weights=None, input_shape=(size, size, 3), classes=10, classifier_activation=None
    )
    x = random.uniform(0, 255, (4, size, size, 3)).astype(np.float32)
    # Untrained statistics would let the signal die out, and any answer would then be close.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(layer.beta + 0.5)  # Centred on ReLU's kink, a deep random network amplifies rounding.
    model(x, training=True)
    return model, x


def export(name, folder):
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    model, x = (application if name in APPLICATIONS else recurrent_model)(name, np.random.default_rng(0))
    with contextlib.redirect_stdout(io.StringIO()):
        model.export(str(folder))
    loaded = tf.saved_model.load(str(folder))
    np.savez(folder / "answer.npz", x=x, y=loaded.serve(x))


def in_onnx_runtime(graph, feeds):
    import onnxruntime

    model = to_onnx(graph)
    counts = Counter(node.op_type for node in model.graph.node)
    print("   ", {op: counts[op] for op in ("Transpose", "Loop", "LSTM", "GRU") if counts[op]})
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def relative_error(graph, answer, backend):
    feeds = dict.fromkeys(graph.inputs, answer["x"])
    (y,) = in_onnx_runtime(graph, feeds) if backend is None else gd.run(graph, feeds, backend=backend).values()
    assert (y.dtype, y.shape) == (answer["y"].dtype, answer["y"].shape)
    return abs(y - answer["y"]).max() / abs(answer["y"]).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*APPLICATIONS, *RECURRENT])
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--backend", default="reference")
    parser.add_argument("--onnx", action="store_true", help="run the ONNX export in ONNX Runtime instead")
    args, worst = parser.parse_args(), 0.0
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.models:
            folder = (args.folder or Path(scratch)) / name
            if not (folder / "answer.npz").exists():
                export(name, folder)
            graph, answer = gd.load(folder), np.load(folder / "answer.npz")
            if args.onnx:
                errors = [relative_error(graph, answer, None)]
                print(f"{name:22} error {errors[0]:.1e} in ONNX Runtime", flush=True)
            else:
                errors = [relative_error(g, answer, args.backend) for g in (graph, gd.optimize(graph))]
                print(f"{name:22} error {errors[0]:.1e} as loaded, {errors[1]:.1e} optimised", flush=True)
            worst = np.max([worst, *errors])
    return 0 if worst <= TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
