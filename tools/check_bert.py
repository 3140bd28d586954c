"""Optimises the encoder that `export_bert.py` wrote, and compares the default backend's answers with TensorFlow's.

    python tools/check_bert.py FOLDER

One Interpreter answers ten requests of varying batch and length. The exit status is 1 if any answer differs.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

import graphdef as gd

SIZES = [(1, 8), (4, 16), (4, 16), (4, 16), (2, 33), (1, 1), (8, 12), (4, 16), (3, 128), (1, 8)]
TOLERANCE = 1e-4


def request(rng: np.random.Generator, batch: int, length: int) -> dict[str, np.ndarray]:
    return {
        "input_ids": rng.integers(0, 30_000, (batch, length), np.int32),
        "attention_mask": (np.arange(length) < rng.integers(1, length + 1, (batch, 1))).astype(np.int32),
        "token_type_ids": rng.integers(0, 2, (batch, length), np.int32),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    model = str(parser.parse_args().folder / "saved_model")
    with tempfile.TemporaryDirectory() as scratch:
        optimized = str(Path(scratch) / "optimized.pb")
        subprocess.run([sys.executable, "-m", "graphdef", "optimize", model, optimized], check=True)
        vm = gd.Interpreter(gd.load(optimized))
    loaded, rng, errors = tf.saved_model.load(model), np.random.default_rng(0), []
    for batch, length in SIZES:
        feeds = request(rng, batch, length)
        expected = loaded.signatures["serving_default"](**feeds)
        answers = vm.run(feeds, list(expected))
        if any(answers[name].shape != value.shape for name, value in expected.items()):
            sys.exit(f"batch {batch}, length {length}: the shapes differ")
        errors.append(np.max([np.abs(answers[name] - value.numpy()).max() for name, value in expected.items()]))
        print(f"batch {batch}, length {length}: the largest difference is {errors[-1]:.1e}")
    return 0 if np.max(errors) < TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
