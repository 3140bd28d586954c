"""Hold the encodings for Z3, with subnormal numbers flushed, against TensorFlow's kernels on edge values."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import z3

import graphdef as gd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.encodings import INTEGERS, cases, disagreements, one_node


def is_safe(op, dtype, columns):
    """The rows without a subnormal input, and without the one integer division that would end the process."""
    if dtype in INTEGERS and op.endswith(("Div", "Mod")):
        return (columns[0] != np.iinfo(dtype).min) | (columns[1] != -1)
    sizes = np.abs(np.array(columns).astype(np.float64))
    return ~((sizes > 0) & (sizes < np.finfo("float64" if dtype == "float64" else "float32").tiny)).any(axis=0)


def main():
    context, checked, failed = z3.Context(), 0, 0
    for op, dtype, attrs in cases():
        if (made := one_node(op, dtype, **attrs)) is None:
            continue
        graph, feeds = made
        rows = is_safe(op, dtype, list(feeds.values()))
        feeds = {name: column[rows] for name, column in feeds.items()}
        names = [each.name for each in gd.ir.op_signature(op).inputs]
        try:
            results = getattr(tf.raw_ops, op)(
                **dict(zip(names, map(tf.constant, feeds.values()), strict=True)), **attrs
            )
        except tf.errors.OpError:  # TensorFlow has no kernel for this dtype.
            continue
        wrong, _ = disagreements(graph, feeds, results.numpy(), context, flushes=True)
        checked, failed = checked + 1, failed + bool(wrong)
        if wrong:
            print(op, dtype, attrs, wrong[:2])
    print(f"{checked} encodings were checked, and {failed} rule out what TensorFlow gives.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
