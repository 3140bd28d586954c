"""Run graphs in OpenCV or in TensorFlow 1, for `check_targets.py`. It needs only NumPy and that program.

It reads jobs from standard input and writes results to standard output, both pickled, so that a crash costs one job.
"""

import os
import pickle
import sys

import numpy as np


def in_opencv(model, feeds, fetches, init):
    import cv2

    net = cv2.dnn.readNetFromTensorflow(np.frombuffer(model, np.uint8))
    for name, value in feeds.items():
        net.setInput(np.ascontiguousarray(value), name)
    return net.forward(fetches)


def in_tensorflow(model, feeds, fetches, init):
    import tensorflow as tf

    config = tf.ConfigProto(allow_soft_placement=True, operation_timeout_in_ms=20_000)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = -1
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        tf.import_graph_def(tf.GraphDef.FromString(model), name="")
        for name in init:
            session.run(name)
        return session.run(fetches, feeds)


def plain(value):
    """Arrays as any NumPy can read them."""
    array = np.asarray(value)
    if array.dtype.kind in "OS":
        return "O", array.shape, list(np.asarray(value, object).flat)
    if array.dtype.names:  # TensorFlow's quantised types.
        array = array[array.dtype.names[0]]
    return array.dtype.str, array.shape, array.tobytes()


def as_array(dtype, shape, content):
    return (np.array(content, object) if dtype == "O" else np.frombuffer(content, dtype)).reshape(shape)


def main():
    run = in_opencv if sys.argv[1] == "opencv" else in_tensorflow
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Both programs print.
    while sys.stdin.buffer.peek(1):
        model, feeds, fetches, init = pickle.load(sys.stdin.buffer)
        try:
            results = run(model, {name: as_array(*value) for name, value in feeds.items()}, fetches, init)
            answer = [None if result is None else plain(result) for result in results]
        except Exception as error:
            answer = " ".join(str(error).split())[:300]
        pickle.dump(answer, answers, 4)
        answers.flush()


if __name__ == "__main__":
    main()
