"""Write targets/tensorflow1/ops.jsonl from the registry of TensorFlow 1.15. Run it with that, under Python 3.7.

Each line has an op, the values that each attribute may take (null for any), the attributes without a default, and for
each of its CPU kernels the types that it takes.
"""

import json
from pathlib import Path

from tensorflow.core.framework import op_def_pb2
from tensorflow.python import pywrap_tensorflow
from tensorflow.python.framework import kernels

TARGET = Path(__file__).resolve().parent.parent / "targets" / "tensorflow1" / "ops.jsonl"


def row(op, its_kernels):
    choices = {}
    for attr in op.attr:
        allowed = attr.allowed_values.list
        choices[attr.name] = [*allowed.type, *(word.decode() for word in allowed.s)] or None
    required = [attr.name for attr in op.attr if not attr.HasField("default_value")]
    # Kernels that differ in one type alone share an entry.
    merged = {}
    for kernel in its_kernels:
        (first, types), *others = sorted((c.name, tuple(c.allowed_values.list.type)) for c in kernel.constraint) or [
            ("", ())
        ]
        merged.setdefault((first, tuple(others)), set()).update(types)
    entries = [
        dict([(first, sorted(types)), *others]) if first else {} for (first, others), types in sorted(merged.items())
    ]
    return [op.name, choices, required, entries]


def main():
    ops = op_def_pb2.OpList.FromString(pywrap_tensorflow.TF_GetBuffer(pywrap_tensorflow.TF_GetAllOpList())).op
    by_op = {}
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type in ("CPU", "DEFAULT") and not kernel.label:
            by_op.setdefault(kernel.op, []).append(kernel)
    rows = [row(op, by_op[op.name]) for op in sorted(ops, key=lambda op: op.name) if op.name in by_op]
    TARGET.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in rows))


if __name__ == "__main__":
    main()
