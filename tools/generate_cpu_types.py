"""Write ir/ops/cpu_types.jsonl: the types for which TensorFlow has a CPU kernel of each op that we can run.

python tools/generate_cpu_types.py
"""

import json
from pathlib import Path

from tensorflow.python.framework import kernels

from graphdef.interp.registry import KERNELS

TARGET = Path(__file__).parent.parent / "ir" / "ops" / "cpu_types.jsonl"


def cpu_types(op):
    """For each type attribute that all the op's kernels constrain, the types that one of them takes."""
    found = [
        {constraint.name: set(constraint.allowed_values.list.type) for constraint in kernel.constraint}
        for kernel in kernels.get_registered_kernels_for_op(op).kernel
        if kernel.device_type == "CPU" and not kernel.label
    ]
    shared = set.intersection(*map(set, found)) if found else ()
    return {name: sorted(set().union(*(kernel[name] for kernel in found))) for name in sorted(shared)}


def main():
    rows = ([op, types] for op in sorted(KERNELS) if (types := cpu_types(op)))
    TARGET.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows), encoding="ascii")


if __name__ == "__main__":
    main()
