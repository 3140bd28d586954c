"""Time loading a SavedModel with ten times the variables, which may cost at most 13 times as much.

python benchmarks/restoring.py [VARIABLES] [--tensorflow]

With --tensorflow, tf.saved_model.save writes the models. It restores them in one function, from one node.
"""

import gc
import sys
import tempfile
import time

import numpy as np

import graphdef as gd

MOST_GROWTH = 13


def model(count: int) -> gd.Graph:
    """The sum of some variables. The saved model restores each from its checkpoint."""
    build, reads, assigns = gd.Builder(), [], []
    for index in range(count):
        handle = build.op("VarHandleOp", dtype="float32", shape=[4], shared_name=f"w{index}", name=f"w{index}")
        assigns.append(build.op("AssignVariableOp", handle, np.full(4, index, np.float32)))
        reads.append(build.op("ReadVariableOp", handle, dtype="float32"))
    start = build.op("NoOp", control_inputs=assigns)
    return build.graph(outputs={"y": build.op("AddN", reads)}, init=[start])


def save(count: int, folder: str) -> None:
    gd.save(model(count), folder, format="saved_model")


def save_in_tensorflow(count: int, folder: str) -> None:
    import tensorflow as tf

    module = tf.Module()
    module.weights = [tf.Variable(np.full(4, index, np.float32)) for index in range(count)]
    module.total = tf.function(lambda: tf.add_n(module.weights), input_signature=[], autograph=False)
    tf.saved_model.save(module, folder, signatures=module.total)


def seconds_to_load(count: int, save) -> float:
    with tempfile.TemporaryDirectory() as folder:
        save(count, folder)
        times = []
        for _ in range(3):
            gc.collect()
            start = time.process_time()
            gd.load(folder)
            times.append(time.process_time() - start)
        return min(times)


def main() -> int:
    count = next((int(word) for word in sys.argv[1:] if word.isdecimal()), 500)
    write = save_in_tensorflow if "--tensorflow" in sys.argv else save
    few, many = seconds_to_load(count, write), seconds_to_load(10 * count, write)
    print(f"{count:,} variables: {few:.2f} s; {10 * count:,}: {many:.2f} s; {many / few:.1f} times as long")
    return int(many / few > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
