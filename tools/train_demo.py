"""Train examples/digits.pb, which reads noisy 12 by 12 pictures of digits. Needs `pip install tensorflow-cpu`."""

import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import graphdef as gd

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
# The rows and columns of the seven bars of a display, and the bars that each digit lights.
BARS = {
    "a": np.s_[0, :], "b": np.s_[:5, 4], "c": np.s_[4:, 4], "d": np.s_[8, :],
    "e": np.s_[4:, 0], "f": np.s_[:5, 0], "g": np.s_[4, :],
}  # fmt: skip
DIGITS = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]


def pictures(digits, random):
    images = random.normal(0, 0.15, (len(digits), 12, 12, 1)).astype(np.float32)
    for image, digit in zip(images, digits, strict=True):
        top, left = random.integers(4), random.integers(8)
        for bar in DIGITS[digit]:
            image[top : top + 9, left : left + 5][BARS[bar]] = random.uniform(0.6, 1)
    return images


def network():
    layers, stack = keras.layers, [keras.Input((12, 12, 1))]
    for block, filters in (("block1", 8), ("block2", 16)):
        stack += [
            layers.Conv2D(filters, 3, padding="same", use_bias=False, name=f"{block}_conv"),
            layers.BatchNormalization(momentum=0.9, name=f"{block}_norm"),
            layers.ReLU(name=f"{block}_relu"),
            layers.MaxPool2D(name=f"{block}_pool"),
        ]
    return keras.Sequential([*stack, layers.Flatten(), layers.Dense(10, activation="softmax")], name="digits")


def main():
    keras.utils.set_random_seed(0)
    random, model = np.random.default_rng(0), network()
    labels = random.integers(10, size=20_000)
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
    model.fit(pictures(labels, random), labels, batch_size=64, epochs=4, validation_split=0.1, verbose=2)

    def serve(image):
        scores = model(image, training=False)
        return {"digit": tf.argmax(scores, 1), "scores": scores}

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, [tf.TensorSpec([None, 12, 12, 1], name="image")])
    with tempfile.TemporaryDirectory() as folder:
        archive.write_out(folder, verbose=False)
        gd.save(gd.load(folder), EXAMPLES / "digits.pb")
    np.save(EXAMPLES / "digits.npy", pictures([3, 1, 4], random))


if __name__ == "__main__":
    main()
